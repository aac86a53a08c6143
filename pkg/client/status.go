package client

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Status is a fleet at one moment.
type Status struct {
	Jobs []*JobStatus `json:"jobs"`
	// Sites are those with the longest backlogs.
	Sites       []SiteStatus `json:"sites"`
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
	report, err := c.broker.Fleet.Report(ctx)
	return report.Workers, err
}

// Status describes one job, or all if job is "".
func (c *Client) Status(ctx context.Context, job string) (*Status, error) {
	jobs, err := c.jobs(ctx, job)
	if err != nil {
		return nil, err
	}
	status := &Status{Jobs: make([]*JobStatus, len(jobs)), Sites: []SiteStatus{}, PausedSites: []string{}, Workers: []Worker{}, Notices: []string{}}
	var report *broker.Report
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	group.Go(func() (err error) {
		report, err = c.broker.Fleet.Report(ctx)
		return err
	})
	group.Go(func() error {
		paused, err := c.broker.Sites.Paused(ctx)
		status.PausedSites = append(status.PausedSites, paused...)
		return err
	})
	for i, record := range jobs {
		group.Go(func() (err error) {
			status.Jobs[i], err = c.jobStatus(ctx, record)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	status.absorb(report, job)
	return status, nil
}

func (c *Client) jobs(ctx context.Context, name string) ([]*broker.Job, error) {
	if name == "" {
		return c.broker.Jobs.List(ctx)
	}
	job, err := c.broker.Jobs.Get(ctx, name)
	return []*broker.Job{job}, err
}

func (s *Status) absorb(report *broker.Report, only string) {
	s.Workers, s.Notices = append(s.Workers, report.Workers...), append(s.Notices, report.Notices...)
	for _, site := range report.Sites {
		if only == "" || site.Jobs[only] > 0 {
			s.Sites = append(s.Sites, site)
		}
	}
	for _, job := range s.Jobs {
		if job.Left > 0 {
			job.estimate(report)
		}
		job.Total = job.Done + job.Left
	}
	if len(s.Workers)+len(s.Notices) == 0 && slices.ContainsFunc(s.Jobs, func(job *JobStatus) bool { return job.Left > 0 }) {
		s.Notices = append(s.Notices, "no worker is running: start one with `worker --nats URL --redis URL`")
	}
}

// estimate takes the schedule's count for a job whose tasks no seeder counted, and works out the time left.
func (j *JobStatus) estimate(report *broker.Report) {
	var scheduled int64
	for _, lane := range report.Lanes {
		if lane.Job == j.Name {
			scheduled += lane.Tasks
		}
	}
	// The schedule counts tasks as left until their lease ends, so the seeders' count is better where there is one.
	if j.uncounted {
		j.Left = max(j.Left, scheduled+j.packed)
	}
	if j.Rate == 0 || j.Phase == Paused {
		return
	}
	seconds := float64(j.Left) / j.Rate
	for _, site := range report.Sites {
		seconds = max(seconds, site.MinSeconds*float64(min(int64(site.Jobs[j.Name]), j.Left))/float64(site.Tasks))
	}
	j.SecondsLeft = &seconds
}

func (c *Client) jobStatus(ctx context.Context, job *broker.Job) (*JobStatus, error) {
	runs, err := c.broker.Runs.List(ctx, job.Name)
	if err != nil {
		return nil, err
	}
	working, err := c.broker.Queue.HasTasks(ctx, job.Name)
	if err != nil {
		return nil, err
	}
	tally, err := c.broker.Results.Tally(ctx, job)
	if err != nil {
		return nil, err
	}
	j := &JobStatus{Name: job.Name, Open: job.Open, Phase: phaseOf(job, runs, working), Outcomes: map[task.Outcome]int64{}, Failures: []Failures{}}
	j.LeftOut, j.IdleSeeds = []Tally{}, []Tally{}
	if job.Grows {
		omissions, err := c.broker.Frontiers.Report(ctx, job.Name, "")
		if err != nil {
			return nil, err
		}
		j.Omissions = *omissions
	}
	j.Done = max(tally.Ever-job.Superseded, tally.Stored)
	j.Expired = j.Done - tally.Stored
	added, allCounted := countAdded(job, runs)
	j.uncounted = job.Grows || job.Open || added <= j.Done
	if working {
		if allCounted {
			j.Done = min(j.Done, added) // the rest are duplicates, which the leader removes when the job ends
		}
		j.Left = max(added-j.Done, 1)
		if j.packed, err = c.countPacked(ctx, job, runs); err != nil {
			return nil, err
		}
	}
	if tally.Recent > 0 && (working || job.Open) {
		j.Rate = float64(tally.Recent) / tally.Window.Seconds()
	}
	for _, outcome := range task.Outcomes {
		j.Outcomes[outcome] = 0
	}
	for _, of := range tally.Failures {
		first, err := c.broker.Results.Failures(ctx, job.Name, of, 0, 3)
		if err != nil {
			return nil, err
		}
		failures := Failures{Outcome: of.Outcome, Kind: of.Kind, Count: of.Count}
		for _, f := range first {
			failures.Samples = append(failures.Samples, Sample{f.URL, f.Message})
		}
		j.Failures, j.Outcomes[of.Outcome] = append(j.Failures, failures), j.Outcomes[of.Outcome]+of.Count
	}
	j.Outcomes[task.NotModified], j.Outcomes[task.OK] = tally.NotModified, max(tally.Stored-tally.NotModified-j.Unsuccessful(), 0)
	return j, nil
}

// countAdded returns how many tasks seeders have added to a job, and whether it has no others.
func countAdded(job *broker.Job, runs []*broker.Run) (added int64, all bool) {
	added, all = job.Added, !job.Grows && !job.Open
	for _, run := range runs {
		added += run.Tasks
		all = all && run.Seeded // until then, its count lags
	}
	return added, all && added > 0
}

func (c *Client) countPacked(ctx context.Context, job *broker.Job, runs []*broker.Run) (int64, error) {
	packed := job.Packed
	for _, run := range runs {
		packed += run.Packed
	}
	if packed == 0 {
		return 0, nil
	}
	progress, err := c.broker.Backlog.Progress(ctx, job.Name)
	return max(packed-progress.Tasks, 0), err
}

func phaseOf(job *broker.Job, runs []*broker.Run, working bool) Phase {
	has := func(lapsed bool) bool {
		return slices.ContainsFunc(runs, func(run *broker.Run) bool { return !run.Seeded && run.Lapsed == lapsed })
	}
	switch {
	case job.State == broker.Removing:
		return Removing
	case job.State == broker.Cancelled && working:
		return Cancelling
	case job.State == broker.Cancelled:
		return Cancelled
	case job.State == broker.Paused:
		return Paused
	case has(true):
		return Incomplete
	case has(false):
		return Seeding
	case working:
		return Running
	case job.Open:
		return Open
	}
	return Done
}
