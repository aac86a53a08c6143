package executor

import (
	"context"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/catalog"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// applyCrawlDelay makes a robots.txt's delay the site's. The longest of its origins' stands until one of their files is fresh.
func (t *taskRun) applyCrawlDelay(ctx context.Context, page *call, delay time.Duration, fresh bool) error {
	held := page.healthToken
	delay = min(delay, page.site.Settings.MaxPause)
	known := held.Health.CrawlDelay
	if delay > known || delay < known && fresh && !catalog.Shared(held.Key) {
		if err := held.Update(ctx, ratelimit.Update{Event: ratelimit.CrawlDelayRead, CrawlDelay: delay}); err != nil {
			return storageError(err)
		}
	}
	// The wait after Redis has lost data outlasts the old leases by a tenth of a lease, which covers only a shorter delay.
	if fresh && delay > t.x.Lease/10 {
		if err := t.x.Sites.SetCrawlDelay(ctx, held.Key, delay); err != nil && ctx.Err() == nil {
			t.x.warn("cannot store a site's Crawl-delay in NATS; only Redis has it", err)
		}
	}
	if held.Health.CrawlDelay > 0 && !held.sole && held.policy().Concurrency > 1 {
		return errStopped // the site has only one token now, and this may not be it
	}
	return nil
}

// restoreCrawlDelay brings back from NATS a Crawl-delay that Redis has lost, before any request could ignore it.
func (t *taskRun) restoreCrawlDelay(ctx context.Context, c *call) error {
	held, settings, restored := c.healthToken, c.site.Settings, &c.site.delayRestored
	if held.RecoveryEnd == 0 || held.Health.CrawlDelay > 0 || settings.Robots == fetcher.IgnoreRobots ||
		t.x.Scheduler.Now() > held.RecoveryEnd.Add(settings.MaxPause) {
		return nil
	}
	own := held == c.siteToken // a job's own tokens are rare, and so looked up each time
	if own && restored.Load() == int64(held.RecoveryEnd) {
		return nil
	}
	delay, err := t.x.Sites.CrawlDelay(ctx, held.Key)
	if err != nil {
		return storageError(err)
	}
	if delay > 0 {
		return t.applyCrawlDelay(ctx, c, delay, false)
	}
	if own {
		restored.Store(int64(held.RecoveryEnd))
	}
	return nil
}
