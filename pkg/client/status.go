package client

import (
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Status is a fleet at one moment.
type Status struct {
	Jobs []*JobStatus `json:"jobs"`
	// Sites has those in trouble, and then those that will take longest. SitesKnown is false if no worker could look.
	Sites       []SiteStatus `json:"sites"`
	SitesKnown  bool         `json:"sites_known"`
	PausedSites []string     `json:"paused_sites"`
	Workers     []Worker     `json:"workers"`
	// Notices say what holds the whole fleet, or a job, back.
	Notices []string `json:"notices"`
}

// SiteStatus says how long a site's backlog is, and why it goes no faster.
type SiteStatus = broker.SiteReport

// Worker describes a live worker.
type Worker = broker.WorkerInfo

// Phase is where a job stands.
type Phase string

// The values of Phase.
const (
	Running    Phase = "running"
	Seeding    Phase = "seeding"
	Open       Phase = "open" // waiting for more tasks
	Paused     Phase = "paused"
	Cancelling Phase = "cancelling"
	Cancelled  Phase = "cancelled"
	Incomplete Phase = "incomplete" // a seeder was interrupted
	Removing   Phase = "removing"
	Done       Phase = "done"
)

// JobStatus is one job's progress.
type JobStatus struct {
	Name  string `json:"name"`
	Phase Phase  `json:"phase"`
	// Open jobs are not done until they are closed.
	Open bool `json:"open"`
	// Done counts results, Expired ones too. Left may lag the workers by a second or two.
	Total   int64 `json:"total"`
	Done    int64 `json:"done"`
	Left    int64 `json:"left"`
	Expired int64 `json:"expired"`
	// Outcomes and Failures count the results that are stored.
	Outcomes map[task.Outcome]int64 `json:"outcomes"`
	Failures []Failures             `json:"failures"`
	// EverUnsuccessful also counts those that have expired or been retried, and so never falls.
	EverUnsuccessful int64 `json:"ever_unsuccessful"`
	// The job is paused, or cancelled, on these sites alone.
	PausedSites    []string `json:"paused_sites,omitempty"`
	CancelledSites []string `json:"cancelled_sites,omitempty"`
	// Rate is results a second, over the last ten. SecondsLeft is nil if there is no telling.
	Rate        float64  `json:"rate"`
	SecondsLeft *float64 `json:"seconds_left"`

	// Omissions are what the job's crawls have left out so far.
	Omissions

	// uncounted is set if the job has tasks that no seeder added.
	uncounted bool
	// packed counts the tasks that wait in segments.
	packed int64
}

// Failures counts the results with one kind of error, and shows the first few.
type Failures struct {
	Outcome task.Outcome `json:"outcome"`
	Kind    task.Kind    `json:"kind"`
	Count   int64        `json:"count"`
	Samples []Sample     `json:"samples"`
}

// Sample is one unsuccessful result. Both fields are text from users or the web.
type Sample struct {
	URL     string `json:"url"`
	Message string `json:"message"`
}

// Unsuccessful counts the stored results that are neither ok nor not_modified.
func (j *JobStatus) Unsuccessful() (count int64) {
	for _, f := range j.Failures {
		count += f.Count
	}
	return count
}

// Workers lists the live workers.
func (c *Client) Workers(ctx context.Context) ([]Worker, error) {
	report, err := c.broker.Fleet.Report(ctx, broker.Query{Limit: 1})
	return report.Workers, err
}

// Status describes one job, or all if job is "".
func (c *Client) Status(ctx context.Context, job string) (*Status, error) {
	status := &Status{Sites: []SiteStatus{}, PausedSites: []string{}, Workers: []Worker{}, Notices: []string{}}
	var report *broker.Report
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		report, err = c.broker.Fleet.Report(groupCtx, broker.Query{Job: job})
		return err
	})
	group.Go(func() error {
		paused, err := c.broker.Sites.Paused(groupCtx)
		status.PausedSites = append(status.PausedSites, paused...)
		return err
	})
	group.Go(func() (err error) {
		status.Jobs, err = c.jobStatuses(groupCtx, job)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	status.absorb(report, job)
	if c.alone && len(status.Workers) == 0 {
		status.markInterrupted()
	}
	return status, c.countDone(ctx, job, status.Sites)
}

// SiteList is some of the sites that have tasks.
type SiteList struct {
	// Sites has those in trouble first, and then those that will take longest.
	Sites []SiteStatus `json:"sites"`
	// Known is false if no worker could look at the schedule. More is set if Sites could be longer.
	Known bool `json:"known"`
	More  bool `json:"more"`
}

// MaxSites is how far down the list of a job's worst sites ActiveSites goes.
const MaxSites = broker.MaxReportedSites

// ActiveSites returns a page of the worst sites of one job, or of all if job is "". search narrows them to the names
// that contain it, and finds any site by its whole name.
func (c *Client) ActiveSites(ctx context.Context, job, search string, offset, limit int) (*SiteList, error) {
	query := broker.Query{Job: job, Limit: min(offset+limit+1, MaxSites)}
	if search != "" {
		query.Limit, query.Sites = MaxSites, []string{search}
	}
	report, err := c.broker.Fleet.Report(ctx, query)
	if err != nil {
		return nil, err
	}
	sites := slices.DeleteFunc(report.Sites, func(site SiteStatus) bool { return !strings.Contains(site.Site, search) })
	list := &SiteList{Sites: append([]SiteStatus{}, sites[min(offset, len(sites)):min(offset+limit, len(sites))]...), Known: report.Surveyed, More: len(sites) > offset+limit}
	return list, c.countDone(ctx, job, list.Sites)
}

func (c *Client) countDone(ctx context.Context, job string, sites []SiteStatus) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := 0; i < len(sites) && job != ""; i++ {
		group.Go(func() error {
			done, err := c.broker.Results.CountSite(ctx, job, sites[i].Site)
			sites[i].Done = &done
			return err
		})
	}
	return group.Wait()
}

