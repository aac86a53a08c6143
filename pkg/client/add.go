package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Source yields tasks, and then io.EOF. Next may block, and is called from another goroutine.
// If Add or Fetch is interrupted, it does not wait for the last call to return.
type Source interface {
	Next() (*task.Task, error)
}

// SourceFunc makes a function a Source.
type SourceFunc func() (*task.Task, error)

// Next calls f.
func (f SourceFunc) Next() (*task.Task, error) { return f() }

// Tasks returns a Source of copies of the given tasks.
func Tasks(tasks ...task.Task) Source {
	return SourceFunc(func() (*task.Task, error) {
		if len(tasks) == 0 {
			return nil, io.EOF
		}
		next := tasks[0]
		tasks = tasks[1:]
		return &next, nil
	})
}

// URLs returns a Source of a task for each URL.
func URLs(urls ...string) Source {
	tasks := make([]task.Task, len(urls))
	for i, url := range urls {
		tasks[i].URL = url
	}
	return Tasks(tasks...)
}

// AddOptions adjust Add and Fetch. The zero value is fine.
type AddOptions struct {
	// Input names the source. An interrupted run with the same name and first task is resumed:
	// the source must then yield the same tasks again. With no name, nothing is resumed.
	Input string
	// Open keeps the job open until CloseJob.
	Open bool
	// Key, in place of Input, makes a repeat harmless for a day, whether this call is interrupted or not. It implies Open.
	Key string
	// Since has the validators to send for URLs that an earlier run fetched.
	Since *Baseline
	// Retention, if set, becomes the job's.
	Retention *Retention
	// Rejected hears why a task will get an invalid result.
	Rejected func(reason string)
	// Resumed hears how many tasks an interrupted run had queued.
	Resumed func(queued int64)
}

// Added says what a run has queued.
type Added struct {
	// Tasks includes those queued before an interruption, and the Rejected ones.
	Tasks    int64 `json:"tasks"`
	Rejected int64 `json:"rejected"`
	// Repeated is set if an earlier call with the same Key had queued them all.
	Repeated bool `json:"repeated"`
}

// Add queues a source's tasks in a job, which it makes if need be. When it returns they are
// stored, and with an error, as many as it says. The job is then incomplete until the same
// input is added again, or the job is closed.
func (c *Client) Add(ctx context.Context, job string, source Source, options AddOptions) (Added, error) {
	if options.Key != "" {
		return c.addOnce(ctx, job, source, options)
	}
	s, err := c.beginSeeding(ctx, job, source, options, "")
	if err != nil {
		return Added{}, err
	}
	if err = s.seed(ctx); err == nil {
		err = c.broker.Runs.Drop(ctx, s.run)
	} else if options.Open && options.Input == "" { // nothing can resume it, and an open job expects more tasks anyway
		tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = c.broker.Runs.Drop(tidying, s.run) // or else CloseJob will
	}
	return s.added(), err
}

// Publish queues tasks in a job that stays open until CloseJob, as an always-on service needs.
// It refuses a task that is not valid, and then queues none. Like Add, it waits while the task
// stream is short of room; if ctx ends meanwhile, some of the tasks may be queued.
func (c *Client) Publish(ctx context.Context, job string, tasks ...task.Task) error {
	if err := broker.CheckJobName(job); err != nil {
		return err
	}
	packer := broker.Packer{Job: job}
	for i := range tasks {
		u, err := tasks[i].Validate()
		if err == nil {
			err = packer.Add(u.Site(), &tasks[i], c.broker.Queue.MaxTask())
		}
		if errors.Is(err, broker.ErrTooLarge) {
			err = fmt.Errorf("%w: it is %s", err, tooLarge(c.broker.Queue.MaxTask()))
		}
		if err != nil {
			return fmt.Errorf("task %d: %w", i, err)
		}
	}
	if _, opened := c.opened.Load(job); !opened {
		if err := c.OpenJob(ctx, job, nil); err != nil {
			return err
		}
	}
	return c.broker.Queue.PublishNew(ctx, packer.TakeAll()...)
}

func tooLarge(limit int) string {
	if limit < task.MaxTaskBytes {
		return fmt.Sprintf("larger than the %d bytes that NATS's max_payload leaves for one", limit)
	}
	return fmt.Sprintf("larger than %d bytes", limit)
}

// OpenJob makes a job, or changes one, so that it is not done until CloseJob. retention may be nil.
func (c *Client) OpenJob(ctx context.Context, name string, retention *Retention) error {
	err := c.prepareJob(ctx, name, retention, true)
	if err == nil {
		c.opened.Store(name, true)
	}
	return err
}

// prepareJob makes a job ready for new tasks.
func (c *Client) prepareJob(ctx context.Context, name string, retention *Retention, open bool) error {
	_, err := c.broker.Jobs.Ensure(ctx, name, func(job *broker.Job, _ bool) error {
		switch job.State {
		case broker.Removing:
			return broker.Refusef("job %s is being removed; if that was interrupted, run `seeder rm --job %[1]s` again", name)
		case broker.Cancelled:
			if left, err := c.broker.Queue.HasTasks(ctx, name); left || err != nil {
				return errors.Join(err, broker.Refusef("job %s is cancelled, and workers have yet to end its tasks: wait, or use another job", name))
			}
			job.State = broker.Running
		}
		job.Open = job.Open || open
		if retention != nil {
			job.Retention = *retention
		}
		return nil
	})
	return err
}
