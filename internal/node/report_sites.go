package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// pace is how a site has lately answered, over all workers.
type pace struct {
	broker.SiteActivity
	// awaited is the seconds of its longest request in progress.
	awaited float64
}

// response is the time that an answer takes, or zero if that is not known.
func (p pace) response() time.Duration {
	if p.Answers == 0 {
		return time.Duration(p.awaited * float64(time.Second))
	}
	return time.Duration(p.Seconds / float64(p.Answers) * float64(time.Second))
}

func pacesOf(activities []broker.Activity) map[string]pace {
	paces := map[string]pace{}
	for _, activity := range activities {
		for _, site := range activity.Sites {
			p := paces[site.Site]
			p.Answers, p.Seconds, p.Rate = p.Answers+site.Answers, p.Seconds+site.Seconds, p.Rate+site.Rate
			paces[site.Site] = p
		}
		for _, fetch := range activity.Fetching {
			p := paces[fetch.Site]
			p.awaited = max(p.awaited, fetch.Seconds)
			paces[fetch.Site] = p
		}
	}
	return paces
}

// reportSites describes the worst of some sites, and those that the query names.
func (n *Node) reportSites(ctx context.Context, query broker.Query, sites []scheduler.SiteSnapshot, paces map[string]pace) []broker.SiteReport {
	type candidate struct {
		broker.SiteReport
		snapshot *scheduler.SiteSnapshot
	}
	now := n.scheduler.Now()
	var all []candidate
	for i := range sites {
		site, p := &sites[i], paces[sites[i].Site]
		if query.Job != "" && site.Jobs[query.Job] == 0 {
			continue
		}
		pause := max(site.Health.PausedUntil.Sub(now), site.Policy.NotBefore.Sub(now), 0)
		turns := float64((site.Tasks + site.Concurrency - 1) / site.Concurrency)
		seconds := pause.Seconds() + max((site.Delay+p.response()).Seconds()*turns-p.awaited, 0)
		all = append(all, candidate{snapshot: site, SiteReport: broker.SiteReport{
			Site: site.Key, Tasks: site.Tasks, Jobs: site.Jobs, Troubled: site.Health.Troubled() || site.Policy.NotBefore > now,
			MinSeconds: seconds, Rate: p.Rate, ResponseSeconds: p.response().Seconds(),
		}})
	}
	slices.SortStableFunc(all, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.MinSeconds, a.MinSeconds), cmp.Compare(b.Tasks, a.Tasks))
	})
	// Those in trouble come first, but leave room for the ones that decide the time left.
	var troubled, others []candidate
	for _, c := range all {
		switch named := slices.Contains(query.Sites, c.snapshot.Site); {
		case c.Troubled && (named || len(troubled) < query.Limit):
			troubled = append(troubled, c)
		case !c.Troubled && (named || len(others) < query.Limit):
			others = append(others, c)
		}
	}
	all = append(troubled, others...)
	reports, lookups := make([]broker.SiteReport, len(all)), clock.NewGroup(n.Clock)
	for i, c := range all {
		lookups.Go(func() {
			reports[i] = c.SiteReport
			reports[i].Waiting = n.explain(c.snapshot, query.Job, n.executor.AwaitedServer(ctx, c.Site), paces[c.snapshot.Site].response(), now)
		})
	}
	lookups.Wait()
	return reports
}

// explain says why a site goes no faster, for one job if that is set. server is the address at which it waits for a place, if any.
func (n *Node) explain(site *scheduler.SiteSnapshot, only, server string, response time.Duration, now ratelimit.Instant) string {
	running := false
	for job := range site.Jobs {
		if only == "" || job == only {
			running = running || max(n.catalog.JobState(job), n.catalog.SiteState(job, site.Site)) != scheduler.Paused
		}
	}
	h := &site.Health
	switch pause := max(h.PausedUntil, site.Policy.NotBefore); {
	case site.Policy.Paused:
		return "the site is paused"
	case !running && len(site.Policy.Held) > 0:
		return "its job is paused on this site"
	case !running:
		return "its job is paused"
	case server != "":
		return "its server, " + server + ", has as many requests as server_concurrency allows"
	case len(h.Outages) > 0:
		o := h.Outages[0]
		return fmt.Sprintf("unreachable for %s (%s: %s)", short(now.Sub(o.Since)), o.Kind, o.Message)
	case pause > now && h.RefusedSince != 0:
		return "it asked for a pause, which ends in " + short(pause.Sub(now))
	case pause > now:
		return "held back for " + short(pause.Sub(now))
	case !site.Queued && site.Tokens == 0:
		return "its tasks are not yet due"
	case response > max(site.Delay, time.Second/2):
		return fmt.Sprintf("it takes %s to answer, at concurrency %d", short(response), site.Concurrency)
	case h.Slowdown > 0:
		return "slowed by errors to a delay of " + short(site.Delay)
	case h.CrawlDelay > site.Policy.Delay:
		return "Crawl-delay of " + short(h.CrawlDelay)
	case site.Tokens == 0 && site.Delay <= scheduler.ShortWait:
		return "due, and waiting for a worker"
	}
	return fmt.Sprintf("delay %s, concurrency %d", short(site.Delay), site.Concurrency)
}

func short(d time.Duration) string {
	if d < 2*time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
