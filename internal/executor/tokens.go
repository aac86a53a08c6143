package executor

import (
	"context"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// pausedRecheck is how soon to look again at a site that is paused where its own schedule cannot say so.
const pausedRecheck = 5 * time.Second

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
func (l *leaseRun) borrow(ctx context.Context, c *call, key string) (borrowed *token, _ error) {
	l.releaseServer()
	wait := tokenWait{key: key, places: borrowPlaces, retry: scheduler.BorrowRetry, longer: min(l.x.Catalog.Policy(key, c.site.Name).Delay, time.Minute)}
	tries := 0
	err := l.queueFor(ctx, c, wait, func() (got bool, due ratelimit.Instant, err error) {
		tries++
		if tries > 1 && c.needless != nil {
			if err := c.needless(); err != nil {
				return false, 0, err
			}
		}
		borrowed, due, err = l.tryBorrow(ctx, key, c.site.Name)
		return borrowed != nil, due, err
	})
	return borrowed, err
}

// releaseBorrowed gives back all but the first keep of the borrowed tokens.
func (l *leaseRun) releaseBorrowed(keep int) {
	keep = min(keep, len(l.borrowed))
	for _, t := range l.borrowed[keep:] {
		t.Release(0)
	}
	l.borrowed = l.borrowed[:keep]
}

// nap lets other leases work meanwhile. A worker that begins to drain stops waiting.
func (l *leaseRun) nap(ctx context.Context, c *call, d time.Duration) error {
	if d > serverKept {
		l.releaseServer()
	}
	defer l.seat.sleep(c.waits())()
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
		var err error
		switch wait := c.remaining(); {
		case wait > scheduler.ShortWait*5/4 && (!c.waits() || wait > max(c.delay(), time.Minute)):
			return errStopped
		case wait > 0:
			err = l.nap(ctx, c, min(wait, scheduler.ShortWait))
			if err == nil && !c.must && !l.jobRuns() {
				return errStopped
			}
		case !paced && l.x.capacity.requests != nil:
			paced, err = true, l.x.capacity.pace(ctx)
		case !l.seat.takeSlot(ctx), !c.siteToken.Valid() || !c.healthToken.Valid():
			return errStopped
		default:
			return ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}
