package scheduler

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// session is a worker's registration with the store. All of its leases are renewed, or lapse, with it.
type session struct {
	id, epoch ratelimit.Instant
	expiry    ratelimit.Instant
	requests  int64

	clock  clock.Clock
	ctx    context.Context
	cancel context.CancelCauseFunc
	// The worker stops at until, on its own clock, a margin before the store gives it up.
	until atomic.Pointer[time.Time]
	timer clock.Timer
}

func newSession(c clock.Clock, id, epoch ratelimit.Instant) *session {
	s := &session{clock: c, id: id, epoch: epoch}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.timer = c.After(time.Hour, s.end)
	return s
}

func (s *session) extend(until time.Time) {
	s.until.Store(&until)
	s.timer.Reset(until.Sub(s.clock.Now()))
}

func (s *session) valid() bool { return s.ctx.Err() == nil && s.clock.Now().Before(*s.until.Load()) }

func (s *session) end() { s.cancel(ErrLapsed) }

// storeClock relates this machine's monotonic clock to the store's, through the last exchange:
// the store read its clock at some moment between sent and received.
type storeClock struct{ sample atomic.Pointer[clockSample] }

type clockSample struct {
	sent, received time.Time
	store          ratelimit.Instant
}

// earliest and latest bound what the store's clock showed at a local time.
func (c *storeClock) earliest(t time.Time) ratelimit.Instant {
	s := c.sample.Load()
	return s.store + ratelimit.Instant(t.Sub(s.received).Microseconds()) - 1
}

func (c *storeClock) latest(t time.Time) ratelimit.Instant {
	s := c.sample.Load()
	return s.store + ratelimit.Instant(t.Sub(s.sent).Microseconds()) + 2
}

// surelyAt returns a local time by which the store's clock has reached i.
func (c *storeClock) surelyAt(i ratelimit.Instant) time.Time {
	s := c.sample.Load()
	return s.received.Add(i.Sub(s.store))
}

// fleet is what the store last said about all sessions.
type fleet struct {
	epoch, recoveryEnd ratelimit.Instant
	listedAt           ratelimit.Instant
	sessions           map[ratelimit.Instant]ratelimit.Instant
}

func (f *fleet) absorb(r *Reply) {
	f.epoch, f.recoveryEnd = r.Epoch, r.RecoveryEnd
	if !r.Listed {
		return
	}
	f.listedAt, f.sessions = r.Now, make(map[ratelimit.Instant]ratelimit.Instant, len(r.Sessions))
	for _, m := range r.Sessions {
		id, _ := strconv.ParseInt(m.Name, 10, 64)
		f.sessions[ratelimit.Instant(id)] = ratelimit.Instant(m.Score)
	}
}

// dead is certain: a session's id is the time it began, and one that has lapsed is never renewed.
func (f *fleet) dead(session ratelimit.Instant) bool {
	_, alive := f.sessions[session]
	return !alive && session < f.listedAt
}

func (f *fleet) expiry(session, ifUnknown ratelimit.Instant) ratelimit.Instant {
	if expiry, ok := f.sessions[session]; ok {
		return expiry
	}
	return ifUnknown
}
