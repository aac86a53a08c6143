package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

const reportedSites = 20

// Report is a worker's view of the whole fleet's schedule.
type Report = broker.Report

// Report asks Redis for the schedule. It is what `seeder status` shows.
func (w *Worker) Report() *Report {
	w.peers.note(w.describe())
	report := &Report{Workers: w.peers.live()}
	ctx, cancel := context.WithTimeout(w.life, 700*time.Millisecond)
	defer cancel()
	survey, err := w.scheduler.Survey(ctx, reportedSites)
	if err != nil {
		report.Notices = []string{"Redis does not answer, so nothing is fetched"}
		return report
	}
	report.Surveyed = true
	now := w.scheduler.Now()
	if survey.Hold > now {
		report.Notices = append(report.Notices, "Redis has restarted or lost data; fetching goes on in "+short(survey.Hold.Sub(now)))
	}
	for _, lane := range survey.Lanes {
		served := slices.ContainsFunc(report.Workers, func(info broker.WorkerInfo) bool { return slices.Contains(info.Downloaders, lane.Downloader) })
		if !served && lane.Tasks > 0 && !w.config.Alone {
			report.Notices = append(report.Notices,
				fmt.Sprintf("%d tasks of job %s need the %s downloader, which no worker has", lane.Tasks, lane.Job, lane.Downloader))
		}
		if w.rules.jobState(lane.Job) == ratelimit.Held {
			lane.DueSites = 0
		}
		report.Lanes = append(report.Lanes, broker.LaneReport{Job: lane.Job, Downloader: lane.Downloader, Tasks: lane.Tasks, DueSites: lane.DueSites})
	}
	for _, site := range survey.Sites {
		pause := max(site.Health.PausedUntil.Sub(now), site.Policy.NotBefore.Sub(now), 0)
		least := pause.Seconds() + site.Delay.Seconds()*float64(site.Tasks/site.Concurrency)
		report.Sites = append(report.Sites, broker.SiteReport{
			Site: site.Key, Tasks: site.Tasks, Jobs: site.Jobs, Waiting: w.explain(&site, now), MinSeconds: least,
		})
	}
	return report
}

// explain says why a site goes no faster.
func (w *Worker) explain(site *ratelimit.SiteSurvey, now ratelimit.Instant) string {
	running := false
	for job := range site.Jobs {
		running = running || w.rules.jobState(job) != ratelimit.Held
	}
	h := &site.Health
	switch pause := max(h.PausedUntil, site.Policy.NotBefore); {
	case site.Policy.Paused:
		return "the site is paused"
	case !running:
		return "its job is paused"
	case len(h.Outages) > 0:
		o := h.Outages[0]
		return fmt.Sprintf("unreachable for %s (%s: %s)", short(now.Sub(o.Since)), o.Kind, o.Message)
	case pause > now && h.Throttles > 0:
		return "it asked for a pause, which ends in " + short(pause.Sub(now))
	case pause > now:
		return "held back for " + short(pause.Sub(now))
	case !site.Queued && site.Tokens == 0:
		return "its tasks are not yet due"
	case h.Slowdown > 0:
		return "slowed by errors to a delay of " + short(site.Delay)
	case h.CrawlDelay > site.Policy.Delay:
		return "Crawl-delay of " + short(h.CrawlDelay)
	case site.Tokens == 0 && site.Delay <= ratelimit.ShortWait:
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
