package executor

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

// capacity bounds a worker's work. A lease has a slot while it is awake, and lends it out while it waits.
type capacity struct {
	clock     clock.Clock
	freeSlots chan struct{}
	maxLeases int
	requests  *rate.Limiter
	crowded   func() bool
	// freed tells the scheduler that there may be room again.
	freed func()

	// Of the leases, some are asleep. Each page in the page stage takes the room of one that is awake.
	leases, asleep, pages atomic.Int32
	// wanting is set while the scheduler last found no room.
	wanting   atomic.Bool
	backedOff atomic.Pointer[time.Time]
}

func newCapacity(config Config) *capacity {
	c := &capacity{clock: config.Clock, freeSlots: make(chan struct{}, config.Fetches), crowded: config.Crowded, freed: config.Scheduler.Nudge}
	for range config.Fetches {
		c.dropSlot()
	}
	c.maxLeases = config.Fetches + min(7*config.Fetches, 2048)
	if limit := config.RequestsPerSecond; limit > 0 {
		c.requests = rate.NewLimiter(rate.Limit(limit), 1)
	}
	return c
}

// room returns how many more leases to take.
func (c *capacity) room() int {
	c.wanting.Store(true)
	leases, now := int(c.leases.Load()), c.clock.Now()
	busy := leases - int(c.asleep.Load()) + int(c.pages.Load())
	room := min(c.maxLeases-leases, cap(c.freeSlots)-busy)
	if c.requests != nil { // leave to other workers what this one could not start within a quarter second
		room = min(room, int(c.requests.TokensAt(now)+float64(c.requests.Limit())/4)+1)
	}
	if until := c.backedOff.Load(); until != nil && now.Before(*until) || c.crowded != nil && c.crowded() {
		room = min(room, 1-leases) // one at a time still makes progress
	}
	c.wanting.Store(room <= 0)
	return room
}

// backOff makes the worker take less work for a moment.
func (c *capacity) backOff() { c.backedOff.Store(new(c.clock.Now().Add(time.Second))) }

// pagesPileUp reports whether fetching should wait for the page stage.
func (c *capacity) pagesPileUp() bool { return int(c.pages.Load()) >= cap(c.freeSlots) }

func (c *capacity) endLease() {
	c.leases.Add(-1)
	c.signal()
}

func (c *capacity) endPage() {
	c.pages.Add(-1)
	c.signal()
}

func (c *capacity) signal() {
	if c.wanting.Load() {
		c.freed()
	}
}

func (c *capacity) fetches() int { return cap(c.freeSlots) - len(c.freeSlots) }

func (c *capacity) takeSlot() {
	_, _ = c.clock.Wait(context.Background(), c.freeSlots, clock.Forever) // that context never ends
}

func (c *capacity) dropSlot() { c.freeSlots <- struct{}{} }

// sleep lends the slot out until wake is called.
func (c *capacity) sleep() {
	c.dropSlot()
	c.asleep.Add(1)
	c.signal()
}

func (c *capacity) wake() {
	c.asleep.Add(-1)
	c.takeSlot()
}

// pace waits until this worker's own cap allows a request.
func (c *capacity) pace(ctx context.Context) error {
	if c.requests == nil {
		return nil
	}
	defer c.signal()
	now := c.clock.Now()
	return clock.Sleep(ctx, c.clock, c.requests.ReserveN(now, 1).DelayFrom(now))
}
