package broker

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/fetchpoint/fetchpoint/internal/base/text"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Results are each job's results, and the records of its failures.
type Results struct{ *conn }

// ResultID is a result's message id. Two results with the same one answer the same task.
func ResultID(key string, round int) string {
	if round == 0 {
		return key
	}
	return "r" + strconv.Itoa(round) + ":" + key
}

// Failure is the record that lets an unsuccessful task be queued again.
type Failure struct {
	Task *task.Task `msgpack:"-"`
	Site string     `msgpack:"site"`
	// Sent is set if a request that is not idempotent may have reached the server.
	Sent bool `msgpack:"sent,omitempty"`

	// The broker fills in the rest.
	Encoded []byte `msgpack:"task"`
	URL     string `msgpack:"url"`
	Message string `msgpack:"message"`
	Result  uint64 `msgpack:"result"`
	Seq     uint64 `msgpack:"-"`
}

var resultBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Store stores the result of a task on a site, and reports false if it already had one.
// origin makes the record to keep if the stored result is no success.
// After an error, first is false and the same call can be made again.
func (rs Results) Store(ctx context.Context, site string, r *task.FetchResult, origin func() Failure) (first bool, err error) {
	key := resultKey{r.Job, ResultID(r.Key, r.Round)}
	ack, again := rs.unrecorded.take(key)
	if !again {
		subject := rs.namespace.ResultSubject(r.Job, r.Outcome, site)
		for err = ErrChanged; errors.Is(err, ErrChanged); { // the upload took so long that it was cleared away
			ack, err = rs.storeResult(ctx, subject, *r)
		}
		if err != nil {
			return false, err
		}
	}
	if ack.Duplicate || again {
		// The stored result counts, and whoever stored it may not have recorded its failure.
		r, err = rs.storedResult(ctx, ack)
	}
	if err == nil && r != nil && !r.Outcome.Success() {
		err = rs.storeFailure(ctx, r, ack.Sequence, origin())
	}
	if err != nil && !errors.Is(err, ErrNoJob) {
		rs.unrecorded.put(key, ack)
	}
	return err == nil && !ack.Duplicate, err
}

// storedResult returns nil if the result has been removed.
func (rs Results) storedResult(ctx context.Context, ack *jetstream.PubAck) (*task.FetchResult, error) {
	m, err := rs.get(ctx, ack.Stream, query{Seq: ack.Sequence})
	if m == nil {
		return nil, err
	}
	return task.DecodeResult(m.Data)
}

type resultKey struct{ job, id string }

// unrecordedFailures remembers the results that were stored by a call to Store that then failed.
// NATS drops a repeat for only two minutes, and the wait for room can be longer.
type unrecordedFailures struct{ acks sync.Map }

func (u *unrecordedFailures) put(key resultKey, ack *jetstream.PubAck) { u.acks.Store(key, ack) }

func (u *unrecordedFailures) take(key resultKey) (*jetstream.PubAck, bool) {
	value, _ := u.acks.LoadAndDelete(key)
	ack, found := value.(*jetstream.PubAck)
	return ack, found
}

func (u *unrecordedFailures) drop(job string) {
	for key := range u.acks.Range {
		if key.(resultKey).job == job {
			u.acks.Delete(key)
		}
	}
}

func (rs Results) storeResult(ctx context.Context, subject string, r task.FetchResult) (_ *jetstream.PubAck, err error) {
	buffer := resultBuffers.Get().(*[]byte)
	defer resultBuffers.Put(buffer)
	upload := &upload{conn: rs.conn, job: r.Job, Result: subject}
	defer func() {
		if err != nil && upload.revision != 0 {
			_ = upload.settle(ctx) // or else ClearUploads will
		}
	}()
	for _, shrink := range []func() error{
		func() error {
			return upload.move(ctx, &r, func(p *task.Page) bool { return p.Source != nil || len(p.Body) > rs.maxMessage() })
		},
		func() error { return upload.move(ctx, &r, func(p *task.Page) bool { return len(p.Body) > 0 }) },
		func() error {
			r.Redirects, r.RequestHeaders, r.ScriptErrors = WithoutHeaders(r.Redirects), nil, nil
			return nil
		},
		func() error { r.Redirects, r.Headers = nil, nil; return nil },
		func() error { r.Meta = nil; return nil }, // only a task beyond the limits has so much
	} {
		err := shrink()
		if err == nil {
			*buffer, err = task.AppendResult((*buffer)[:0], &r)
		}
		if err != nil {
			return nil, err
		}
		if len(*buffer) <= rs.maxMessage() {
			break
		}
	}
	msg := &nats.Msg{Subject: subject, Data: *buffer, Header: nats.Header{jetstream.MsgIDHeader: {ResultID(r.Key, r.Round)}}}
	if len(upload.Bodies) > 0 {
		return upload.finish(ctx, msg)
	}
	return rs.publishToJob(ctx, resultsStream, r.Job, msg)
}

