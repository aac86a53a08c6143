package node

import (
	"sync/atomic"
	"time"
)

// The worker that gives a token back is the first to see it free, so left alone one worker would
// keep all sites until it ran out of slots. One with more than its share lets another look first.
const (
	// offerAfter is long enough for the release to reach Redis.
	offerAfter = 8 * time.Millisecond
	standBack  = 20 * time.Millisecond
)

type share struct {
	// fair is membership's FairShare as of the last announcement.
	fair atomic.Int32
	// offering is set from an offer until the worker has had a look of its own again.
	offering, standingBack atomic.Bool
}

// offerShare runs just before a token is given back.
func (n *Node) offerShare() {
	if fair := int(n.share.fair.Load()); fair == 0 || n.executor.Load().Leases <= fair || n.share.offering.Swap(true) {
		return
	}
	n.share.standingBack.Store(true)
	n.Clock.After(offerAfter, n.Storage.Fleet.Offer)
	n.Clock.After(standBack, func() {
		n.share.standingBack.Store(false)
		n.scheduler.Nudge()
	})
}

func (n *Node) standingBack() bool {
	if n.share.standingBack.Load() {
		return true
	}
	n.share.offering.Store(false)
	return false
}
