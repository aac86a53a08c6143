package node

import (
	"fmt"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

const reportedSites = 20

// Stats is a worker's state at one moment.
type Stats struct {
	// Fetches are in progress, of at most Slots. Tokens also counts those held through a delay.
	Fetches, Slots, Tokens int
	Results                int64
	NATS, Redis            bool
	Leader, Draining       bool
	// Fenced is why the worker refuses work although both servers answer, or "".
	Fenced string
}

// Stats can be called at any time.
func (n *Node) Stats() Stats {
	load := n.executor.Load()
	return Stats{
		Fetches: load.Fetches, Slots: load.Slots, Tokens: load.Leases, Results: load.Results,
		NATS: n.Storage.Link.Connected(), Redis: n.scheduler.Identity() != "",
		Leader: n.terms.Load() > 0, Draining: n.executor.Draining(), Fenced: n.fence.Why(),
	}
}

// Report asks Redis for the schedule. It is what `seeder status` shows.
func (n *Node) Report() *broker.Report {
	n.peers.Note(n.describe())
	report := &broker.Report{Workers: n.peers.Live()}
	for _, info := range report.Workers {
		report.Notices = append(report.Notices, info.Notices...)
	}
	slices.Sort(report.Notices)
	report.Notices = slices.Compact(report.Notices)
	ctx, cancel := clock.WithTimeout(n.life, n.Clock, 700*time.Millisecond)
	defer cancel()
	snapshot, err := n.scheduler.Snapshot(ctx, reportedSites)
	if err != nil {
		report.Notices = append(report.Notices, "Redis does not answer, so nothing is fetched")
		return report
	}
	report.Surveyed = true
	now := n.scheduler.Now()
	if snapshot.RecoveryEnd > now {
		report.Notices = append(report.Notices, "Redis has restarted or lost data; fetching goes on in "+short(snapshot.RecoveryEnd.Sub(now)))
	}
	for _, lane := range snapshot.Lanes {
		served := slices.ContainsFunc(report.Workers, func(info broker.WorkerInfo) bool { return slices.Contains(info.Downloaders, lane.Downloader) })
		if !served && lane.Tasks > 0 && !n.Executor.Alone {
			report.Notices = append(report.Notices,
				fmt.Sprintf("%d tasks of job %s need the %s downloader, which no worker has", lane.Tasks, lane.Job, lane.Downloader))
		}
		if n.catalog.JobState(lane.Job) == scheduler.Paused {
			lane.DueSites = 0
		}
		report.Lanes = append(report.Lanes, broker.LaneReport{Job: lane.Job, Downloader: lane.Downloader, Tasks: lane.Tasks, DueSites: lane.DueSites})
	}
	servers, lookups := make([]string, len(snapshot.Sites)), clock.NewGroup(n.Clock)
	for i := range servers {
		lookups.Go(func() { servers[i] = n.executor.AwaitedServer(ctx, snapshot.Sites[i].Key) })
	}
	lookups.Wait()
	for i, site := range snapshot.Sites {
		pause := max(site.Health.PausedUntil.Sub(now), site.Policy.NotBefore.Sub(now), 0)
		least := pause.Seconds() + site.Delay.Seconds()*float64(site.Tasks/site.Concurrency)
		report.Sites = append(report.Sites, broker.SiteReport{
			Site: site.Key, Tasks: site.Tasks, Jobs: site.Jobs, Waiting: n.explain(&site, servers[i], now), MinSeconds: least,
		})
	}
	return report
}

// explain says why a site goes no faster. server is the address at which it waits for a place, if any.
func (n *Node) explain(site *scheduler.SiteSnapshot, server string, now ratelimit.Instant) string {
	running := false
	for job := range site.Jobs {
		running = running || n.catalog.JobState(job) != scheduler.Paused
	}
	h := &site.Health
	switch pause := max(h.PausedUntil, site.Policy.NotBefore); {
	case site.Policy.Paused:
		return "the site is paused"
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
