package client

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// RetryOptions select the tasks to queue again.
type RetryOptions struct {
	// Kinds are the kinds of error, and Statuses those of the responses. With neither, it is every task whose outcome is failed.
	Kinds    []task.Kind
	Statuses []int
	// Sites, if there are any, leave the others out.
	Sites []string
	// Resend includes requests that are not idempotent and may have reached their server.
	Resend bool
}

func (o *RetryOptions) takesKind(of broker.FailureCount) bool {
	if len(o.Kinds) == 0 {
		return len(o.Statuses) > 0 || of.Outcome == task.Failed
	}
	return slices.Contains(o.Kinds, of.Kind)
}

func (o *RetryOptions) takesSite(site string) bool {
	return len(o.Sites) == 0 || slices.Contains(o.Sites, site)
}

func (o *RetryOptions) takes(f *broker.Failure) bool {
	return o.takesSite(f.Site) && (len(o.Statuses) == 0 || slices.Contains(o.Statuses, f.Status))
}

// Retried counts the tasks queued again, and those left because they may have been sent.
type Retried struct {
	Tasks     int64 `json:"tasks"`
	MaybeSent int64 `json:"maybe_sent"`
}

// Retry queues a job's unsuccessful tasks again, and removes their old results.
func (c *Client) Retry(ctx context.Context, job string, options RetryOptions) (retried Retried, err error) {
	record, err := c.broker.Jobs.Get(ctx, job)
	if err != nil {
		return retried, err
	}
	if err := c.prepareJob(ctx, job, nil, false); err != nil {
		return retried, err
	}
	if len(options.Statuses) == 0 && options.takesKind(broker.FailureCount{Outcome: task.Failed, Kind: task.KindCancelled}) {
		if err := c.uncancelSites(ctx, job, &options); err != nil {
			return retried, err
		}
	}
	tally, err := c.broker.Results.Tally(ctx, record, nil)
	if err != nil {
		return retried, err
	}
	// The run keeps the job from looking done between two batches.
	run := &broker.Run{ID: rand.Text()[:8], Job: job, Input: "retry"}
	err = c.broker.Runs.DropMatching(ctx, job, func(old *broker.Run) bool { return old.Input == run.Input && old.Lapsed })
	for _, of := range tally.Failures {
		if options.takesKind(of) {
			err = errors.Join(err, c.retryKind(ctx, run, of, uint64(tally.Ever), &options, &retried))
		}
	}
	if run.Revision != 0 {
		err = errors.Join(err, c.broker.Runs.Drop(context.WithoutCancel(ctx), run))
	}
	return retried, err
}

func (c *Client) uncancelSites(ctx context.Context, name string, options *RetryOptions) error {
	changed := false
	_, err := c.broker.Jobs.Update(ctx, name, func(job *broker.Job) error {
		before := len(job.Sites)
		maps.DeleteFunc(job.Sites, func(site string, state broker.JobState) bool {
			return state == broker.Cancelled && options.takesSite(site)
		})
		changed = len(job.Sites) < before
		return nil
	})
	if err != nil || !changed {
		return err
	}
	return clock.Sleep(ctx, clock.System, 200*time.Millisecond) // until the workers have heard
}

// retryKind stops at the result upTo, as what follows may be its own tasks' new failures.
func (c *Client) retryKind(ctx context.Context, run *broker.Run, of broker.FailureCount, upTo uint64, options *RetryOptions, retried *Retried) error {
	for after, left := uint64(0), of.Count; left > 0; {
		failures, err := c.broker.Results.Failures(ctx, run.Job, of, after, int(min(left, math.MaxInt32)))
		if len(failures) == 0 || err != nil {
			return err
		}
		after, left = failures[len(failures)-1].Seq, left-int64(len(failures))
		failures = slices.DeleteFunc(failures, func(f broker.Failure) bool {
			if !options.takes(&f) {
				return true
			}
			if f.Sent && !options.Resend {
				retried.MaybeSent++
			}
			return f.Task == nil || f.Result > upTo || f.Sent && !options.Resend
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
