package executor

import (
	"context"
	"sync/atomic"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

// seat is one lease's share of a worker's capacity. Apart from the stall timer, only the lease's goroutine uses it.
type seat struct {
	capacity *capacity
	job      string
	jobLoad  *load
	active   atomic.Bool
	// stall is nil under a hard cap, where the lease needs a slot for each request instead.
	stall   clock.Timer
	hasSlot bool
}

func (c *capacity) newSeat(job string) *seat {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.jobs[job] == nil {
		c.jobs[job] = &load{results: newBackpressure(c.clock)}
	}
	s := &seat{capacity: c, job: job, jobLoad: c.jobs[job]}
	c.all.leases.Add(1)
	s.jobLoad.leases.Add(1)
	s.setActive(true)
	if c.freeSlots == nil {
		s.stall = c.clock.After(stallTime, func() { s.setActive(false) })
	}
	return s
}

func (s *seat) setActive(active bool) {
	if s.active.Swap(active) == active {
		return
	}
	change := int32(1)
	if !active {
		change = -1
		defer s.capacity.signal()
	}
	s.capacity.all.active.Add(change)
	s.jobLoad.active.Add(change)
}

// progress notes that the lease is getting on.
func (s *seat) progress() {
	if s.stall != nil {
		s.stall.Reset(stallTime)
	}
	s.setActive(true)
}

// takeSlot reports whether a request may start. A lease never waits long for that, as it holds a token that others could use.
func (s *seat) takeSlot(ctx context.Context) bool {
	if slots := s.capacity.freeSlots; slots != nil && !s.hasSlot {
		s.hasSlot, _ = s.capacity.clock.Wait(ctx, slots, slotWait) // an error is one more reason not to start
		return s.hasSlot
	}
	return true
}

func (s *seat) dropSlot() {
	if s.hasSlot {
		s.hasSlot = false
		s.capacity.freeSlots <- struct{}{}
	}
}

// sleep makes room for other leases until wake is called. With keepSlot it does so only where there is no hard cap.
func (s *seat) sleep(keepSlot bool) (wake func()) {
	if keepSlot && s.hasSlot {
		return func() {}
	}
	s.dropSlot()
	s.capacity.asleep.Add(1)
	s.setActive(false)
	return s.wake
}

func (s *seat) wake() {
	s.capacity.asleep.Add(-1)
	s.progress()
}

func (s *seat) leave() {
	c := s.capacity
	if s.stall != nil {
		s.stall.Stop()
	}
	s.dropSlot()
	c.mu.Lock()
	c.all.leases.Add(-1)
	if s.jobLoad.leases.Add(-1) == 0 {
		delete(c.jobs, s.job)
	}
	c.mu.Unlock()
	s.setActive(false)
	c.signal()
}
