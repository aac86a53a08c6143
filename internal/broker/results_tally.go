package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Tally counts a job's results.
type Tally struct {
	// Stored counts the results that are there now, and Ever those that have been removed too.
	Stored, Ever int64
	NotModified  int64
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

// Tally counts a job's results without reading them.
func (rs Results) Tally(ctx context.Context, record *Job) (*Tally, error) {
	job := record.Name
	stream := rs.streamOf(resultsStream, job)
	info, err := rs.info(ctx, stream)
	if info == nil || err != nil {
		return new(Tally), err
	}
	t := &Tally{Stored: int64(info.State.Msgs), Ever: int64(info.State.LastSeq)}
	if t.Stored == 0 {
		return t, nil
	}
	since := info.TimeStamp.Add(-10 * time.Second)
	if info.State.LastTime.After(since) {
		m, err := rs.get(ctx, stream, query{Since: &since})
		if err != nil {
			return nil, err
		}
		t.Window = info.TimeStamp.Sub(since)
		if m != nil && m.Seq <= info.State.LastSeq {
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
	t.Failures, err = rs.countFailures(ctx, job)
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
