package executor

import (
	"context"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

const (
	// borrowTimeout bounds the wait for another site's token. Chance adds up to as much again, so
	// that of two leases that wait for each other's token, one gives way first.
	borrowTimeout = 5 * time.Second
	// pausedRecheck is how soon to look again at a site that is paused where its own schedule cannot say so.
	pausedRecheck = 5 * time.Second
)

// token is a lease in use. Every request to a site goes between its wait and its Used.
type token struct {
	x *Executor
	*scheduler.Lease
	// sole is set if the site was known to have a Crawl-delay, and so one token, when this one was granted.
	sole bool
}

func (x *Executor) newToken(lease *scheduler.Lease) *token {
	return &token{x: x, Lease: lease, sole: lease.Health.CrawlDelay > 0}
}

func (t *token) policy() ratelimit.Policy { return t.x.Catalog.Policy(t.Key, t.Site).Policy }

// remaining is the time until the token may be used.
func (t *token) remaining() time.Duration {
	policy := t.policy()
	if policy.Paused {
		return time.Hour
	}
	var wait time.Duration
	if delay, _ := t.Health.Pace(policy); delay > 0 && !t.Used.IsZero() {
		wait = delay - t.x.Clock.Now().Sub(t.Used)
	}
	if opens := t.Health.OpensAt(policy, t.RecoveryEnd); opens != 0 {
		wait = max(wait, opens.Sub(t.x.Scheduler.Now()))
	}
	return wait
}

// update changes the site's health for the whole fleet: now, or else when the token goes back.
func (t *token) update(ctx context.Context, u ratelimit.Update) {
	if t.Update(ctx, u) != nil {
		t.UpdateLater(u)
	}
}

// held returns the token of a key if the lease has one in hand.
func (l *leaseRun) held(key string) *token {
	if l.returned {
		return nil
	}
	if key == l.token.Key {
		return l.token
	}
	if i := slices.IndexFunc(l.borrowed, func(t *token) bool { return t.Key == key }); i >= 0 {
		return l.borrowed[i]
	}
	return nil
}

// tryBorrow takes a token that the lease is not for. If there is none it returns nil, and when one is due, if that is known.
func (l *leaseRun) tryBorrow(ctx context.Context, key, site string) (*token, ratelimit.Instant, error) {
	lease, due, err := l.x.Scheduler.Borrow(ctx, key, site)
	if lease == nil {
		return nil, due, storageError(err)
	}
	borrowed := l.x.newToken(lease)
	l.borrowed = append(l.borrowed, borrowed)
	return borrowed, 0, nil
}

// borrow waits for a token that the lease is not for. It ends the lease rather than wait long.
// needless, if not nil, is asked between tries, and its error ends the wait.
func (l *leaseRun) borrow(ctx context.Context, key, site string, needless func() error) (*token, error) {
	timeout := ratelimit.Jittered(2*borrowTimeout, l.x.Clock.Random()) + min(l.x.Catalog.Policy(key, site).Delay, time.Minute)
	deadline := l.x.Scheduler.Now().Add(timeout)
	for {
		borrowed, due, err := l.tryBorrow(ctx, key, site)
		now := l.x.Scheduler.Now()
		switch {
		case borrowed != nil || err != nil:
			return borrowed, err
		case due > deadline:
			return nil, stopUntil(now.Add(pausedRecheck))
		case now > deadline:
			return nil, stopUntil(now.Add(time.Second))
		case !l.jobRuns():
			return nil, errStopped
		}
		if err := l.nap(ctx, scheduler.BorrowRetry); err != nil {
			return nil, err
		}
		if needless != nil {
			if err := needless(); err != nil {
				return nil, err
			}
		}
	}
}

// releaseBorrowed gives back all but the first keep of the borrowed tokens.
func (l *leaseRun) releaseBorrowed(keep int) {
	keep = min(keep, len(l.borrowed))
	for _, t := range l.borrowed[keep:] {
		t.Release(0)
	}
	l.borrowed = l.borrowed[:keep]
}

// nap waits without a slot. A worker that begins to drain stops waiting.
func (l *leaseRun) nap(ctx context.Context, d time.Duration) error {
	l.x.capacity.sleep()
	defer l.x.capacity.wake()
	draining, err := l.x.Clock.Wait(ctx, l.x.draining.Done(), d)
	if draining {
		return errStopped
	}
	return err
}

// awaitTokens returns when a request may start. Rather than wait long it ends the lease,
// unless it must wait because that would undo requests already made.
func (l *leaseRun) awaitTokens(ctx context.Context, c *call) error {
	for paced := false; ; {
		wait := c.siteToken.remaining()
		if c.healthToken != c.siteToken {
			wait = max(wait, c.healthToken.remaining())
		}
		var err error
		switch {
		case wait > scheduler.ShortWait*5/4 && (!c.must || wait > max(c.delay(), time.Minute)):
			return errStopped
		case wait > 0:
			err = l.nap(ctx, min(wait, scheduler.ShortWait))
			if err == nil && !c.must && !l.jobRuns() {
				return errStopped
			}
		case !paced && l.x.capacity.requests != nil:
			paced, err = true, l.x.capacity.pace(ctx)
		case !c.siteToken.Valid() || !c.healthToken.Valid():
			return errStopped
		default:
			return ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}
