package scheduler

import (
	"context"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

// Run serves the worker until ctx ends. It then writes what has been released, and leaves.
func (s *Scheduler) Run(ctx context.Context) {
	defer s.leave()
	for ctx.Err() == nil {
		began := s.clock.Now()
		if s.step(ctx) {
			// The more leases there are, the less a short wait costs and the more calls share the next trip.
			if linger := min(time.Duration(s.leases)*40*time.Microsecond, 5*time.Millisecond); linger > time.Millisecond/2 {
				_ = clock.Sleep(ctx, s.clock, linger-s.clock.Now().Sub(began)) // the loop looks at ctx
			}
			continue
		}
		_, _ = s.clock.Wait(ctx, s.nudged, s.nextLook().Sub(s.clock.Now())) // as above
	}
}

// step makes one exchange if there is a reason to, and reports whether it did.
func (s *Scheduler) step(ctx context.Context) bool {
	s.drainInbox()
	if !s.session.valid() && !s.rejoin(ctx) {
		return false
	}
	b := s.prepare()
	if b == nil {
		return false
	}
	answer := s.send(ctx, &b.Request)
	if answer == nil {
		s.session.end()
		s.abandon(b)
		return false
	}
	s.absorb(b, answer)
	return true
}

// send repeats a request until it is answered. It returns nil if the session is over.
func (s *Scheduler) send(ctx context.Context, r *Request) *Reply {
	s.session.requests++
	r.Session, r.Epoch, r.Expiry, r.Number = s.session.id, s.session.epoch, s.session.expiry, s.session.requests
	r.Known, r.Identity, r.LanesVersion = s.config.Known, clock.RandomID(s.clock), s.lanes.version
	for s.session.valid() {
		sent := s.clock.Now()
		answer, err := s.config.Store.Exchange(s.session.ctx, r)
		s.noteTrouble(err)
		if err == nil && answer.Session == 0 {
			return nil
		} else if err == nil {
			s.observe(sent, answer)
			return answer
		}
		if !s.pause(ctx) {
			break
		}
	}
	return nil
}

func (s *Scheduler) observe(sent time.Time, answer *Reply) {
	s.storeClock.sample.Store(&clockSample{sent: sent, received: s.clock.Now(), store: answer.Now})
	s.session.expiry = answer.Now.Add(s.config.Lease)
	s.session.extend(sent.Add(s.config.Lease * 9 / 10))
	s.fleet.absorb(answer)
	s.identity.Store(&answer.Identity)
	if answer.Listed {
		s.listed = sent
		s.lanes.absorb(answer)
	}
	s.setLeader(answer.Leader)
}

func (s *Scheduler) rejoin(ctx context.Context) bool {
	s.session.end()
	s.session.timer.Stop()
	s.identity.Store(nil)
	s.setLeader(false)
	err := s.join(ctx)
	s.noteTrouble(err)
	if err != nil {
		s.nextPoll = s.clock.Now()
		s.pause(ctx)
	}
	return err == nil
}

func (s *Scheduler) noteTrouble(err error) {
	switch {
	case err != nil && !s.failing && !s.leaving:
		s.config.Log.Warn("cannot use Redis; no new request starts once this worker's leases lapse", "error", err)
	case err == nil && s.failing:
		s.config.Log.Info("Redis is back")
	}
	s.failing = err != nil
	if s.failing {
		s.identity.Store(nil)
	}
}

func (s *Scheduler) pause(ctx context.Context) bool {
	return clock.Sleep(ctx, s.clock, s.config.Lease/50) == nil
}

func (s *Scheduler) leave() {
	ctx, cancel := clock.WithTimeout(context.Background(), s.clock, 3*time.Second)
	defer cancel()
	s.leaving = true
	s.setLeader(false)
	for s.drainInbox(); ctx.Err() == nil && s.session.valid() && s.step(ctx); {
	}
	if s.session.valid() && s.leases == 0 {
		s.send(ctx, &Request{})
	}
	s.session.end()
	s.session.timer.Stop()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	for _, work := range s.inbox {
		work()
	}
	for _, t := range s.waiting {
		t.fail(ErrStopped, func(operation) bool { return true })
	}
	s.side.fail(ErrStopped)
}
