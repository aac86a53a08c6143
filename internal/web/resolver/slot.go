package resolver

import (
	"context"
	"sync/atomic"
	"time"
)

// slot is a look-up's share of the bound. A slow look-up gives it up early if the name servers
// are well, since it then waits for its own name's servers and burdens nobody. If they are not
// well it keeps the slot, so that they are asked less.
type slot struct {
	resolver *Resolver
	taken    time.Time
	timer    *time.Timer
	released atomic.Bool
}

// takeSlot returns nil if ctx ends first.
func (r *Resolver) takeSlot(ctx context.Context) *slot {
	select {
	case r.slots <- struct{}{}:
	case <-ctx.Done():
		return nil
	}
	if !r.pacer.wait(ctx) {
		<-r.slots
		return nil
	}
	s := &slot{resolver: r, taken: time.Now()}
	s.timer = time.AfterFunc(r.timing.slow, func() { s.yield(ctx) })
	return s
}

func (s *slot) yield(ctx context.Context) {
	r := s.resolver
	ticker := time.NewTicker(r.timing.slow)
	defer ticker.Stop()
	for !s.released.Load() {
		wanted := len(r.slots) == cap(r.slots)
		othersResolve := r.health.answeredSince(s.taken) && !r.health.recovering()
		if wanted && (othersResolve || r.serversAreWell(ctx)) {
			s.release()
			return
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (s *slot) finish() {
	s.timer.Stop()
	s.release()
}

func (s *slot) release() {
	if !s.released.Swap(true) {
		<-s.resolver.slots
	}
}
