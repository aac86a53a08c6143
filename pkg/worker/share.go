package worker

import (
	"sync/atomic"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
)

// The worker that gives a token back is the first to see it free, so left alone one worker would
// keep all sites until it ran out of slots. One with more than its share lets another look first.
const (
	// offerAfter is long enough for the release to reach Redis.
	offerAfter = 8 * time.Millisecond
	standBack  = 20 * time.Millisecond
)

// share compares a worker's tokens with the others'.
type share struct {
	// fair is the most tokens to hold without offering any, or zero if there is no other worker.
	fair atomic.Int32
	// offering is set from an offer until the worker has had a look of its own again.
	offering, back atomic.Bool
}

func (s *share) observe(self string, workers []broker.WorkerInfo) {
	others, tokens := 0, 0
	for _, info := range workers {
		if info.ID != self && !info.Draining && info.TokenStore != "" {
			others, tokens = others+1, tokens+info.Tokens
		}
	}
	if others == 0 {
		s.fair.Store(0)
		return
	}
	s.fair.Store(int32(tokens*3/(2*others) + 4))
}

// offerShare runs just before a token is given back.
func (w *Worker) offerShare() {
	if fair := w.share.fair.Load(); fair == 0 || w.capacity.tokens.Load() <= fair || w.share.offering.Swap(true) {
		return
	}
	w.share.back.Store(true)
	time.AfterFunc(offerAfter, w.broker.Fleet.Offer)
	time.AfterFunc(standBack, func() {
		w.share.back.Store(false)
		w.scheduler.Nudge()
	})
}

func (w *Worker) standingBack() bool {
	if w.share.back.Load() {
		return true
	}
	w.share.offering.Store(false)
	return false
}
