package worker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
)

const (
	announceEvery = 2 * time.Second
	peerLapse     = 3*announceEvery + time.Second
)

// peers are the workers heard from lately, this one included.
type peers struct {
	mu    sync.Mutex
	known map[string]peer
}

type peer struct {
	broker.WorkerInfo
	heard time.Time
}

func (p *peers) note(info broker.WorkerInfo) (isNew bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known == nil {
		p.known = map[string]peer{}
	}
	_, known := p.known[info.ID]
	if p.known[info.ID] = (peer{info, time.Now()}); info.Gone {
		delete(p.known, info.ID)
	}
	return !known && !info.Gone
}

// live lists the workers, oldest first.
func (p *peers) live() (workers []broker.WorkerInfo) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.known, func(_ string, one peer) bool { return time.Since(one.heard) > peerLapse })
	for _, one := range p.known {
		workers = append(workers, one.WorkerInfo)
	}
	slices.SortFunc(workers, func(a, b broker.WorkerInfo) int {
		if order := a.Started.Compare(b.Started); order != 0 {
			return order
		}
		return strings.Compare(a.ID, b.ID)
	})
	return workers
}

func (p *peers) has(id string) bool {
	return slices.ContainsFunc(p.live(), func(info broker.WorkerInfo) bool { return info.ID == id })
}

// hasHelp reports whether some other worker is taking work.
func (w *Worker) hasHelp() bool {
	return slices.ContainsFunc(w.peers.live(), func(info broker.WorkerInfo) bool {
		return info.ID != w.self.ID && !info.Draining && info.TokenStore != ""
	})
}

func (w *Worker) describe() broker.WorkerInfo {
	info, stats := w.self, w.Stats()
	info.TokenStore, info.Fetches, info.Tokens, info.Results = w.scheduler.Identity(), stats.Fetches, stats.Tokens, stats.Results
	info.Leader, info.Draining = stats.Leader, stats.Draining
	return info
}

func (w *Worker) announce(gone bool) {
	info := w.describe()
	info.Gone = gone
	w.peers.note(info)
	w.broker.Fleet.Announce(info)
	w.share.observe(w.self.ID, w.peers.live())
}

// meet answers a newcomer, so that it need not wait for the next round.
func (w *Worker) meet(info broker.WorkerInfo) {
	if info.ID != w.self.ID && w.peers.note(info) && w.life.Err() == nil {
		w.announce(false) // first, as it also enters this worker among the peers
		w.barIfAstray()
	}
}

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

func (w *Worker) keepInTouch() {
	recorded, connected := w.scheduler.Identity(), time.Now()
	for round := 0; w.life.Err() == nil; round++ {
		if w.draining.Err() == nil || len(w.capacity.slots) > 0 {
			w.announce(false)
		}
		if w.broker.Connected() {
			wasAway := time.Since(connected) > announceEvery*3/2
			connected = time.Now()
			w.checkServers(&recorded, wasAway || round%5 == 4)
		} else {
			if b := w.barred.Load(); b != nil { // silence from the others proves nothing now
				w.barred.Store(&bar{b.why, time.Now()})
			}
			if time.Since(connected) > w.config.Lease {
				w.link.Swap(newLink(w.life)).cancel(errCutOff)
			}
		}
		_ = sleep(w.life, announceEvery)
	}
}

// checkServers notices a NATS or Redis that is not the one that the rest of the fleet uses.
func (w *Worker) checkServers(recorded *string, askNATS bool) {
	ctx, cancel := context.WithTimeout(w.life, time.Second)
	defer cancel()
	if askNATS {
		if _, err := w.broker.Queue.State(ctx); errors.Is(err, broker.ErrReplaced) && w.confirmReplaced() {
			w.kill(err)
		}
	}
	mine := w.scheduler.Identity()
	if mine == "" {
		return
	}
	w.barIfAstray()
	// A bar outlasts the leases of a worker that has only gone quiet.
	if b := w.barred.Load(); b != nil && (time.Since(b.renewed) <= w.config.Lease+announceEvery || !w.barred.CompareAndSwap(b, nil)) {
		return
	}
	if w.recordStore(ctx, *recorded) == nil {
		*recorded = mine
	}
}

// bar is why a worker may take no work.
type bar struct {
	why     string
	renewed time.Time
}

// storeHistory follows the identity of this worker's Redis, which changes when that loses its data.
type storeHistory struct {
	mu                sync.Mutex
	current, previous string
	changed           time.Time
}

// justLeft returns the earlier identity for as long as another worker's last announcement may still name it.
func (h *storeHistory) justLeft(current string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if current != h.current {
		h.current, h.previous, h.changed = current, h.current, time.Now()
	}
	if time.Since(h.changed) > 2*announceEvery {
		return ""
	}
	return h.previous
}

// barIfAstray stops this worker if the oldest one uses another Redis.
func (w *Worker) barIfAstray() {
	mine := w.scheduler.Identity()
	workers := slices.DeleteFunc(w.peers.live(), func(info broker.WorkerInfo) bool { return info.TokenStore == "" })
	if mine == "" {
		return
	}
	if stale := w.stores.justLeft(mine); len(workers) == 0 || workers[0].ID == w.self.ID || workers[0].TokenStore == mine || workers[0].TokenStore == stale {
		return
	}
	why := "this worker's Redis is not the one that worker " + workers[0].ID + " on " + workers[0].Host + " uses"
	if w.barred.Swap(&bar{why, time.Now()}) == nil {
		w.config.Log.Error(why + "; it takes no work while that is so")
	}
}

// confirmReplaced asks again, as a server that is starting knows no streams for a moment.
func (w *Worker) confirmReplaced() bool {
	_ = sleep(w.life, 3*time.Second)
	ctx, cancel := context.WithTimeout(w.life, time.Second)
	defer cancel()
	_, err := w.broker.Queue.State(ctx)
	return errors.Is(err, broker.ErrReplaced)
}

// recordStore notes in NATS which Redis is in use, so that an empty one is not taken for a new fleet's.
func (w *Worker) recordStore(ctx context.Context, recorded string) error {
	if identity := w.scheduler.Identity(); identity != recorded && identity != "" {
		return w.broker.Fleet.SetTokenStore(ctx, identity)
	}
	return nil
}