// WithoutHeaders returns a copy of a redirect chain that takes less room.
func WithoutHeaders(hops []task.Redirect) []task.Redirect {
	lean := append([]task.Redirect(nil), hops...)
	for i := range lean {
		lean[i].Headers = nil
	}
	return lean
}

func (rs Results) storeFailure(ctx context.Context, r *task.FetchResult, resultSeq uint64, f Failure) (err error) {
	kind := task.Kind("unknown")
	if r.Error != nil {
		kind, f.Message = cmp.Or(r.Error.Kind, kind), text.Clip(r.Error.Message, maxSampleBytes)
	}
	f.URL, f.Result = text.Clip(r.URL, maxSampleBytes), resultSeq
	if f.Task != nil {
		if f.Encoded, err = task.AppendTask(nil, f.Task); err != nil || len(f.Encoded) > rs.maxMessage()-4096 {
			f.Encoded = nil
		}
	}
	data, err := msgpack.Marshal(&f)
	if err != nil {
		return err
	}
	_, err = rs.publishToJob(ctx, failedStream, r.Job, &nats.Msg{
		Subject: rs.subject(string(failedStream), r.Job, string(r.Outcome), task.EscapeSite(string(kind[:min(len(kind), 64)]))),
		Data:    data, Header: nats.Header{jetstream.MsgIDHeader: {strconv.FormatUint(resultSeq, 10)}},
	})
	return err
}

// maxSampleBytes bounds the URL and the message of a Failure, which are only shown.
const maxSampleBytes = 500

// ResultFilter selects results. An empty list matches all.
type ResultFilter struct {
	Outcomes []task.Outcome
	Sites    []string
}

func (rs Results) resultSubjects(job string, filter ResultFilter) (subjects []string) {
	if len(filter.Outcomes)+len(filter.Sites) == 0 {
		return nil
	}
	outcomes, sites := []task.Outcome{"*"}, []string{">"}
	if len(filter.Outcomes) > 0 {
		outcomes = filter.Outcomes
	}
	if len(filter.Sites) > 0 {
		sites = nil
		for _, site := range filter.Sites {
			sites = append(sites, task.EscapeSite(site))
		}
	}
	seen := map[string]bool{}
	for _, outcome := range outcomes {
		for _, site := range sites {
			if subject := rs.subject(string(resultsStream), job, string(outcome), site); !seen[subject] {
				subjects, seen[subject] = append(subjects, subject), true
			}
		}
	}
	return subjects
}

// Tail reads a job's results after a sequence, and waits for more.
func (rs Results) Tail(ctx context.Context, job string, filter ResultFilter, after uint64) *Tail {
	return rs.tail(ctx, rs.streamOf(resultsStream, job), rs.resultSubjects(job, filter), after, false)
}

// Skim visits the headers of a job's stored results that come after one sequence, up to another.
func (rs Results) Skim(ctx context.Context, job string, filter ResultFilter, after, upTo uint64, visit func(Delivery)) error {
	return rs.skim(ctx, rs.streamOf(resultsStream, job), rs.resultSubjects(job, filter), after, upTo, visit)
}

// Last returns the sequence of the last stored result that matches, or zero.
func (rs Results) Last(ctx context.Context, job string, filter ResultFilter) (uint64, error) {
	return rs.last(ctx, rs.streamOf(resultsStream, job), rs.resultSubjects(job, filter))
}
