package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Results are each job's results, and the records of its failures.
type Results struct {
	*conn
	queue      Queue
	bodies     Bodies
	jobs       Jobs
	runs       Runs
	unrecorded *unrecordedFailures
	turns      *storeTurns
	// marks has the last streamMark that FitWindows took of each streamKey.
	marks *sync.Map
}

// ResultID is a result's message id. Two results with the same one answer the same task.
func ResultID(key string, round int) string {
	if round == 0 {
		return key
	}
	return "r" + strconv.Itoa(round) + ":" + key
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

// storeResult makes a result smaller, a step at a time, until it fits in a message.
func (rs Results) storeResult(ctx context.Context, subject string, r task.FetchResult) (_ *jetstream.PubAck, err error) {
	done, err := rs.turns.take(ctx, r.Job)
	if err != nil {
		return nil, err
	}
	defer done()
	buffer := resultBuffers.Get().(*[]byte)
	upload := &upload{bodies: rs.bodies, job: r.Job, Result: subject}
	defer func() {
		if err == nil {
			resultBuffers.Put(buffer)
		} else if upload.revision != 0 {
			_ = upload.settle(ctx) // or else ClearUploads will
		}
	}()
	for _, shrink := range []func() error{
		func() error {
			return upload.move(ctx, &r, func(p *task.Page) bool { return p.Source != nil || len(p.Body) > rs.maxMessage() })
		},
		func() error { return upload.move(ctx, &r, func(p *task.Page) bool { return len(p.Body) > 0 }) },
		func() error {
			if r.Extracted == nil {
				return nil
			}
			data, err := json.Marshal(r.Extracted)
			r.Extracted, r.Overflow = nil, &task.Page{ContentType: "application/json", Size: int64(len(data)), Body: data}
			return cmp.Or(err, upload.move(ctx, &r, func(p *task.Page) bool { return len(p.Body) > 0 }))
		},
		func() error {
			r.Redirects, r.RequestHeaders, r.ScriptErrors, r.ScriptLacks = WithoutHeaders(r.Redirects), nil, nil, nil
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
