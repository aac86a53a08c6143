package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// JobStore holds the records of jobs.
type JobStore interface {
	Get(ctx context.Context, name string) (*broker.Job, error)
	WasRemoved(ctx context.Context, name string) (bool, error)
	Ensure(ctx context.Context, name string, change func(job *broker.Job, isNew bool) error) (*broker.Job, error)
}

// Queue is the task stream.
type Queue interface {
	// Read returns nil for a parcel that is finished.
	Read(ctx context.Context, seq uint64) (*broker.Message, error)
}

// SetJobs takes a change of the stored jobs. A removed job is nil.
func (c *Catalog) SetJobs(jobs map[string]*broker.Job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, job := range jobs {
		if old := c.jobs[name]; old != nil {
			for site := range old.Sites {
				c.hold(site, name, scheduler.Running)
			}
		}
		if c.jobs[name] = job; job == nil {
			delete(c.jobs, name)
			continue
		}
		for site, state := range job.Sites {
			c.hold(site, name, stateOf(state))
		}
	}
}

// hold replaces a site's map, as policies share it.
func (c *Catalog) hold(site, job string, state scheduler.JobState) {
	held := map[string]scheduler.JobState{}
	maps.Copy(held, c.held[site])
	if held[job] = state; state == scheduler.Running {
		delete(held, job)
	}
	if c.held[site] = held; len(held) == 0 {
		delete(c.held, site)
	}
	c.noteChanged(site)
	c.noteChanged(site + proxyInfix + job)
}

// SiteState says what an operator has asked of a job on one site.
func (c *Catalog) SiteState(job, site string) scheduler.JobState {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.held[site][job]
}

// Job returns a job as last heard of, or nil. Do not change it.
func (c *Catalog) Job(name string) *broker.Job {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.jobs[name]
}

// Jobs lists all jobs by name.
func (c *Catalog) Jobs() []*broker.Job {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.SortedFunc(maps.Values(c.jobs), func(a, b *broker.Job) int { return strings.Compare(a.Name, b.Name) })
}

// JobState says what to do with a job's tasks. One that is not known yet runs.
func (c *Catalog) JobState(name string) scheduler.JobState {
	if job := c.Job(name); job != nil {
		return stateOf(job.State)
	}
	return scheduler.Running
}

func stateOf(state broker.JobState) scheduler.JobState {
	switch state {
	case broker.Running:
		return scheduler.Running
	case broker.Cancelled, broker.Removing:
		return scheduler.Cancelled
	}
	return scheduler.Paused
}

// ReadJob asks NATS for the job of a parcel, and returns nil if that has been removed.
//
// An application may publish to a job that does not exist yet, which ReadJob then makes. Seeders and
// workers queue tasks only in jobs that exist, so a parcel of theirs in a removed job is a leftover.
func (c *Catalog) ReadJob(ctx context.Context, name string, parcel uint64) (*broker.Job, error) {
	job, err := c.jobStore.Get(ctx, name)
	if !errors.Is(err, broker.ErrNoJob) {
		return job, err
	}
	m, err := c.queue.Read(ctx, parcel)
	if m == nil {
		return nil, err
	}
	if first, _, _ := lifecycle.Open(task.SplitParcel(m.Data)[0]); lifecycle.HasKey(first) {
		if removed, err := c.jobStore.WasRemoved(ctx, name); removed || err != nil {
			return nil, err
		}
	}
	return c.jobStore.Ensure(ctx, name, func(job *broker.Job, isNew bool) error {
		job.Open = job.Open || isNew
		return nil
	})
}
