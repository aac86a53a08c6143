package node

import (
	"context"
	"errors"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/membership"
)

// link ends once NATS has been away for a whole lease. Tasks in hand then go back, in case
// it is only this worker that is cut off.
type link struct {
	context.Context
	cancel context.CancelCauseFunc
}

var errCutOff = errors.New("NATS is out of reach")

func newLink(life context.Context) *link {
	ctx, cancel := context.WithCancelCause(life)
	return &link{ctx, cancel}
}

// heartbeat announces the worker, and watches its servers.
func (n *Node) heartbeat() {
	recorded, connected := n.scheduler.Identity(), n.Clock.Now()
	for round := 0; n.life.Err() == nil; round++ {
		if !n.executor.Draining() || n.executor.Load().Leases > 0 {
			n.announce(false)
		}
		now := n.Clock.Now()
		if away := now.Sub(connected); n.Storage.Link.Connected() {
			connected = now
			if away > membership.AnnounceEvery*3/2 || round%5 == 4 {
				n.checkTaskStream()
			}
			n.checkStore(&recorded)
		} else {
			n.fence.Keep(now)
			if away > n.Lease {
				n.link.Swap(newLink(n.life)).cancel(errCutOff)
			}
		}
		_ = clock.Sleep(n.life, n.Clock, membership.AnnounceEvery) // the loop looks at that context
	}
}

func (n *Node) describe() broker.WorkerInfo {
	info, stats := n.Self, n.Stats()
	info.TokenStore, info.Fetches, info.Tokens, info.Results = n.scheduler.Identity(), stats.Fetches, stats.Tokens, stats.Results
	info.Slots, info.Fenced = stats.Slots, stats.Fenced
	info.Leader, info.Draining, info.Notices = stats.Leader, stats.Draining, n.executor.Notices()
	return info
}

func (n *Node) announce(gone bool) {
	info := n.describe()
	info.Gone = gone
	n.peers.Note(info)
	n.Storage.Fleet.Announce(info)
	n.share.fair.Store(int32(n.peers.FairShare()))
}

// meet answers a newcomer, so that it need not wait for the next round.
func (n *Node) meet(info broker.WorkerInfo) {
	if info.ID != n.Self.ID && n.peers.Note(info) && n.life.Err() == nil {
		n.announce(false) // first, as it also enters this worker among the peers
		n.checkFence()
	}
}

// checkTaskStream stops the worker if its task stream has been deleted or made anew.
// It asks twice, as a server that is starting knows no streams for a moment.
func (n *Node) checkTaskStream() {
	replaced := func() bool {
		ctx, cancel := clock.WithTimeout(n.life, n.Clock, time.Second)
		defer cancel()
		_, err := n.Storage.Queue.State(ctx)
		return errors.Is(err, broker.ErrReplaced)
	}
	if replaced() && clock.Sleep(n.life, n.Clock, 3*time.Second) == nil && replaced() {
		n.kill(broker.ErrReplaced)
	}
}

// checkStore notices a Redis that is not the one that the rest of the fleet uses.
func (n *Node) checkStore(recorded *string) {
	if n.scheduler.Identity() == "" {
		return
	}
	n.checkFence()
	if n.fence.Lapse(n.Lease, n.Clock.Now()) {
		ctx, cancel := clock.WithTimeout(n.life, n.Clock, time.Second)
		defer cancel()
		_ = n.recordStore(ctx, recorded) // the next round tries again
	}
}

func (n *Node) checkFence() {
	if n.fence.Check(n.Self.ID, n.scheduler.Identity(), n.peers.Live(), n.Clock.Now()) {
		n.Log.Error(n.fence.Why() + "; it takes no work while that is so")
	}
}

// recordStore notes in NATS which Redis is in use, so that an empty one is not taken for a new fleet's.
func (n *Node) recordStore(ctx context.Context, recorded *string) error {
	identity := n.scheduler.Identity()
	if identity == *recorded || identity == "" {
		return nil
	}
	err := n.Storage.Fleet.SetTokenStore(ctx, identity)
	if err == nil {
		*recorded = identity
	}
	return err
}
