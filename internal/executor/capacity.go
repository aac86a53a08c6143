package executor

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

// Limits bound a worker's work.
type Limits struct {
	// Leases bounds all that the worker has in hand. Each needs a socket and some memory.
	Leases int
	// Active bounds the leases that are neither waiting out a delay nor stalled on a silent host. Those need CPU too.
	Active int
	// Fetches, if not zero, is a hard cap on requests in progress, which takes the place of Active.
	Fetches           int
	RequestsPerSecond float64
	// Crowded, if set, says that the machine is short of memory or CPU. It must not block.
	Crowded func() bool
}

const (
	// stallTime without an answer makes a lease count as stalled.
	stallTime = 2 * time.Second
	// slotWait is how long a lease under a hard cap waits for a slot, before it gives its token back.
	slotWait = 100 * time.Millisecond
)

// capacity counts a worker's work against its Limits.
type capacity struct {
	Limits
	clock clock.Clock
	// freeSlots is nil without a hard cap.
	freeSlots chan struct{}
	requests  *rate.Limiter
	// freed tells the scheduler that there may be room again.
	freed func()

	all load
	// pages are in the page stage, and each takes the room of an active lease.
	pages, asleep atomic.Int32
	// wanting is set while the scheduler last found no room.
	wanting   atomic.Bool
	backedOff atomic.Pointer[time.Time]

	mu   sync.Mutex
	jobs map[string]*load
}

type load struct {
	leases, active atomic.Int32
	// results is set for a job, so that one whose stream does not answer holds up no other.
	results *backpressure
}

func newCapacity(limits Limits, c clock.Clock, freed func()) *capacity {
	capacity := &capacity{Limits: limits, clock: c, freed: freed, jobs: map[string]*load{}}
	if slots := limits.Fetches; slots > 0 {
		capacity.Active, capacity.Leases = slots, slots+min(7*slots, 2048)
		capacity.freeSlots = make(chan struct{}, slots)
		for range slots {
			capacity.freeSlots <- struct{}{}
		}
	}
	if limit := limits.RequestsPerSecond; limit > 0 {
		capacity.requests = rate.NewLimiter(rate.Limit(limit), 1)
	}
	return capacity
}

// room returns how many more leases to take.
func (c *capacity) room() int {
	c.wanting.Store(true)
	leases, now := int(c.all.leases.Load()), c.clock.Now()
	active := int(c.all.active.Load() + c.pages.Load())
	room := min(c.Leases-leases, c.Active-active)
	if c.requests != nil { // leave to other workers what this one could not start within a quarter second
		room = min(room, int(c.requests.TokensAt(now)+float64(c.requests.Limit())/4)+1)
	}
	if until := c.backedOff.Load(); until != nil && now.Before(*until) || c.Crowded != nil && c.Crowded() {
		room = min(room, 1-active) // one at a time still makes progress
	}
	c.wanting.Store(room <= 0)
	return room
}

// jobRoom keeps part of the room from any one job, so that one with many silent hosts leaves the others their pace.
func (c *capacity) jobRoom(name string) int {
	if c.freeSlots != nil {
		return math.MaxInt32
	}
	var leases, active int
	c.mu.Lock()
	if job := c.jobs[name]; job != nil {
		leases, active = int(job.leases.Load()), int(job.active.Load())
	}
	c.mu.Unlock()
	room := min(c.Leases-c.Leases/4-leases, c.Active-c.Active/2-active)
	if room <= 0 {
		c.wanting.Store(true)
	}
	return room
}

// backOff makes the worker take less work for a moment.
func (c *capacity) backOff() { c.backedOff.Store(new(c.clock.Now().Add(time.Second))) }

// pagesPileUp reports whether fetching should wait for the page stage.
func (c *capacity) pagesPileUp() bool { return int(c.pages.Load()) >= min(c.Active, 256) }

func (c *capacity) endPage() {
	c.pages.Add(-1)
	c.signal()
}

func (c *capacity) signal() {
	if c.wanting.Load() {
		c.freed()
	}
}

// fetches counts the leases that are not asleep.
func (c *capacity) fetches() int {
	if c.freeSlots != nil {
		return cap(c.freeSlots) - len(c.freeSlots)
	}
	return max(int(c.all.leases.Load()-c.asleep.Load()), 0)
}

// pace waits until this worker's own cap allows a request.
func (c *capacity) pace(ctx context.Context) error {
	defer c.signal()
	now := c.clock.Now()
	return clock.Sleep(ctx, c.clock, c.requests.ReserveN(now, 1).DelayFrom(now))
}
