package seeder

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/format/output"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const bookmarkVersion = 1

// bookmark is kept beside an output file while it is being written, and says how much of it counts.
type bookmark struct {
	Version int `json:"v"`
	// Reading identifies the results and the options that the file was written from.
	Reading  string                 `json:"reading"`
	Cursor   client.Cursor          `json:"cursor"`
	Position output.Position        `json:"position"`
	Outcomes map[task.Outcome]int64 `json:"outcomes"`
	// Unconfirmed are a group's results that are in the file, but may not have been acknowledged.
	Unconfirmed []string `json:"unconfirmed,omitempty"`
	// Skip counts the results after Cursor that are in closed parts.
	Skip int `json:"skip,omitempty"`
	// Columns are those that a CSV file was begun with.
	Columns output.Columns `json:"columns,omitzero"`
}

// Total counts the results.
func (b *bookmark) Total() (total int64) {
	for _, count := range b.Outcomes {
		total += count
	}
	return total
}

// sink writes results, and picks an interrupted file up where it was left.
type sink struct {
	bookmark
	flags   *outputFlags
	console *console
	group   string
	// path is the bookmark's, or "" for none.
	path    string
	writer  output.Writer
	unsaved []byte
	saved   time.Time
	// repeats are the Unconfirmed of an earlier run, and batch this run's.
	repeats, batch []string
	// kinds counts this run's errors.
	kinds      map[task.Kind]int64
	lost       int64
	scripts    scriptTally
	extraction extractionTally
	parts      partProgress
	// crawled is empty unless the results are those of a finished crawl.
	crawled client.CrawlReport
}

func (o *outputFlags) newSink(to *console, resumable bool) *sink {
	s := &sink{flags: o, console: to, kinds: map[task.Kind]int64{}}
	s.Outcomes = map[task.Outcome]int64{}
	if info, err := os.Stat(o.Path); resumable && o.toFile() && (err != nil || info.Mode().IsRegular() || info.IsDir()) {
		s.path = filepath.Clean(o.Path) + ".resume"
	}
	return s
}

// readOptions leaves the filters to wanted, so that every result counts towards the exit status.
func (s *sink) readOptions() client.ReadOptions {
	return client.ReadOptions{Resume: s.open, Commit: s.commit, Sync: s.sync, Hold: s.hold, Crawled: func(report *client.CrawlReport) { s.crawled = *report }}
}

func (s *sink) open(reading string) (client.Cursor, error) {
	o := s.flags
	reading = fmt.Sprint(reading, " ", s.group, " ", o.Format, o.NoBody, o.RotateSize, o.outcomes, o.sites)
	if len(o.kinds) > 0 || o.changed || o.RotateCount > 0 {
		reading += fmt.Sprint(o.kinds, o.changed, o.RotateCount)
	}
	s.nameParts(reading)
	defer func() { s.parts.committed = place{cursor: s.Cursor, outcomes: maps.Clone(s.Outcomes)} }()
	var earlier bookmark
	if data, err := os.ReadFile(s.path); err == nil && json.Unmarshal(data, &earlier) == nil &&
		earlier.Version == bookmarkVersion && earlier.Reading == reading && earlier.Outcomes != nil {
		begun := o.Options
		begun.Columns = earlier.Columns
		writer, err := output.Open(begun, earlier.Position)
		if err == nil {
			s.bookmark, s.writer, s.repeats, o.opened = earlier, writer, earlier.Unconfirmed, true
			if s.group != "" {
				clear(s.Outcomes)
			}
			return s.Cursor, nil
		} else if !errors.Is(err, output.ErrCannotResume) {
			return 0, err
		}
	}
	if info, err := os.Stat(o.Path); s.group != "" && s.path != "" && err == nil && info.Size() > 0 && !info.IsDir() {
		return 0, cli.Usagef("%s holds other data, and a group cannot read its results a second time: move the file, or choose another", o.Path)
	}
	var err error
	if s.writer, err = output.Open(o.Options, output.Position{}); err != nil {
		return 0, err
	}
	s.Version, s.Reading, s.Columns, o.opened = bookmarkVersion, reading, o.Columns, true
	return 0, s.commit(0)
}

func (s *sink) wanted(r *task.FetchResult) bool {
	if s.flags.changed && r.Changed != nil && !*r.Changed {
		return false
	}
	if o := s.flags; len(o.sites) > 0 {
		if u, err := task.ParseURL(r.URL); err != nil || !slices.Contains(o.sites, u.Site()) {
			return false
		}
	}
	return len(s.flags.outcomes) == 0 || slices.Contains(s.flags.outcomes, r.Outcome)
}

