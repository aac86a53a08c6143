package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

const (
	// An attempt times out after attemptTimeout, or while the link is congested, after up to longestAttempt.
	attemptTimeout = 5 * time.Second
	longestAttempt = 2 * time.Minute
)

// denial is a context that ends when NATS reports a permission violation. A forbidden request
// gets no reply, so this is how its caller finds out.
type denial struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
}

func newDenial() *denial {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &denial{ctx, cancel}
}

// whenFull says what a call does if NATS has no room for it.
type whenFull bool

const (
	waitForRoom whenFull = false
	// failInWorker gives a worker ErrNoRoom, as it has other jobs to get on with. A client waits.
	failInWorker whenFull = true
)

// retry repeats an idempotent call while NATS is full, or is away for up to the retry timeout.
func (c *conn) retry(ctx context.Context, what string, call func(context.Context) error) error {
	return c.retryWrite(ctx, what, waitForRoom, call)
}

func (c *conn) retryWrite(ctx context.Context, what string, ifFull whenFull, call func(context.Context) error) error {
	began := time.Now()
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		err := c.attempt(ctx, call)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, nats.ErrPermissionViolation):
			return fmt.Errorf("this NATS user may not %s: %w", what, err)
		case hasCode(err, codeMaxStreams), full(err) && ifFull == failInWorker && c.retryTimeout == Forever:
			return fmt.Errorf("%w (cannot %s: %w)", ErrNoRoom, what, err)
		case !transient(err):
			return err
		case full(err):
			c.warn("NATS has no room; waiting. Free some disk, raise the stream's limit or remove a job", what, err)
			began = time.Now() // it has answered
		case c.retryTimeout != Forever && time.Since(began) > c.retryTimeout && unplaced(err):
			return fmt.Errorf("cannot %s: too few of NATS's nodes are up (%w)", what, err)
		case c.retryTimeout != Forever && time.Since(began) > c.retryTimeout:
			return fmt.Errorf("cannot %s: NATS has not answered for %s (%w)", what, c.retryTimeout, err)
		case time.Since(began) > 2*time.Second && unplaced(err):
			c.warn("too few of NATS's nodes are up; waiting", what, err)
		case time.Since(began) > 2*attemptTimeout && c.nc.IsConnected():
			c.warn("NATS is connected but does not answer; waiting. A node may be down, or need a restart after its disk was full", what, err)
		case time.Since(began) > 2*time.Second:
			c.warn("NATS does not answer; waiting", what, err)
		}
		if err := clock.Sleep(ctx, clock.System, wait); err != nil {
			return err
		}
	}
}

// attempt makes a call once, with a timeout.
func (c *conn) attempt(ctx context.Context, call func(context.Context) error) error {
	denied := c.denial.Load().ctx
	if c.retryTimeout != Forever {
		var cancel context.CancelFunc
		ctx, cancel = clock.WithEither(ctx, clock.System, denied)
		defer cancel()
	}
	timeout := c.joinTimeout(ctx)
	defer c.timeouts.leave(timeout)
	err := call(timeout.ctx)
	if err != nil && denied.Err() != nil {
		return context.Cause(denied)
	}
	if errors.Is(err, context.Canceled) {
		return nats.ErrTimeout // retry looks at the caller's context itself
	}
	return err
}

// outwaitCongestion returns once a ping shows that no data is queued on the link, or fails.
// Until then an answer may be only late, and sending again would make the queue longer.
func (c *conn) outwaitCongestion(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, longestAttempt-attemptTimeout)
	defer cancel()
	for c.nc.IsConnected() {
		sent := time.Now()
		if c.nc.FlushWithContext(ctx) != nil || time.Since(sent) < 2*c.roundTrip+100*time.Millisecond {
			return
		}
		_ = clock.Sleep(ctx, clock.System, attemptTimeout/2) // the next ping looks at ctx
	}
}

// warn logs at most once in ten seconds, however many calls are waiting.
func (c *conn) warn(message, what string, err error) {
	now, last := time.Now().Unix(), c.warned.Load()
	if now-last >= 10 && c.warned.CompareAndSwap(last, now) {
		c.log.Warn(message, "to", what, "error", err)
	}
}
