package executor

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

const (
	// mostUnstored of a job's results may wait for NATS before its responses are left unread.
	mostUnstored = 512
	// longestUnread is well within the time for which servers wait for a reader.
	longestUnread = 5 * time.Second
)

// backpressure keeps thousands of responses that come together from all being read into memory before any is stored.
type backpressure struct {
	clock    clock.Clock
	unstored atomic.Int32
	// room wakes one waiter, which wakes the next.
	room clock.Signal
}

func newBackpressure(c clock.Clock) *backpressure {
	return &backpressure{clock: c, room: clock.NewSignal()}
}

// hold counts a result until release is called.
func (b *backpressure) hold() { b.unstored.Add(1) }

func (b *backpressure) release() {
	if b.unstored.Add(-1) == mostUnstored-1 {
		b.room.Raise()
	}
}

// await returns when there is room, or has long been none, or ctx has ended.
func (b *backpressure) await(ctx context.Context) {
	if b.unstored.Load() < mostUnstored {
		return
	}
	defer b.room.Raise()
	for giveUp := b.clock.Now().Add(longestUnread); b.unstored.Load() >= mostUnstored; {
		if woken, _ := b.clock.Wait(ctx, b.room, giveUp.Sub(b.clock.Now())); !woken { // the caller looks at ctx
			return
		}
	}
}
