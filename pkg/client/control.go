package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// adopt makes the record of a job that was published to directly, if no worker has yet.
func (c *Client) adopt(ctx context.Context, name string) error {
	_, missing := c.broker.Jobs.Get(ctx, name)
	if !errors.Is(missing, ErrNoJob) {
		return missing
	}
	if waiting, err := c.broker.Queue.HasTasks(ctx, name); !waiting {
		return cmp.Or(err, missing)
	}
	_, err := c.broker.Jobs.Ensure(ctx, name, func(job *broker.Job, isNew bool) error { job.Open = job.Open || isNew; return nil })
	return err
}

func (c *Client) move(ctx context.Context, name string, to broker.JobState) error {
	if err := c.adopt(ctx, name); err != nil {
		return err
	}
	_, err := c.broker.Jobs.Update(ctx, name, func(job *broker.Job) error {
		if job.State == broker.Removing || job.State == broker.Cancelled && to != broker.Cancelled {
			return broker.Refusef("job %s is %s", name, job.State)
		}
		job.State = to
		if to == broker.Cancelled {
			closeJob(job)
		}
		return nil
	})
	return err
}

// closeJob remembers of an open job that it may have tasks that no seeder counted.
func closeJob(job *broker.Job) {
	job.Grows = job.Grows || job.Open
	job.Open = false
}

// Pause holds a job's tasks back. Requests in flight finish.
func (c *Client) Pause(ctx context.Context, job string) error { return c.move(ctx, job, broker.Paused) }

// Resume undoes Pause.
func (c *Client) Resume(ctx context.Context, job string) error {
	return c.move(ctx, job, broker.Running)
}

// PauseSite holds back all jobs' requests to a site, as task.URL.Site names it.
func (c *Client) PauseSite(ctx context.Context, site string) error {
	return c.broker.Sites.Pause(ctx, site, true)
}

// ResumeSite undoes PauseSite.
func (c *Client) ResumeSite(ctx context.Context, site string) error {
	return c.broker.Sites.Pause(ctx, site, false)
}

// Cancel stops a job's seeders, and has the workers end its remaining tasks as failed, kind cancelled.
func (c *Client) Cancel(ctx context.Context, job string) error {
	if err := c.move(ctx, job, broker.Cancelled); err != nil {
		return err
	}
	c.opened.Delete(job)
	return c.broker.Runs.DropMatching(ctx, job, func(run *broker.Run) bool { return !run.Seeded })
}

// CloseJob says that no more tasks will be published to a job, and gives up its interrupted runs.
func (c *Client) CloseJob(ctx context.Context, name string) error {
	if err := c.adopt(ctx, name); err != nil {
		return err
	}
	if _, err := c.broker.Jobs.Update(ctx, name, func(job *broker.Job) error { closeJob(job); return nil }); err != nil {
		return err
	}
	c.opened.Delete(name)
	return c.broker.Runs.DropMatching(ctx, name, func(run *broker.Run) bool { return run.Lapsed })
}

// Remove deletes a job with its tasks, results and cookies.
func (c *Client) Remove(ctx context.Context, job string) error {
	if err := c.adopt(ctx, job); err != nil {
		return err
	}
	c.opened.Delete(job)
	return c.broker.Jobs.Remove(ctx, job)
}

// maxHeldSites keeps a job's record small.
const maxHeldSites = 1000

func (c *Client) moveSite(ctx context.Context, name, site string, to broker.JobState) error {
	if err := c.adopt(ctx, name); err != nil {
		return err
	}
	_, err := c.broker.Jobs.Update(ctx, name, func(job *broker.Job) error {
		switch {
		case job.State == broker.Removing:
			return broker.Refusef("job %s is %s", name, job.State)
		case to == broker.Running:
			delete(job.Sites, site)
			return nil
		case job.Sites[site] == "" && len(job.Sites) >= maxHeldSites:
			return broker.Refusef("a job can be paused or cancelled on at most %d sites", maxHeldSites)
		case job.Sites == nil:
			job.Sites = map[string]broker.JobState{}
		}
		job.Sites[site] = to
		return nil
	})
	return err
}

// PauseOnSite holds back a job's tasks on one site, as task.URL.Site names it.
func (c *Client) PauseOnSite(ctx context.Context, job, site string) error {
	return c.moveSite(ctx, job, site, broker.Paused)
}

// ResumeOnSite undoes PauseOnSite, and ends CancelOnSite for the tasks that are still to come.
func (c *Client) ResumeOnSite(ctx context.Context, job, site string) error {
	return c.moveSite(ctx, job, site, broker.Running)
}

// CancelOnSite has the workers end a job's tasks on one site, and those that it gets later, as failed, kind cancelled.
func (c *Client) CancelOnSite(ctx context.Context, job, site string) error {
	if err := c.moveSite(ctx, job, site, broker.Cancelled); err != nil {
		return err
	}
	// The leader schedules a parcel of a cancelled site at once, but it must first have heard.
	if err := clock.Sleep(ctx, clock.System, 200*time.Millisecond); err != nil {
		return err
	}
	return c.broker.Queue.RequeueSite(ctx, job, site, func(parcel *broker.Message) bool {
		first, _ := task.DecodeTask(task.SplitParcel(parcel.Data)[0]) // one that cannot be read is due
		return time.Until(first.NotBefore) > time.Second
	})
}

// Sites returns the stored site settings, by pattern, as package sites reads them.
func (c *Client) Sites(ctx context.Context) (map[string][]byte, error) {
	return c.broker.Sites.List(ctx)
}

// Site is Sites for one pattern. Its settings are empty if none are stored.
func (c *Client) Site(ctx context.Context, pattern string) ([]byte, error) {
	return c.broker.Sites.Get(ctx, pattern)
}

// PutSites stores the settings of the patterns named, as package sites writes them. Nil settings remove a pattern.
func (c *Client) PutSites(ctx context.Context, layers map[string][]byte) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(256)
	for pattern, layer := range layers {
		group.Go(func() error { return c.broker.Sites.Put(ctx, pattern, layer) })
	}
	return group.Wait()
}
