package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Redis can forget how far a parcel got, so a request that must not be repeated is marked in
// NATS before it is sent. The mark holds one of these, or else a nonce that means "being sent".
const (
	markUnsent = "unsent"
	markDone   = "done"
)

var errInterrupted = &task.Error{
	Kind:    task.KindInterrupted,
	Message: "the worker stopped after the request may have been sent, and it is not idempotent, so it was not sent again",
}

type mark struct {
	key      string
	revision uint64
}

// markSending claims the right to send this hop's request.
func (e *errand) markSending(ctx context.Context) error {
	state := &e.task.State
	name := xxh3.HashString128(fmt.Sprint(state.Key, " ", state.Round, " ", len(state.Redirects), " ", e.ownRequests))
	key, revision := broker.SentKey(fmt.Sprintf("%x", name.Bytes())), uint64(0)
	for {
		claimed, err := e.w.broker.State.Swap(ctx, e.job.Name, key, []byte(rand.Text()), revision)
		if err == nil {
			e.marks = append(e.marks, mark{key, claimed})
			return nil
		}
		var value []byte
		if errors.Is(err, broker.ErrChanged) {
			value, revision, err = e.w.broker.State.Get(ctx, e.job.Name, key)
		}
		switch {
		case err != nil:
			return e.own(err)
		case string(value) == markDone:
			return errAnswered
		case value != nil && string(value) != markUnsent:
			e.maybeSent, e.tried = true, true
			return final{errInterrupted}
		}
	}
}

// unmark takes back the last mark, as its request surely did not go out.
func (e *errand) unmark() error {
	last := e.marks[len(e.marks)-1]
	_, err := e.w.broker.State.Swap(e.w.life, e.job.Name, last.key, []byte(markUnsent), last.revision)
	e.marks = e.marks[:len(e.marks)-1]
	return e.own(err)
}

// closeMarks records that the marked requests have their result or successor.
func (e *errand) closeMarks() error {
	for _, m := range e.marks {
		if err := e.w.broker.State.Put(e.w.life, e.job.Name, m.key, []byte(markDone)); err != nil {
			return err
		}
	}
	return nil
}
