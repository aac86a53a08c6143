package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Tally counts a job's results.
type Tally struct {
	// Stored counts the results that are there now, and Ever those that have been removed too.
	Stored, Ever int64
	NotModified  int64
	// EverFailed counts the results that were no success, with those that have been removed.
	EverFailed int64
	// Failures are the stored results that are no success, commonest first.
	Failures []FailureCount
	// Recent results came within the last Window.
	Recent int64
	Window time.Duration
}

// FailureCount counts the results of one outcome and kind.
type FailureCount struct {
	Outcome task.Outcome
	Kind    task.Kind
	Count   int64
}

// Streams has the state of many jobs' streams, by name. A nil one has none, so that each is asked for.
type Streams map[string]*jetstream.StreamInfo

func (s Streams) info(ctx context.Context, c *conn, name string) (*jetstream.StreamInfo, error) {
	if s == nil {
		return c.info(ctx, name)
	}
	return s[name], nil
}

// ListStreams saves the Tally of each of many jobs two calls. It returns nil if this user may not list streams, or some are offline.
func (rs Results) ListStreams(ctx context.Context) Streams {
	if rs.mayNotList.Load() {
		return nil
	}
	streams := Streams{}
	for _, kind := range []jobStream{resultsStream, failedStream} {
		for offset, total := 0, 1; offset < total; {
			var answer struct {
				apiAnswer
				Total   int                     `json:"total"`
				Streams []*jetstream.StreamInfo `json:"streams"`
				Missing []string                `json:"missing"`
			}
			request := fmt.Appendf(nil, `{"offset":%d,"subject":%q}`, offset, rs.subject(string(kind), ">"))
			err := rs.attempt(ctx, func(ctx context.Context) error { return rs.apiOnce(ctx, "STREAM.LIST", request, &answer) })
			if err != nil || len(answer.Missing) > 0 {
				rs.mayNotList.Store(errors.Is(err, nats.ErrPermissionViolation))
				return nil
			}
			for _, info := range answer.Streams {
				streams[info.Config.Name] = info
			}
			offset, total = offset+max(len(answer.Streams), 1), answer.Total
		}
	}
	return streams
}

// Tally counts a job's results without reading them.
func (rs Results) Tally(ctx context.Context, record *Job, streams Streams) (*Tally, error) {
	job := record.Name
	stream := rs.streamOf(resultsStream, job)
	info, err := streams.info(ctx, rs.conn, stream)
	if info == nil || err != nil || info.State.LastSeq == 0 {
		return new(Tally), err
	}
	failed, err := streams.info(ctx, rs.conn, rs.streamOf(failedStream, job))
	if err != nil {
		return nil, err
	}
	t := &Tally{Stored: int64(info.State.Msgs), Ever: int64(info.State.LastSeq)}
	if failed != nil {
		t.EverFailed = int64(failed.State.LastSeq)
	}
	since := info.TimeStamp.Add(-10 * time.Second)
	if info.State.LastTime.After(since) {
		m, err := rs.get(ctx, stream, query{Since: &since})
		if err != nil {
			return nil, err
		}
		t.Window = info.TimeStamp.Sub(since)
		if m == nil || m.Seq == info.State.FirstSeq && m.Seq > 1 { // some of the window's results are gone
			if m != nil {
				t.Recent, t.Window = int64(info.State.LastSeq)-int64(m.Seq)+1, max(info.TimeStamp.Sub(m.Time), 100*time.Millisecond)
			}
		} else if m.Seq <= info.State.LastSeq {
			t.Recent = int64(info.State.LastSeq-m.Seq) + 1
			if m.Seq == 1 { // the job is younger than the window
				t.Window = max(info.TimeStamp.Sub(m.Time), time.Second)
			}
		}
	}
	notModified := rs.subject(string(resultsStream), job, string(task.NotModified), "")
	found, pending, err := rs.batch(ctx, stream, notModified+">", 1, 1)
	if err != nil {
		return nil, err
	}
	t.NotModified = int64(len(found)) + int64(pending)
	if record.DuplicateKept != 0 {
		kept, err := rs.get(ctx, stream, query{Seq: record.DuplicateKept})
		if err != nil {
			return nil, err
		}
		if kept != nil {
			t.Stored--
			if strings.HasPrefix(kept.Subject, notModified) {
				t.NotModified--
			}
		}
	}
	if t.EverFailed > 0 {
		t.Failures, err = rs.countFailures(ctx, job)
	}
	return t, err
}

func (rs Results) countFailures(ctx context.Context, job string) (counts []FailureCount, err error) {
	subjects, err := rs.subjects(ctx, rs.streamOf(failedStream, job), ">")
	for subject, count := range subjects {
		outcome, kind, _ := strings.Cut(strings.TrimPrefix(subject, rs.subject(string(failedStream), job, "")), ".")
		counts = append(counts, FailureCount{task.Outcome(outcome), task.Kind(task.UnescapeSite(kind)), int64(count)})
	}
	slices.SortFunc(counts, func(a, b FailureCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Kind, b.Kind))
	})
	return counts, err
}
