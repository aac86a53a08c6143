package scheduler

import (
	"context"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// BorrowRetry is how soon to call Borrow again. A token is kept free for ten times as long.
const BorrowRetry = 50 * time.Millisecond

// Borrow takes a token without tasks, for a request that cannot be queued as one. If there is
// none to take it returns nil, and when one is due, or zero if all are held.
func (s *Scheduler) Borrow(ctx context.Context, key, site string) (*Lease, ratelimit.Instant, error) {
	return s.take(ctx, key, func(e *edit) (*Lease, ratelimit.Instant) {
		lease, due := e.lend(site)
		e.Wanted = 0
		if lease == nil {
			e.Wanted = e.now.Add(10 * BorrowRetry)
		}
		return lease, due
	})
}

// BorrowIfIdle takes a token of a site that has no tasks waiting, or else returns nil.
func (s *Scheduler) BorrowIfIdle(ctx context.Context, key, site string) (*Lease, error) {
	lease, _, err := s.take(ctx, key, func(e *edit) (*Lease, ratelimit.Instant) {
		if len(e.Queues) > 0 || e.Wanted > e.now {
			return nil, 0
		}
		return e.lend(site)
	})
	return lease, err
}

// Occupy takes one of limit places under a key that has no tasks and no delay, or else returns nil.
func (s *Scheduler) Occupy(ctx context.Context, key string, limit int) (*Lease, error) {
	lease, _, err := s.take(ctx, key, func(e *edit) (*Lease, ratelimit.Instant) {
		e.reap()
		e.Rests = nil
		if e.tokensHeld() >= limit {
			return nil, 0
		}
		return e.lease(claim{}, 0), 0
	})
	return lease, err
}

// take runs an edit that may make a lease without tasks. One that is made after ctx has ended is given back.
func (s *Scheduler) take(ctx context.Context, key string, try func(*edit) (*Lease, ratelimit.Instant)) (*Lease, ratelimit.Instant, error) {
	var lease *Lease
	var due ratelimit.Instant
	var stored, abandoned bool // like lease and due, these belong to the scheduler's goroutine until it answers
	releaseIfAbandoned := func() {
		if stored && abandoned && lease != nil {
			s.held.add(lease, -1)
			s.leases--
			s.enlist(key, lease.stored, operation{apply: func(e *edit) { e.restToken(lease, lease.Used); e.finishClaim(lease) }})
		}
	}
	_, err := ask(ctx, s, 1, func(_ int, answer func(struct{}, error)) {
		s.enlist(key, "", operation{
			fence: s.session,
			apply: func(e *edit) { lease, due = try(e) },
			done: func(err error) {
				stored = err == nil
				releaseIfAbandoned()
				answer(struct{}{}, err)
			},
		})
	})
	if err != nil {
		s.post(func() { abandoned = true; releaseIfAbandoned() })
		return nil, 0, err
	}
	return lease, due, nil
}

func (e *edit) lend(site string) (*Lease, ratelimit.Instant) {
	e.adopt(site)
	e.reap()
	due, rested, free := e.nextToken(0)
	if !free || due > e.now {
		return nil, due
	}
	return e.lease(claim{}, rested), 0
}
