package seeder

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/internal/command/embedded"
	"github.com/fetchpoint/fetchpoint/internal/format/output"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// A group lets NATS have only so many results unacknowledged, so its parts are small and young.
const (
	groupPartCount = 10_000
	groupPartAge   = time.Minute
)

// partProgress follows an output in parts, whose results are safe only once their part is closed.
type partProgress struct {
	// handled counts this run's results, and safe the first of them that need not be read again.
	handled, safe int
	// committed is the last place from which reading could go on, and noted the safe that the bookmark has.
	committed place
	noted     int
}

type place struct {
	cursor   client.Cursor
	handled  int
	outcomes map[task.Outcome]int64
}

// nameParts makes a run that is repeated write the same objects again, and a group's members never.
func (s *sink) nameParts(reading string) {
	o := s.flags
	job, _, _ := strings.Cut(reading, " ")
	o.Name = fmt.Sprintf("%s-%08x", job, uint32(xxh3.HashString(reading)))
	if s.group != "" && o.InParts() {
		o.Adds, s.path = true, ""
		o.Name = job + "-" + time.Now().UTC().Format("20060102T150405Z") + "-" + strings.ToLower(rand.Text()[:6])
		if o.RotateAge == 0 {
			o.RotateAge = groupPartAge
		}
		if o.RotateCount == 0 || o.RotateCount > groupPartCount {
			o.RotateCount = groupPartCount
		}
	}
	if o.InS3() && s.path != "" {
		s.path = embedded.BookmarkFile(o.Path + " " + reading)
		if os.MkdirAll(filepath.Dir(s.path), 0o700) != nil {
			s.path = "" // the same command then starts over, on the same objects
		}
	}
}

// noteHandled follows each result, written or not.
func (s *sink) noteHandled() {
	if parts, ok := s.writer.(output.PartWriter); ok {
		if s.parts.handled++; parts.Held() == 0 {
			s.parts.safe = s.parts.handled
		}
	}
}

// hold closes a part that is due, and counts the latest results that are not yet safe.
func (s *sink) hold(final bool) (unsafe int, err error) {
	parts, ok := s.writer.(output.PartWriter)
	if !ok {
		return 0, nil
	}
	p := &s.parts
	if err := parts.ClosePart(s.group != "" && (final || p.handled-p.safe >= groupPartCount)); err != nil {
		return p.handled - p.safe, err
	}
	if parts.Held() == 0 && p.safe != p.handled {
		p.safe = p.handled
		err = s.commit(p.committed.cursor)
	}
	return p.handled - p.safe, err
}

// partsBookmark returns the bookmark for the closed parts, or nil if it is as it was. A part can close
// between two commits: the bookmark then has the earlier cursor, and how many results to skip after it.
func (s *sink) partsBookmark(cursor client.Cursor) *bookmark {
	p := &s.parts
	from := p.committed
	p.committed = place{cursor, p.handled, maps.Clone(s.Outcomes)}
	if p.safe == p.noted || s.Skip > 0 {
		return nil
	}
	if p.noted = p.safe; p.safe == p.handled {
		from = p.committed
	}
	return &bookmark{Version: s.Version, Reading: s.Reading, Position: s.Position, Cursor: from.cursor, Outcomes: from.outcomes, Skip: p.safe - from.handled}
}
