// Package clock is how a worker's core tells the time, waits, starts goroutines and draws lots.
// Code that does these only through a Clock can be stepped by a simulation, and replays exactly.
package clock

import (
	"context"
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

// Forever is a timeout that never passes.
const Forever = time.Duration(math.MaxInt64)

// Clock is the system's, or a simulation's.
type Clock interface {
	Now() time.Time
	// Wait blocks until it receives from signal, which it reports, or the timeout passes, or
	// ctx ends, whose cause it returns. signal may be nil.
	Wait(ctx context.Context, signal <-chan struct{}, timeout time.Duration) (signalled bool, err error)
	// Go runs f concurrently.
	Go(f func())
	// After and OnDone call f once a time has passed, or ctx has ended. f must not block.
	After(d time.Duration, f func()) Timer
	OnDone(ctx context.Context, f func()) (stop func() bool)
	Random() uint64
}

// Timer is a pending call from After.
type Timer interface {
	Stop() bool
	Reset(d time.Duration) bool
}

// System is the real clock.
var System Clock = system{}

type system struct{}

func (system) Now() time.Time                                   { return time.Now() }
func (system) Go(f func())                                      { go f() }
func (system) After(d time.Duration, f func()) Timer            { return time.AfterFunc(d, f) }
func (system) OnDone(ctx context.Context, f func()) func() bool { return context.AfterFunc(ctx, f) }
func (system) Random() uint64                                   { return rand.Uint64() }

func (system) Wait(ctx context.Context, signal <-chan struct{}, timeout time.Duration) (bool, error) {
	select {
	case <-signal: // which spares a timer, and a look at ctx
		return true, nil
	default:
	}
	var passed <-chan time.Time
	if timeout != Forever {
		passed = time.After(timeout)
	}
	select {
	case <-signal:
		return true, nil
	case <-passed:
		return false, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

// Sleep waits for d, or returns the cause with which ctx has ended.
func Sleep(ctx context.Context, c Clock, d time.Duration) error {
	_, err := c.Wait(ctx, nil, d)
	return err
}

// WithTimeout is context.WithTimeout on a Clock. The timeout shows in context.Cause.
func WithTimeout(ctx context.Context, c Clock, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := c.After(d, func() { cancel(context.DeadlineExceeded) })
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

// WithEither returns a context that also ends with another, and with its cause.
func WithEither(ctx context.Context, c Clock, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := c.OnDone(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// RandomID returns text that no other call returns, but by a chance in 2¹²⁸.
func RandomID(c Clock) string {
	return strconv.FormatUint(c.Random(), 36) + strconv.FormatUint(c.Random(), 36)
}
