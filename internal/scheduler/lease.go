package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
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
	// Cancelled means that the tasks are to end without a request. Such a lease has no token.
	Cancelled bool
	// Health is as of the grant, or the last Update.
	Health ratelimit.Health
	// Backlog counts the site's unfinished tasks, of all jobs, as of the grant.
	Backlog int
	// RecoveryEnd, if not zero, is when the wait after the store's last loss of data ended.
	RecoveryEnd ratelimit.Instant
	// Used is when the token's last response ended, or zero. The holder waits out the
	// delay from then before each request, and sets it after each.
	Used time.Time

	scheduler   *Scheduler
	session     *session
	id          int64
	needs       string
	rested      ratelimit.Instant
	grantedUsed time.Time
	stored      string // the record as last seen
	// queued updates are in Health, and not yet in the store.
	queued   []ratelimit.Update
	returned bool
}

// Tasks counts the lease's tasks.
func (l *Lease) Tasks() int { return countTasks(l.Spans) }

// Context ends before the lease lapses.
func (l *Lease) Context() context.Context { return l.session.ctx }

// Valid reports whether a request may start now. Unlike Context it is right at once after a freeze.
func (l *Lease) Valid() bool { return l.session.valid() }

// Update changes the site's health for the whole fleet, and waits until that is stored.
func (l *Lease) Update(ctx context.Context, u ratelimit.Update) error {
	updates, after := append(l.queued, u), new(ratelimit.Health)
	l.queued = nil
	err := l.scheduler.await(ctx, l.Key, l.stored, operation{apply: func(e *edit) {
		e.update(updates)
		*after = e.Health.Clone()
	}})
	if err == nil {
		l.Health = *after
	}
	return err
}

// UpdateLater changes Health now, and the fleet's copy with the next write.
func (l *Lease) UpdateLater(u ratelimit.Update) {
	l.Health.Apply(u, l.scheduler.Now())
	l.queued = append(l.queued, u)
}

func (e *edit) update(updates []ratelimit.Update) {
	for _, u := range updates {
		u.Parcel = max(u.Parcel, e.LastSeq) // giving up covers the site's whole backlog
		e.Health.Apply(u, e.s.storeClock.latest(e.s.clock.Now()))
	}
}

// ReturnToken gives the token back, with all but the first keep tasks, which need no more
// requests. It does not wait. Call Release when those are finished.
func (l *Lease) ReturnToken(keep int) {
	op := operation{apply: l.giveBack(keep)}
	l.scheduler.post(func() { l.scheduler.enlist(l.Key, l.stored, op) })
}

// Release ends the lease, whose first done tasks are finished. It does not wait.
func (l *Lease) Release(done int) {
	s, giveBack := l.scheduler, l.giveBack(done)
	s.post(func() {
		s.held.add(l, -1)
		s.leases--
		s.enlist(l.Key, l.stored, operation{apply: func(e *edit) {
			giveBack(e)
			e.finishClaim(l)
		}})
	})
}

// giveBack captures what the holder has changed, for the scheduler's goroutine to write.
func (l *Lease) giveBack(keep int) func(*edit) {
	updates, used, returned := l.queued, l.Used, l.returned
	l.queued, l.returned = nil, true
	return func(e *edit) {
		e.update(updates)
		if !returned {
			e.restToken(l, used)
		}
		e.shorten(l, keep)
	}
}

// adopt notes whose policy the record follows.
func (e *edit) adopt(site string) {
	if site != e.key && site != e.Site {
		e.Site = site
		e.loadPolicy()
	}
}

// Update changes the health of a site whose token the caller does not hold. It does not wait.
func (s *Scheduler) Update(key, site string, u ratelimit.Update) {
	s.post(func() {
		s.enlist(key, "", operation{apply: func(e *edit) {
			e.adopt(site)
			e.update([]ratelimit.Update{u})
		}})
	})
}
