package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/cookies"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// subRequestGate is the fetcher.SubRequestGate of one render. The page's goroutines call it, so it touches no token.
type subRequestGate struct {
	x    *Executor
	job  string
	home string
	// storing outlives the render.
	storing context.Context
	// mayRetry is set if the task can come back when a site of its own domain is paused.
	mayRetry bool

	mu sync.Mutex
	// pauses are those that this page has met, by health key, as the catalog hears of them a moment later.
	pauses map[string]ratelimit.Instant
	// retryAt is when the pause that ended the render is over.
	retryAt ratelimit.Instant
}

// A sub-request waits out a pause that is no longer than this.
const longestSubRequestWait = 3 * time.Second

func (t *taskRun) newSubRequestGate(c *call) *subRequestGate {
	return &subRequestGate{
		x: t.x, job: t.job.Name, home: c.URL.Site(), storing: t.storing, pauses: map[string]ratelimit.Instant{},
		mayRetry: c.Task.Repeatable() && t.Task.State.Failures+1 < t.policy.Site.Retry.Attempts,
	}
}

func (g *subRequestGate) Admit(ctx context.Context, r *fetcher.Request) error {
	site, known := r.URL.Site(), g.x.Catalog
	for {
		key, now := known.HealthKey(g.job, r.Task, r.URL), g.x.Scheduler.Now()
		policy := known.Policy(known.TokenKey(site), site)
		if policy.Paused || known.SitePaused(site) {
			return g.refuse(site, now.Add(pausedRecheck), "is paused")
		}
		g.mu.Lock()
		until := max(policy.NotBefore, known.Policy(key, site).NotBefore, g.pauses[key])
		g.mu.Unlock()
		switch wait := until.Sub(now); {
		case until <= now:
			return nil
		case wait > longestSubRequestWait:
			return g.refuse(site, until, "has asked for a pause")
		default:
			if err := clock.Sleep(ctx, g.x.Clock, wait); err != nil {
				return err
			}
		}
	}
}

func (g *subRequestGate) Observe(_ context.Context, r *fetcher.Request, response *task.FetchResult) error {
	site, now := r.URL.Site(), g.x.Scheduler.Latest()
	settings, _ := g.x.Catalog.Settings(site)
	until := lifecycle.PauseAfterSubRequest(settings, response, now)
	if until == 0 {
		return nil
	}
	key := g.x.Catalog.HealthKey(g.job, r.Task, r.URL)
	g.mu.Lock()
	g.pauses[key] = max(g.pauses[key], until)
	g.mu.Unlock()
	if err := g.x.Sites.Throttle(g.storing, key, until.Time(), max(until.Sub(now), time.Millisecond)); err != nil && g.storing.Err() == nil {
		g.x.warn("cannot store a site's pause in NATS", err)
	}
	return g.refuse(site, until, fmt.Sprint("answered ", response.Status))
}

// refuse fails a sub-request. A page would not be whole without its own domain, so then the render ends too.
func (g *subRequestGate) refuse(site string, until ratelimit.Instant, why string) error {
	if !g.mayRetry || cookies.Domain(site) != cookies.Domain(g.home) {
		return fmt.Errorf("%s %s", site, why)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.retryAt = max(g.retryAt, until)
	return fmt.Errorf("%w: %s %s", fetcher.ErrRenderLater, site, why)
}

// finish gives the page's own site its pause, and turns a render that must wait into a retry.
func (g *subRequestGate) finish(ctx context.Context, held *token, err error) error {
	g.mu.Lock()
	until, retryAt := g.pauses[held.Key], g.retryAt
	g.mu.Unlock()
	if until != 0 {
		held.update(ctx, ratelimit.Update{PauseUntil: until})
	}
	if !errors.Is(err, fetcher.ErrRenderLater) {
		return err
	}
	return observed(lifecycle.Observation{Event: lifecycle.Errored, Cause: task.Errorf(task.KindThrottled, "%v", err), Until: retryAt.Time()})
}
