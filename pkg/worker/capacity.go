package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// capacity bounds a worker's work. A turn has a slot while it is awake, and lends it out
// while it sits through a delay.
type capacity struct {
	slots     chan struct{}
	maxTokens int
	requests  *rate.Limiter
	crowded   func() bool
	// freed tells the scheduler that there may be room again.
	freed func()

	tokens, asleep atomic.Int32
	// wanting is set while the scheduler last found no room.
	wanting   atomic.Bool
	backedOff atomic.Pointer[time.Time]

	mu     sync.Mutex
	closed bool
}

func newCapacity(config Config) *capacity {
	c := &capacity{slots: make(chan struct{}, config.Fetches), crowded: config.Crowded}
	c.maxTokens = config.Fetches + min(7*config.Fetches, 2048)
	if limit := config.RequestsPerSecond; limit > 0 {
		c.requests = rate.NewLimiter(rate.Limit(limit), 1)
	}
	return c
}

// room returns how many more tokens to take.
func (c *capacity) room() int {
	c.wanting.Store(true)
	tokens := int(c.tokens.Load())
	awake := tokens - int(c.asleep.Load())
	room := min(c.maxTokens-tokens, cap(c.slots)-awake)
	if c.requests != nil { // leave to other workers what this one could not start within a quarter second
		room = min(room, int(c.requests.Tokens()+float64(c.requests.Limit())/4)+1)
	}
	if until := c.backedOff.Load(); until != nil && time.Now().Before(*until) || c.crowded != nil && c.crowded() {
		room = min(room, 1-tokens) // one at a time still makes progress
	}
	c.wanting.Store(room <= 0)
	return room
}

// backOff makes the worker take less work for a moment.
func (c *capacity) backOff() { c.backedOff.Store(new(time.Now().Add(time.Second))) }

// admit counts a token and calls start, unless the worker is draining.
func (c *capacity) admit(start func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.tokens.Add(1)
		start()
	}
	return !c.closed
}

func (c *capacity) leave() {
	c.tokens.Add(-1)
	c.signal()
}

func (c *capacity) close(then func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	then()
}

func (c *capacity) signal() {
	if c.wanting.Load() {
		c.freed()
	}
}

func (c *capacity) takeSlot() { c.slots <- struct{}{} }
func (c *capacity) dropSlot() { <-c.slots }

// idle runs wait without a slot.
func (c *capacity) idle(wait func() error) error {
	c.dropSlot()
	c.asleep.Add(1)
	c.signal()
	defer c.takeSlot()
	defer c.asleep.Add(-1)
	return wait()
}

// pace waits until this worker's own cap allows a request.
func (c *capacity) pace(ctx context.Context) error {
	if c.requests == nil {
		return nil
	}
	defer c.signal()
	return sleep(ctx, c.requests.Reserve().Delay())
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
