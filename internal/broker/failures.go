package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Tally counts a job's results.
type Tally struct {
	// Stored results are there now, of Ever.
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
func (rs Results) Tally(ctx context.Context, job string) (*Tally, error) {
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
		if t.Window = info.TimeStamp.Sub(since); m != nil && m.Seq <= info.State.LastSeq {
			if t.Recent = int64(info.State.LastSeq-m.Seq) + 1; m.Seq == 1 {
				t.Window = max(info.TimeStamp.Sub(m.Time), time.Second)
			}
		}
	}
	found, pending, err := rs.batch(ctx, stream, rs.subject(string(resultsStream), job, string(task.NotModified), ">"), 1, 1)
	if err != nil {
		return nil, err
	}
	t.NotModified = int64(len(found)) + int64(pending)
	t.Failures, err = rs.countFailures(ctx, job)
	return t, err
}

func (rs Results) countFailures(ctx context.Context, job string) (counts []FailureCount, err error) {
	var answer struct {
		apiAnswer
		State jetstream.StreamState `json:"state"`
	}
	err = rs.api(ctx, "count failures", "STREAM.INFO."+rs.streamOf(failedStream, job), []byte(`{"subjects_filter":">"}`), &answer)
	if hasCode(err, jetstream.JSErrCodeStreamNotFound) {
		return nil, nil
	}
	for subject, count := range answer.State.Subjects {
		outcome, kind, _ := strings.Cut(strings.TrimPrefix(subject, rs.subject(string(failedStream), job, "")), ".")
		counts = append(counts, FailureCount{task.Outcome(outcome), task.Kind(task.UnescapeSite(kind)), int64(count)})
	}
	slices.SortFunc(counts, func(a, b FailureCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Kind, b.Kind))
	})
	return counts, err
}

// Failures returns up to limit of a job's failures of one outcome and kind, after a sequence.
func (rs Results) Failures(ctx context.Context, job string, of FailureCount, after uint64, limit int) ([]Failure, error) {
	subject := rs.subject(string(failedStream), job, string(of.Outcome), task.EscapeSite(string(of.Kind)))
	messages, _, err := rs.batch(ctx, rs.streamOf(failedStream, job), subject, after+1, limit)
	failures := make([]Failure, len(messages))
	for i, m := range messages {
		if err := msgpack.Unmarshal(m.Data, &failures[i]); err != nil {
			return nil, err
		}
		failures[i].Seq = m.Seq
		if t, err := task.DecodeTask(failures[i].Encoded); len(failures[i].Encoded) > 0 && err == nil {
			failures[i].Task = t
		}
	}
	return failures, err
}

// Supersede removes a failure and its result, once its task is queued again.
func (rs Results) Supersede(ctx context.Context, job string, f *Failure) error {
	if err := rs.delete(ctx, rs.streamOf(resultsStream, job), f.Result); err != nil {
		return err
	}
	return rs.delete(ctx, rs.streamOf(failedStream, job), f.Seq)
}
