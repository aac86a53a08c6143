package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// An attempt gets attemptTimeout at a time for as long as the link is congested, up to longestAttempt.
	attemptTimeout = 5 * time.Second
	longestAttempt = 2 * time.Minute
)

// denial ends when NATS reports a permission violation, which is all the answer that a forbidden request gets.
type denial struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
}

func newDenial() *denial {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &denial{ctx, cancel}
}

// persist repeats an idempotent call for as long as NATS is away or full.
func (c *conn) persist(ctx context.Context, what string, call func(context.Context) error) error {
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
		case !passing(err):
			return err
		case full(err):
			c.warn("NATS has no room; waiting. Free some disk, raise the stream's limit or remove a job", what, err)
			began = time.Now() // it has answered
		case c.patience != Forever && time.Since(began) > c.patience:
			return fmt.Errorf("cannot %s: NATS has not answered for %s (%w)", what, c.patience, err)
		case time.Since(began) > 2*attemptTimeout && c.nc.IsConnected():
			c.warn("NATS is connected but does not answer; waiting. If its disk has been full, make room and restart it", what, err)
		case time.Since(began) > 2*time.Second:
			c.warn("NATS does not answer; waiting", what, err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(wait):
		}
	}
}

func (c *conn) attempt(ctx context.Context, call func(context.Context) error) error {
	denied := c.denial.Load().ctx
	ctx, cancel := context.WithTimeout(ctx, longestAttempt)
	defer cancel()
	defer time.AfterFunc(attemptTimeout, func() { c.outwaitCongestion(ctx); cancel() }).Stop()
	if c.patience != Forever {
		defer context.AfterFunc(denied, cancel)()
	}
	err := call(ctx)
	if err != nil && denied.Err() != nil {
		return context.Cause(denied)
	}
	if errors.Is(err, context.Canceled) {
		return nats.ErrTimeout // persist looks at the caller's context itself
	}
	return err
}

// outwaitCongestion returns once a ping shows that no data is queued on the link, or fails.
// Until then an answer may be only late, and sending again would make the queue longer.
func (c *conn) outwaitCongestion(ctx context.Context) {
	for c.nc.IsConnected() {
		sent := time.Now()
		if c.nc.FlushWithContext(ctx) != nil || time.Since(sent) < 2*c.roundTrip+100*time.Millisecond {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(attemptTimeout / 2):
		}
	}
}

// warn logs at most once in ten seconds, however many calls are waiting.
func (c *conn) warn(message, what string, err error) {
	now, last := time.Now().Unix(), c.warned.Load()
	if now-last >= 10 && c.warned.CompareAndSwap(last, now) {
		c.log.Warn(message, "to", what, "error", err)
	}
}

// Error codes of the JetStream API that nats.go does not name.
const (
	codeNoRoom            = 10023
	codeMemoryFull        = 10028
	codeStorageFull       = 10047
	codeAccountFull       = 10002
	codeStoreFailed       = 10077
	codeNoPeers           = 10005
	codeDeleteFailed      = 10057
	codeSequenceNotFound  = 10043
	codeDuplicateInFlight = 10158
	codeWrongSequence     = 10164
	codeBatchIncomplete   = 10176
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		for _, code := range codes {
			if api.ErrorCode == code {
				return true
			}
		}
	}
	return false
}

func full(err error) bool {
	return errors.Is(err, errHalfFull) || hasCode(err, codeNoRoom, codeMemoryFull, codeStorageFull, codeAccountFull, codeStoreFailed)
}

// conflicted reports whether a compare-and-set lost.
func conflicted(err error) bool {
	return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, codeWrongSequence)
}

// passing reports whether waiting may cure an error.
func passing(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return full(err) || api.Code == 503 || api.Code == 429 || hasCode(err, codeNoPeers, codeDuplicateInFlight, codeBatchIncomplete)
	}
	for _, cause := range []error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrReconnectBufExceeded,
		nats.ErrDisconnected, nats.ErrConnectionReconnecting, jetstream.ErrNoStreamResponse, errAgain, errHalfFull,
	} {
		if errors.Is(err, cause) {
			return true
		}
	}
	_, socket := errors.AsType[*net.OpError](err) // nats.go passes these on as they are
	return socket
}

var errAgain = errors.New("not ready")