func (s *sink) write(r *task.FetchResult) error {
	id := broker.ResultID(r.Key, r.Round)
	if i := slices.Index(s.repeats, id); i >= 0 {
		s.repeats, s.batch = slices.Delete(s.repeats, i, i+1), append(s.batch, id)
		return nil
	}
	if s.Skip > 0 {
		s.Skip--
	} else if s.wanted(r) {
		if err := s.writer.Write(r); errors.Is(err, output.ErrResult) && s.group == "" && !interrupted(err) {
			s.console.warn("%s: %v", r.URL, err)
			s.lost++
		} else if err != nil {
			return err
		}
	}
	s.Outcomes[r.Outcome]++
	s.scripts.add(r)
	s.noteHandled()
	if s.extraction.add(r) {
		s.console.warn("%s: %s", r.URL, r.Extracted.Error)
	}
	if s.group != "" {
		s.batch = append(s.batch, id)
	}
	if r.Error == nil {
		return nil
	}
	s.kinds[r.Error.Kind]++
	if s.kinds[r.Error.Kind] == 1 && (r.Error.Kind == task.KindPrivateAddress || r.Error.Kind == task.KindSettings || r.Error.Kind == task.KindRender) {
		s.console.warn("%s: %s", r.URL, r.Error.Message)
	}
	return nil
}

func interrupted(err error) bool {
	return errors.Is(err, cli.ErrInterrupted) || errors.Is(err, context.Canceled)
}

// commit flushes the output. The bookmark may lag by a second, except in a group, which forgets what is acknowledged.
func (s *sink) commit(cursor client.Cursor) (err error) {
	if s.Position, err = s.writer.Flush(); err != nil || s.path == "" || s.lost > 0 {
		s.batch = s.batch[:0]
		return err
	}
	if _, inParts := s.writer.(output.PartWriter); inParts {
		if closed := s.partsBookmark(cursor); closed != nil {
			s.unsaved, err = json.Marshal(closed)
		}
		return cmp.Or(err, s.saveSynced())
	}
	s.repeats = s.repeats[max(0, len(s.repeats)-8*broker.GroupBatch):]
	s.Cursor, s.Unconfirmed, s.batch = cursor, slices.Concat(s.repeats, s.batch), s.batch[:0]
	if s.unsaved, err = json.Marshal(&s.bookmark); err != nil || s.group == "" && time.Since(s.saved) < time.Second {
		return err
	}
	if err := s.sync(); err != nil {
		return err
	}
	return s.saveSynced()
}

func (s *sink) sync() error { return s.writer.Sync() }

// saveSynced writes the bookmark, which must never be ahead of what the output has on disk.
func (s *sink) saveSynced() error {
	if s.unsaved == nil {
		return nil
	}
	data := s.unsaved
	s.unsaved, s.saved = nil, time.Now()
	return output.Replace(s.path, s.path+".new", func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// close ends the output after reading has ended with cause, which it returns or adds to.
func (s *sink) close(cause error) error {
	if s.writer == nil {
		return cause
	}
	end := s.writer.Close
	if cause == nil {
		end = s.writer.Finish
	}
	if cause = cmp.Or(cause, end()); cause == nil && s.lost > 0 {
		cause = fmt.Errorf("%s could not be written", counted(s.lost, "result"))
	}
	if s.path == "" {
		return cause
	}
	if cause != nil || s.group != "" {
		return errors.Join(cause, s.saveSynced())
	}
	if err := os.Remove(s.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *sink) summary(took time.Duration) string {
	line := fmt.Sprintf("%s in %s%s", counted(s.Total(), "result"), durationText(took.Seconds()), outcomesText(": ", s.Outcomes))
	commonest := slices.SortedFunc(maps.Keys(s.kinds), func(a, b task.Kind) int {
		return cmp.Or(cmp.Compare(s.kinds[b], s.kinds[a]), cmp.Compare(a, b))
	})
	if len(commonest) > 0 {
		line += " (errors: " + strings.Join(names(commonest), ", ") + ")"
	}
	return line + s.extraction.summary() + s.scripts.summary()
}

func outcomesText(lead string, counts map[task.Outcome]int64) string {
	var parts []string
	for _, outcome := range task.Outcomes {
		if counts[outcome] > 0 {
			parts = append(parts, humanize.Comma(counts[outcome])+" "+string(outcome))
		}
	}
	if parts == nil {
		return ""
	}
	return lead + strings.Join(parts, ", ")
}

// verdict tells what a crawl has left out, and returns what decides the exit status.
func (s *sink) verdict() error {
	s.console.tellOmissions(&s.crawled)
	if s.Total() > s.Outcomes[task.OK]+s.Outcomes[task.NotModified] || s.crawled.CutByDefault {
		return cli.ErrUnsuccessful
	}
	return nil
}
