package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Redis can forget how far a parcel got, so a request that must not be repeated gets a send marker in
// NATS before it is sent. The marker holds one of these, or else a nonce that means "being sent".
const (
	markerUnsent = "unsent"
	markerDone   = "done"
)

type sendMarker struct {
	key      string
	revision uint64
}

// fetchOnce sends a request that must not be repeated, unless some worker may already have.
func (t *taskRun) fetchOnce(ctx context.Context, c *call, f fetcher.PageFetcher) (*task.FetchResult, error) {
	if err := t.setMarker(ctx); err != nil {
		return nil, err
	}
	c.must = true
	if err := t.lease.awaitTokens(ctx, c); err != nil { // the lease may have lapsed meanwhile
		return nil, cmp.Or(t.clearMarker(), err)
	}
	before := t.Delivery
	t.Delivery = max(before, lifecycle.MaybeSent) // first, as the downloader may panic
	response, err := t.fetchUnderTokens(ctx, c, f)
	if cause, known := errors.AsType[*task.Error](err); known && cause.Unsent || c.turnedAway {
		t.Delivery = before
		return response, cmp.Or(t.clearMarker(), err)
	}
	if response != nil && response.Status != 0 {
		t.Delivery = lifecycle.Sent
	}
	return response, err
}

// setMarker claims the right to send this hop's request.
func (t *taskRun) setMarker(ctx context.Context) error {
	state := &t.Task.State
	name := xxh3.HashString128(fmt.Sprint(state.Key, " ", state.Round, " ", len(state.Redirects), " ", t.ownRequests))
	key, revision := broker.SentKey(fmt.Sprintf("%x", name.Bytes())), uint64(0)
	for {
		claimed, err := t.x.State.Swap(ctx, t.job.Name, key, []byte(clock.RandomID(t.x.Clock)), revision)
		if err == nil {
			t.markers = append(t.markers, sendMarker{key, claimed})
			return nil
		}
		var value []byte
		if errors.Is(err, broker.ErrChanged) {
			value, revision, err = t.x.State.Get(ctx, t.job.Name, key)
		}
		switch {
		case err != nil:
			return storageError(err)
		case string(value) == markerDone:
			return observed(lifecycle.Observation{Event: lifecycle.Obsolete})
		case value != nil && string(value) != markerUnsent:
			t.Delivery, t.Tried = lifecycle.MaybeSent, true
			return errStopped // which, for a request that may have been sent, ends the task as interrupted
		}
	}
}

// clearMarker takes back the last marker, as its request surely did not go out.
func (t *taskRun) clearMarker() error {
	last := t.markers[len(t.markers)-1]
	t.markers = t.markers[:len(t.markers)-1]
	_, err := t.x.State.Swap(t.x.Life, t.job.Name, last.key, []byte(markerUnsent), last.revision)
	return storageError(err)
}

// closeMarkers records that the marked requests have their result or successor.
func (t *taskRun) closeMarkers(ctx context.Context) error {
	for _, m := range t.markers {
		if err := t.x.State.Put(ctx, t.job.Name, m.key, []byte(markerDone)); err != nil {
			return err
		}
	}
	return nil
}
