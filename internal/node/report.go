package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
)

const (
	reportedSites      = 20
	maxReportedFetches = 200
)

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
func (n *Node) Report(query broker.Query) *broker.Report {
	query.Limit = cmp.Or(query.Limit, reportedSites)
	n.peers.Note(n.describe())
	report := &broker.Report{Workers: n.peers.Live()}
	for _, info := range report.Workers {
		report.Notices = append(report.Notices, info.Notices...)
	}
	slices.Sort(report.Notices)
	report.Notices = slices.Compact(report.Notices)
	ctx, cancel := clock.WithTimeout(n.life, n.Clock, 700*time.Millisecond)
	defer cancel()
	activities := n.activities(ctx, query, len(report.Workers))
	for _, activity := range activities {
		if i := slices.IndexFunc(report.Workers, func(w broker.WorkerInfo) bool { return w.ID == activity.Worker }); i >= 0 {
			report.Workers[i].Fetching = activity.Fetching[:min(len(activity.Fetching), max(maxReportedFetches/len(report.Workers), 1))]
		}
	}
	survey := scheduler.Survey{Job: query.Job, Sites: query.Limit}
	for _, site := range append(slices.Collect(maps.Keys(pacesOf(activities))), query.Sites...) {
		survey.Keys = append(survey.Keys, n.catalog.TokenKey(site))
	}
	snapshot, err := n.scheduler.Snapshot(ctx, survey)
	if err != nil {
		notice := "Redis does not answer, so nothing is fetched"
		if n.scheduler.Identity() != "" {
			notice = "the schedule could not be read in time: Redis is slow, or the worker that was asked is very busy"
		}
		report.Notices = append(report.Notices, notice)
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
		described := broker.LaneReport{
			Job: lane.Job, Downloader: lane.Downloader, Tasks: lane.Tasks, Sites: lane.Sites, DueSites: lane.DueSites,
			DueIn: (max(lane.LastDue, now).Sub(now)).Seconds(),
		}
		for _, activity := range activities {
			described.SilentFor = max(described.SilentFor, activity.SilentFor[lane.Job])
		}
		report.Lanes = append(report.Lanes, described)
	}
	if len(snapshot.Sites) > 0 {
		named := broker.Query{Job: query.Job}
		for _, site := range snapshot.Sites {
			named.Sites = append(named.Sites, site.Site)
		}
		report.Sites = n.reportSites(ctx, query, snapshot.Sites, pacesOf(n.activities(ctx, named, len(activities))))
	}
	return report
}

func (n *Node) activity(query broker.Query) broker.Activity {
	activity := n.executor.Activity(query)
	activity.Worker = n.Self.ID
	return activity
}

// activities waits briefly for so many workers, this one among them.
func (n *Node) activities(ctx context.Context, query broker.Query, workers int) []broker.Activity {
	if workers <= 1 {
		return []broker.Activity{n.activity(query)}
	}
	ctx, cancel := clock.WithTimeout(ctx, n.Clock, 150*time.Millisecond)
	defer cancel()
	return n.Storage.Fleet.Activities(ctx, query, workers)
}
