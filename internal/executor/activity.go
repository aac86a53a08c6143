package executor

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/text"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	// Answers are counted in periods of activityPeriod, each on at most activeSites sites.
	activityPeriod = 30 * time.Second
	activeSites    = 10_000
	shownFetches   = 20
)

// activity is what a worker is fetching, and how its sites have lately answered.
type activity struct {
	mu       sync.Mutex
	fetching map[*fetching]struct{}
	// current has the answers since began, and previous those of the period before.
	current, previous map[jobSite]answers
	began             time.Time
}

type fetching struct {
	job   string
	url   task.URL
	began time.Time
	// patience is how long from then a host that has never answered is given in all, and zero for any other.
	patience time.Duration
}

type jobSite struct{ job, site string }

type answers struct {
	count       int
	took        time.Duration
	first, last time.Time
}

func (a answers) and(later answers) answers {
	return answers{a.count + later.count, a.took + later.took, cmp.Or(a.first, later.first), cmp.Or(later.last, a.last)}
}

func (a *activity) begin(job string, url task.URL, now time.Time, patience time.Duration) *fetching {
	f := &fetching{job, url, now, patience}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.fetching == nil {
		a.fetching = map[*fetching]struct{}{}
	}
	a.fetching[f] = struct{}{}
	return f
}

func (a *activity) end(f *fetching, now time.Time, answered bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.fetching, f)
	if !answered {
		return
	}
	if a.current == nil || now.Sub(a.began) > activityPeriod || len(a.current) >= activeSites {
		a.previous, a.current, a.began = a.current, map[jobSite]answers{}, now
	}
	key := jobSite{f.job, f.url.Site()}
	a.current[key] = a.current[key].and(answers{1, now.Sub(f.began), f.began, now})
}

// Activity returns the longest requests in progress, and the answers of the sites that a query names and of its slowest.
func (x *Executor) Activity(query broker.Query) (report broker.Activity) {
	a, now := &x.activity, x.Clock.Now()
	wanted := func(job string) bool { return query.Job == "" || query.Job == job }
	bySite := map[string]answers{}
	var fetches []*fetching
	a.mu.Lock()
	for f := range a.fetching {
		if wanted(f.job) {
			fetches = append(fetches, f)
		}
	}
	for _, period := range []map[jobSite]answers{a.previous, a.current} {
		for key, one := range period {
			if wanted(key.job) && now.Sub(one.last) < 2*activityPeriod {
				bySite[key.site] = bySite[key.site].and(one)
			}
		}
	}
	a.mu.Unlock()

	slices.SortFunc(fetches, func(a, b *fetching) int { return a.began.Compare(b.began) })
	report.SilentFor = silentFor(fetches, now)
	for _, f := range fetches[:min(len(fetches), shownFetches)] {
		report.Fetching = append(report.Fetching, broker.Fetch{
			Job: f.job, Site: f.url.Site(), URL: text.Clip(x.Catalog.Scrub(f.url.String()), 500), Seconds: now.Sub(f.began).Seconds(),
		})
	}
	var all []broker.SiteActivity
	for site, one := range bySite {
		all = append(all, broker.SiteActivity{
			Site: site, Answers: one.count, Seconds: one.took.Seconds(), Rate: float64(one.count) / max(now.Sub(one.first), time.Second).Seconds(),
		})
	}
	slices.SortFunc(all, func(a, b broker.SiteActivity) int { return cmp.Compare(b.Seconds, a.Seconds) })
	named := make(map[string]bool, len(query.Sites))
	for _, site := range query.Sites {
		named[site] = true
	}
	for i, site := range all {
		if i < query.Limit || named[site.Site] {
			report.Sites = append(report.Sites, site)
		}
	}
	return report
}

// fewSilent hosts may be only slow. Where there are more, some will never answer.
const fewSilent = 2

// silentFor returns, by job, the seconds until the last of its silent hosts is given up.
func silentFor(fetches []*fetching, now time.Time) map[string]float64 {
	seconds, hosts := map[string]float64{}, map[string]int{}
	for _, f := range fetches {
		if age := now.Sub(f.began); age > stallTime && f.patience > age {
			seconds[f.job] = max(seconds[f.job], (f.patience - age).Seconds())
			hosts[f.job]++
		}
	}
	maps.DeleteFunc(seconds, func(job string, _ float64) bool { return hosts[job] <= fewSilent })
	return seconds
}

// patience is how long a call's host may stay silent before its task ends, or zero if the host has served pages.
func (c *call) patience() time.Duration {
	if c.site.served.Load() {
		return 0
	}
	return lifecycle.SilentHostPatience(c.site.Settings, !c.fallingBack && len(c.healthToken.Health.Outages) == 0)
}

func (t *taskRun) logRequest(ctx context.Context, c *call, response *task.FetchResult, err error) {
	if c.began.IsZero() || c.turnedAway || !t.x.Log.Enabled(ctx, slog.LevelDebug) {
		return
	}
	attrs := []slog.Attr{
		slog.String("job", t.job.Name), slog.String("method", c.Task.Verb()), slog.String("url", t.x.Catalog.Scrub(c.URL.String())),
		slog.Duration("took", t.x.Clock.Now().Sub(c.began).Round(time.Microsecond)),
	}
	if response != nil && response.Status != 0 {
		attrs = append(attrs, slog.Int("status", response.Status))
	}
	if err != nil {
		attrs = append(attrs, slog.String("error", t.x.Catalog.Scrub(err.Error())))
	}
	t.x.Log.LogAttrs(ctx, slog.LevelDebug, "request", attrs...)
}
