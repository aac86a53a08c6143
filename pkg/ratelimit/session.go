package ratelimit

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"
)

// session is a worker's standing with the store. All of its leases are renewed, or lapse, with it.
type session struct {
	id, epoch Instant
	expiry    Instant
	requests  int64

	ctx    context.Context
	cancel context.CancelCauseFunc
	// The worker stops at until, on its own clock, a margin before the store gives it up.
	until atomic.Pointer[time.Time]
	timer *time.Timer
}

func newSession(id, epoch Instant) *session {
	s := &session{id: id, epoch: epoch}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.timer = time.AfterFunc(time.Hour, s.end)
	return s
}

func (s *session) extend(until time.Time) {
	s.until.Store(&until)
	s.timer.Reset(time.Until(until))
}

func (s *session) valid() bool { return s.ctx.Err() == nil && time.Until(*s.until.Load()) > 0 }

func (s *session) end() { s.cancel(ErrLapsed) }

// clock relates this machine's monotonic clock to the store's, through the last exchange:
// the store read its clock at some moment between sent and received.
type clock struct{ sample atomic.Pointer[clockSample] }

type clockSample struct {
	sent, received time.Time
	store          Instant
}

// earliest and latest bound what the store's clock showed at a local time.
func (c *clock) earliest(t time.Time) Instant {
	s := c.sample.Load()
	return s.store + Instant(t.Sub(s.received).Microseconds()) - 1
}

func (c *clock) latest(t time.Time) Instant {
	s := c.sample.Load()
	return s.store + Instant(t.Sub(s.sent).Microseconds()) + 2
}

// surelyAt returns a local time by which the store's clock has reached i.
func (c *clock) surelyAt(i Instant) time.Time {
	s := c.sample.Load()
	return s.received.Add(i.Sub(s.store))
}

// fleet is what the last survey said about all sessions.
type fleet struct {
	epoch, hold Instant
	surveyedAt  Instant
	sessions    map[Instant]Instant
}

func (f *fleet) absorb(r *reply) {
	f.epoch, f.hold = r.Epoch, r.Hold
	if !r.Surveyed {
		return
	}
	f.surveyedAt, f.sessions = r.Now, make(map[Instant]Instant, len(r.Sessions))
	for _, m := range r.Sessions {
		id, _ := strconv.ParseInt(m.Name, 10, 64)
		f.sessions[Instant(id)] = Instant(m.Score)
	}
}

// dead is certain: a session's id is the time it began, and one that has lapsed is never renewed.
func (f *fleet) dead(session Instant) bool {
	_, alive := f.sessions[session]
	return !alive && session < f.surveyedAt
}

func (f *fleet) expiry(session, ifUnknown Instant) Instant {
	if expiry, ok := f.sessions[session]; ok {
		return expiry
	}
	return ifUnknown
}
