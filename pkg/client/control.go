package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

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
			return fmt.Errorf("job %s is %s", name, job.State)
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

// RetryOptions select the tasks to queue again.
type RetryOptions struct {
	// Kinds are the kinds of error. With none, it is every task whose outcome is failed.
	Kinds []task.Kind
	// Resend includes requests that are not idempotent and may have reached their server.
	Resend bool
}

// Retried counts the tasks queued again, and those left because they may have been sent.
type Retried struct{ Tasks, MaybeSent int64 }

// Retry queues a job's unsuccessful tasks again, and removes their old results.
func (c *Client) Retry(ctx context.Context, job string, options RetryOptions) (retried Retried, err error) {
	record, err := c.broker.Jobs.Get(ctx, job)
	if err != nil {
		return retried, err
	}
	if err := c.prepareJob(ctx, job, nil, false); err != nil {
		return retried, err
	}
	tally, err := c.broker.Results.Tally(ctx, record)
	if err != nil {
		return retried, err
	}
	// The run keeps the job from looking done between two batches.
	run := &broker.Run{ID: rand.Text()[:8], Job: job, Input: "retry"}
	err = c.broker.Runs.DropMatching(ctx, job, func(old *broker.Run) bool { return old.Input == run.Input && old.Lapsed })
	for _, of := range tally.Failures {
		if len(options.Kinds) == 0 && of.Outcome == task.Failed || slices.Contains(options.Kinds, of.Kind) {
			err = errors.Join(err, c.retryKind(ctx, run, of, uint64(tally.Ever), options.Resend, &retried))
		}
	}
	if run.Revision != 0 {
		err = errors.Join(err, c.broker.Runs.Drop(context.WithoutCancel(ctx), run))
	}
	return retried, err
}

// retryKind stops at the result upTo, as what follows may be its own tasks' new failures.
func (c *Client) retryKind(ctx context.Context, run *broker.Run, of broker.FailureCount, upTo uint64, resend bool, retried *Retried) error {
	for after, left := uint64(0), of.Count; left > 0; {
		failures, err := c.broker.Results.Failures(ctx, run.Job, of, after, int(min(left, 2000)))
		if len(failures) == 0 || err != nil {
			return err
		}
		after, left = failures[len(failures)-1].Seq, left-int64(len(failures))
		failures = slices.DeleteFunc(failures, func(f broker.Failure) bool {
			if f.Sent && !resend {
				retried.MaybeSent++
			}
			return f.Task == nil || f.Result > upTo || f.Sent && !resend
		})
		if err := c.requeue(ctx, run, failures); err != nil {
			return err
		}
		retried.Tasks += int64(len(failures))
	}
	return nil
}

func (c *Client) requeue(ctx context.Context, run *broker.Run, failures []broker.Failure) error {
	packer := broker.Packer{Job: run.Job}
	for _, f := range failures {
		f.Task.State.Round++
		if err := packer.Add(f.Site, f.Task, c.broker.Queue.MaxMessage()); err != nil {
			return err
		}
	}
	if err := c.broker.Runs.Save(ctx, run); err != nil {
		return err
	}
	if err := c.broker.Queue.PublishNew(ctx, packer.TakeAll()...); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(broker.MaxDeletes)
	for i := range failures {
		group.Go(func() error { return c.broker.Results.Supersede(ctx, run.Job, &failures[i]) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	_, err := c.broker.Jobs.Update(ctx, run.Job, func(job *broker.Job) error { job.Superseded += int64(len(failures)); return nil })
	return err
}

// Sites returns the stored site settings, by pattern, as package sites reads them.
func (c *Client) Sites(ctx context.Context) (map[string][]byte, error) {
	return c.broker.Sites.List(ctx)
}

// PutSites stores the settings of the patterns named, as package sites writes them. Nil settings remove a pattern.
func (c *Client) PutSites(ctx context.Context, layers map[string][]byte) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for pattern, layer := range layers {
		group.Go(func() error { return c.broker.Sites.Put(ctx, pattern, layer) })
	}
	return group.Wait()
}
