//go:build linux

package domainweb

import (
	"maps"
	"net/netip"
	"sync"
	"time"
)

// Verdict is how a client has treated the sites.
type Verdict struct {
	// TooSoon counts the requests that came less than the delay after their host's previous answer.
	TooSoon int
	// MostAtOneAddress is the most requests that any address had open.
	MostAtOneAddress int
	Requests         map[*Site]int
}

// record counts a request as answered just before its answer is written. The client cannot
// have seen it any sooner, so a busy machine never makes a polite client look rude.
type record struct {
	mu        sync.Mutex
	hosts     map[string]*hostRecord
	addresses map[netip.Addr]int
	gaps      []time.Duration
	verdict   Verdict
}

type hostRecord struct {
	open     int
	answered time.Time
}

func (r *record) arrive(s *Site, host string, addr netip.Addr) (answer func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hosts == nil {
		r.hosts, r.addresses, r.verdict.Requests = map[string]*hostRecord{}, map[netip.Addr]int{}, map[*Site]int{}
	}
	h := r.hosts[host]
	switch {
	case h == nil:
		h = new(hostRecord)
		r.hosts[host] = h
	case h.open > 0:
		r.gaps = append(r.gaps, 0)
	default:
		r.gaps = append(r.gaps, time.Since(h.answered))
	}
	h.open++
	r.addresses[addr]++
	r.verdict.Requests[s]++
	r.verdict.MostAtOneAddress = max(r.verdict.MostAtOneAddress, r.addresses[addr])
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		h.open, h.answered = h.open-1, time.Now()
		r.addresses[addr]--
	}
}

// Judge returns the verdict on the requests so far.
func (w *Web) Judge(delay time.Duration) Verdict {
	r := &w.record
	r.mu.Lock()
	defer r.mu.Unlock()
	verdict := r.verdict
	verdict.Requests = maps.Clone(verdict.Requests)
	for _, gap := range r.gaps {
		if gap < delay {
			verdict.TooSoon++
		}
	}
	return verdict
}
