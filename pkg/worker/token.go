package worker

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// borrowPatience bounds the wait for another site's token. It varies, so that of two turns
// that wait for each other's, one gives way first.
const borrowPatience = 5 * time.Second

// token is a lease in use. Every request to a site goes between its wait and its end.
type token struct {
	w *Worker
	*ratelimit.Lease
	lessons []lesson
	// sole is set if the site was known to have a Crawl-delay, and so one token, when this one was granted.
	sole bool
}

func (w *Worker) newToken(lease *ratelimit.Lease) *token {
	return &token{w: w, Lease: lease, sole: lease.Health.CrawlDelay > 0}
}

// lesson is a change to a site's health.
type lesson = func(h *ratelimit.Health, now ratelimit.Instant)

// borrow takes a token of a site that the turn is not for.
func (w *Worker) borrow(ctx context.Context, site string) (*token, error) {
	key := w.rules.tokenKey(site)
	policy := w.rules.policy(key, site)
	inTime, cancel := context.WithTimeout(ctx, borrowPatience+rand.N(borrowPatience)+min(policy.Delay, time.Minute))
	defer cancel()
	var lease *ratelimit.Lease
	err := w.idle(inTime, func(ctx context.Context) (err error) {
		lease, err = w.scheduler.Borrow(ctx, key, site)
		return err
	})
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = handBack{pause: time.Second}
	}
	if err != nil {
		return nil, err
	}
	return w.newToken(lease), nil
}

// idle waits without a slot. A worker that begins to drain stops waiting.
func (w *Worker) idle(ctx context.Context, wait func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.draining, cancel)()
	err := w.capacity.idle(func() error { return wait(ctx) })
	if err != nil && w.draining.Err() != nil {
		return handBack{}
	}
	return err
}

func (w *Worker) nap(ctx context.Context, d time.Duration) error {
	return w.capacity.idle(func() error {
		select {
		case <-time.After(d):
			return nil
		case <-w.draining.Done():
			return handBack{}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}

func (t *token) policy() ratelimit.Policy { return t.w.rules.policy(t.Key, t.Site) }

// remaining is the time until the token may be used.
func (t *token) remaining() time.Duration {
	policy := t.policy()
	if policy.Paused {
		return time.Hour
	}
	var wait time.Duration
	if delay, _ := t.Health.Pace(policy); delay > 0 && !t.Used.IsZero() {
		wait = delay - time.Since(t.Used)
	}
	if pause := max(policy.NotBefore, t.Health.PausedUntil); pause != 0 {
		wait = max(wait, pause.Sub(t.w.scheduler.Now()))
	}
	return wait
}

// wait returns when a request may start. Rather than wait long it hands the task back,
// unless it must wait because that would undo requests already made.
func (t *token) wait(ctx context.Context, must bool) error {
	for paced := false; ; {
		wait := t.remaining()
		var err error
		switch delay, _ := t.Health.Pace(t.policy()); {
		case wait > ratelimit.ShortWait*5/4 && (!must || wait > max(delay, time.Minute)):
			return handBack{}
		case wait > 0:
			err = t.w.nap(ctx, min(wait, ratelimit.ShortWait))
		case !paced:
			paced, err = true, t.w.capacity.pace(ctx)
		case !t.Valid():
			return ratelimit.ErrLapsed
		default:
			return ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

// learn changes the site's health for the whole fleet, now.
func (t *token) learn(ctx context.Context, l lesson) error {
	earlier := t.lessons
	t.lessons = nil
	return t.Amend(ctx, func(h *ratelimit.Health, now ratelimit.Instant) {
		for _, l := range earlier {
			l(h, now)
		}
		l(h, now)
	})
}

// learnLater changes the site's health for this turn now, and for the fleet when it ends.
func (t *token) learnLater(l lesson) {
	l(&t.Health, t.w.scheduler.Now())
	t.lessons = append(t.lessons, l)
}

func (t *token) release(done int) {
	lessons := t.lessons
	t.Release(done, func(h *ratelimit.Health, now ratelimit.Instant) {
		for _, l := range lessons {
			l(h, now)
		}
	})
}
