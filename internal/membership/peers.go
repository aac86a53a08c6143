// Package membership is what a worker knows of the others, from their announcements. It does no I/O.
package membership

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
)

const (
	// AnnounceEvery is how often a worker tells the others about itself.
	AnnounceEvery = 2 * time.Second
	peerLapse     = 3*AnnounceEvery + time.Second
)

// Peers are the workers heard from lately, this one included. It is safe for concurrent use.
type Peers struct {
	self  string
	clock clock.Clock

	mu    sync.Mutex
	known map[string]peer
}

type peer struct {
	broker.WorkerInfo
	heard time.Time
}

// NewPeers returns the peers of the worker with an id.
func NewPeers(self string, c clock.Clock) *Peers {
	return &Peers{self: self, clock: c, known: map[string]peer{}}
}

// Note takes an announcement, and reports whether it is a newcomer's.
func (p *Peers) Note(info broker.WorkerInfo) (isNew bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if info.Gone {
		delete(p.known, info.ID)
		return false
	}
	_, known := p.known[info.ID]
	p.known[info.ID] = peer{info, p.clock.Now()}
	return !known
}

// Live lists the workers, oldest first.
func (p *Peers) Live() (workers []broker.WorkerInfo) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	maps.DeleteFunc(p.known, func(_ string, one peer) bool { return now.Sub(one.heard) > peerLapse })
	for _, one := range p.known {
		workers = append(workers, one.WorkerInfo)
	}
	slices.SortFunc(workers, func(a, b broker.WorkerInfo) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID)) })
	return workers
}

// Has reports whether a worker is alive.
func (p *Peers) Has(id string) bool {
	return slices.ContainsFunc(p.Live(), func(info broker.WorkerInfo) bool { return info.ID == id })
}

func (p *Peers) othersAtWork() []broker.WorkerInfo {
	return slices.DeleteFunc(p.Live(), func(info broker.WorkerInfo) bool {
		return info.ID == p.self || info.Draining || info.TokenStore == ""
	})
}

// Alone reports whether no other worker is taking work.
func (p *Peers) Alone() bool { return len(p.othersAtWork()) == 0 }

// FairShare is the most tokens to hold without offering any to the others: about half as many
// again as they have on average. It is zero for a worker that is alone.
func (p *Peers) FairShare() int {
	others, tokens := p.othersAtWork(), 0
	if len(others) == 0 {
		return 0
	}
	for _, info := range others {
		tokens += info.Tokens
	}
	return tokens*3/(2*len(others)) + 4
}
