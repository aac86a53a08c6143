package clock

import (
	"context"
	"sync/atomic"
)

// Signal wakes one waiter. It is remembered if nobody is waiting, and several count as one.
type Signal chan struct{}

// NewSignal returns a Signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Group is sync.WaitGroup on a Clock, for one waiter.
type Group struct {
	clock   Clock
	running atomic.Int64
	ended   Signal
}

// NewGroup returns an empty Group.
func NewGroup(c Clock) *Group { return &Group{clock: c, ended: NewSignal()} }

// Go runs f concurrently.
func (g *Group) Go(f func()) {
	g.running.Add(1)
	g.clock.Go(func() {
		f()
		if g.running.Add(-1) == 0 {
			g.ended.Raise()
		}
	})
}

// Len counts the functions that have not returned.
func (g *Group) Len() int { return int(g.running.Load()) }

// Wait returns when they all have.
func (g *Group) Wait() {
	for g.Len() > 0 {
		_, _ = g.clock.Wait(context.Background(), g.ended, Forever) // that context never ends
	}
}
