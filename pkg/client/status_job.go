package client

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// survey is what is known of all jobs at once.
type survey struct {
	runs     map[string][]*broker.Run
	streams  broker.Streams
	siteless map[string]bool
}

// manyJobs are worth a list of all streams.
const manyJobs = 100

// jobStatuses describes one job, or all if name is "".
func (c *Client) jobStatuses(ctx context.Context, name string) (_ []*JobStatus, err error) {
	jobs := make([]*broker.Job, 1)
	if name == "" {
		jobs, err = c.broker.Jobs.List(ctx)
	} else {
		jobs[0], err = c.broker.Jobs.Get(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	known := &survey{runs: map[string][]*broker.Run{}}
	runs, err := c.broker.Runs.List(ctx, cmp.Or(name, "*"))
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		known.runs[run.Job] = append(known.runs[run.Job], run)
	}
	if len(jobs) >= manyJobs {
		if known.siteless, err = c.broker.Queue.SitelessJobs(ctx); err != nil {
			return nil, err
		}
		known.streams = c.broker.Results.ListStreams(ctx)
	}
	statuses := make([]*JobStatus, len(jobs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for i, job := range jobs {
		group.Go(func() (err error) {
			statuses[i], err = c.jobStatus(ctx, job, known)
			return err
		})
	}
	return statuses, group.Wait()
}

func (c *Client) jobStatus(ctx context.Context, job *broker.Job, known *survey) (*JobStatus, error) {
	runs, hasTasks := known.runs[job.Name], c.broker.Queue.HasTasks
	if known.siteless != nil && !known.siteless[job.Name] {
		hasTasks = c.broker.Queue.HasSiteTasks
	}
	working, err := hasTasks(ctx, job.Name)
	if err != nil {
		return nil, err
	}
	tally, err := c.broker.Results.Tally(ctx, job, known.streams)
	if err == nil && known.streams != nil && !working && tally.Ever < job.Added { // it has ended since the list was made
		tally, err = c.broker.Results.Tally(ctx, job, nil)
	}
	if err != nil {
		return nil, err
	}
	j := &JobStatus{Name: job.Name, Open: job.Open, Phase: phaseOf(job, runs, working), Outcomes: map[task.Outcome]int64{}, Failures: []Failures{}}
	j.LeftOut, j.IdleSeeds, j.EverUnsuccessful = []Tally{}, []Tally{}, tally.EverFailed
	for _, site := range slices.Sorted(maps.Keys(job.Sites)) {
		if job.Sites[site] == broker.Paused {
			j.PausedSites = append(j.PausedSites, site)
		} else {
			j.CancelledSites = append(j.CancelledSites, site)
		}
	}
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