func (s *Status) absorb(report *broker.Report, only string) {
	s.Workers, s.Notices, s.SitesKnown = append(s.Workers, report.Workers...), append(s.Notices, report.Notices...), report.Surveyed
	unfinished := map[string]bool{}
	for _, job := range s.Jobs {
		unfinished[job.Name] = job.Left > 0
	}
	for _, site := range report.Sites {
		// The schedule keeps a removed job's tasks until their site's next turn.
		if maps.DeleteFunc(site.Jobs, func(job string, _ int) bool { return only == "" && !unfinished[job] }); only == "" && len(site.Jobs) > 0 || site.Jobs[only] > 0 {
			s.Sites = append(s.Sites, site)
		}
	}
	lanes := map[string][]broker.LaneReport{}
	for _, lane := range report.Lanes {
		lanes[lane.Job] = append(lanes[lane.Job], lane)
	}
	for _, job := range s.Jobs {
		if job.Left > 0 {
			job.estimate(lanes[job.Name], report.Sites)
		}
		job.Total = job.Done + job.Left
	}
	if len(s.Workers)+len(s.Notices) == 0 && slices.ContainsFunc(s.Jobs, func(job *JobStatus) bool { return job.Left > 0 }) {
		s.Notices = append(s.Notices, "no worker is running: start one with `worker --nats URL --redis URL`")
	}
}

// InterruptedFetch is the notice for an embedded job that nothing is working on.
const InterruptedFetch = "an embedded fetch was interrupted, and the same command finishes it"

func (s *Status) markInterrupted() {
	for _, job := range s.Jobs {
		if job.Left > 0 || job.Phase == Seeding {
			job.Phase, job.Rate, job.SecondsLeft, s.Notices = Incomplete, 0, nil, []string{InterruptedFetch}
		}
	}
}

// estimate takes the schedule's count for a job whose tasks no seeder counted, and works out the time left:
// that of its slowest site or its last task to be due, unless the workers take longer over the rest.
func (j *JobStatus) estimate(lanes []broker.LaneReport, sites []SiteStatus) {
	var scheduled, allSites, dueSites int64
	var seconds, silentFor float64
	for _, lane := range lanes {
		scheduled, allSites, dueSites = scheduled+lane.Tasks, allSites+lane.Sites, dueSites+lane.DueSites
		seconds, silentFor = max(seconds, lane.DueIn), max(silentFor, lane.SilentFor)
	}
	// The schedule counts tasks as left until their lease ends, so the seeders' count is better where there is one.
	const leaseSeconds = 3
	if lag := min(int64(j.Rate*leaseSeconds), j.Done); j.uncounted && (j.Left == 1 || scheduled+j.packed > j.Left+lag) {
		j.Left = max(j.Left, scheduled+j.packed)
	}
	for _, site := range sites {
		seconds = max(seconds, site.MinSeconds*float64(min(int64(site.Jobs[j.Name]), j.Left))/float64(site.Tasks))
	}
	switch {
	case silentFor > 0 && j.Rate > 0: // the last site to begin may be silent too
		unbegun := j.Left * (dueSites + j.packed) / max(allSites+j.packed, 1)
		seconds = max(seconds, float64(unbegun)/j.Rate+silentFor)
	case silentFor > 0:
		seconds = max(seconds, silentFor)
	case j.Rate > 0:
		seconds = max(seconds, float64(j.Left)/j.Rate)
	}
	known := j.Rate > 0 || seconds > 0 && dueSites == 0 && j.packed == 0
	if known && len(lanes) > 0 && j.Phase != Paused && len(j.PausedSites) == 0 {
		j.SecondsLeft = &seconds
	}
}
