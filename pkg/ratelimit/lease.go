package ratelimit

import (
	"context"
	"errors"
	"slices"
	"time"
)

// ErrLapsed means that the store has been out of reach for so long, or has forgotten so
// much, that this worker's leases no longer count.
var ErrLapsed = errors.New("the lease has lapsed")

// Lease is one of a site's tokens, with tasks to do under it. One goroutine uses it.
type Lease struct {
	// Key names the tokens, and Site is whose policy they follow.
	Key, Site string
	Job       string
	Spans     []Span
	// Void means that the tasks are to end without a request. Such a lease has no token.
	Void bool
	// Health is as of the grant, or the last Amend.
	Health Health
	// Used is when the token's last response ended, or zero. The holder waits out the
	// delay from then before each request, and sets it after each.
	Used time.Time

	scheduler   *Scheduler
	session     *session
	id          int64
	needs       string
	rested      Instant
	grantedUsed time.Time
	stored      string // the record as last seen
}

// Context ends before the lease lapses.
func (l *Lease) Context() context.Context { return l.session.ctx }

// Valid reports whether a request may start now. Unlike Context it is right at once after a freeze.
func (l *Lease) Valid() bool { return l.session.valid() }

// Amend changes the site's health for the whole fleet. change may run more than once.
func (l *Lease) Amend(ctx context.Context, change func(h *Health, now Instant)) error {
	var after Health
	err := l.scheduler.await(ctx, l.Key, l.stored, operation{apply: func(e *edit) {
		change(&e.Health, e.s.clock.latest(time.Now()))
		after = e.Health
		after.Outages = slices.Clone(after.Outages)
	}})
	if err == nil {
		l.Health = after
	}
	return err
}

// Release gives the token back, with all but the first done tasks. It does not wait.
// change, if not nil, is applied to the site's health in the same step.
func (l *Lease) Release(done int, change func(h *Health, now Instant)) {
	s, used := l.scheduler, l.Used
	s.post(func() {
		s.held.add(l, -1)
		s.leases--
		s.enlist(l.Key, l.stored, operation{apply: func(e *edit) {
			if change != nil {
				change(&e.Health, e.now)
			}
			e.settle(l, done, used)
		}})
	})
}

// Borrow waits for a token of another site, for a request that cannot be queued as a task.
// Two workers can wait for each other's tokens, so ctx must have a deadline.
func (s *Scheduler) Borrow(ctx context.Context, key, site string) (*Lease, error) {
	const retry = 50 * time.Millisecond
	for {
		var lease *Lease
		answered := make(chan error, 1)
		op := operation{done: func(err error) { answered <- err }, apply: func(e *edit) {
			lease = nil
			e.adopt(site)
			e.reap()
			if due, rested, free := e.nextToken(0); free && due <= e.now {
				lease, e.Wanted = e.lease(claim{}, rested), 0
			} else {
				e.Wanted = e.now.Add(10 * retry)
			}
		}}
		s.post(func() { s.enlist(key, "", op) })
		select {
		case err := <-answered:
			if err != nil || lease != nil {
				return lease, err
			}
		case <-ctx.Done():
			go func() {
				if <-answered == nil && lease != nil {
					lease.Release(0, nil)
				}
			}()
			return nil, ctx.Err()
		}
		select {
		case <-time.After(retry):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// adopt notes whose policy the record follows.
func (e *edit) adopt(site string) {
	if site != e.key && site != e.Site {
		e.Site = site
		e.loadPolicy()
	}
}
