package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
)

// ErrIncomplete means that all queued tasks have their results, but a seeder was interrupted.
var ErrIncomplete = errors.New("a seeder was interrupted before it had queued all of its input")

// Wait returns when a job is done: it is not open, no seeder is adding to it, and every task has its result.
func (c *Client) Wait(ctx context.Context, job string) error {
	var silence silence
	return c.poll(ctx, func() (bool, error) { return c.done(ctx, job, &silence) })
}

// Drain returns when a job has no tasks left, whether or not more may come.
func (c *Client) Drain(ctx context.Context, job string) error {
	return c.poll(ctx, func() (bool, error) {
		left, err := c.broker.Queue.HasTasks(ctx, job)
		return !left, err
	})
}

// silence is a lapsed run being watched. After an outage of NATS a live seeder's has lapsed too, until its next heartbeat.
type silence struct {
	revision    uint64
	since, seen time.Time
}

// lasts reports whether a run has stayed as it is through a whole lapse in which NATS answered.
func (s *silence) lasts(run *broker.Run) bool {
	if run.Revision != s.revision || time.Since(s.seen) > broker.RunLapse/2 {
		s.revision, s.since = run.Revision, time.Now()
	}
	s.seen = time.Now()
	return time.Since(s.since) > broker.RunLapse
}

func (c *Client) done(ctx context.Context, name string, silence *silence) (bool, error) {
	job, err := c.broker.Jobs.Get(ctx, name)
	if err != nil || job.Open {
		return false, err
	}
	runs, err := c.broker.Runs.List(ctx, name)
	if err != nil {
		return false, err
	}
	runs = slices.DeleteFunc(runs, func(run *broker.Run) bool { return run.Seeded })
	if slices.ContainsFunc(runs, func(run *broker.Run) bool { return !run.Lapsed }) {
		return false, nil
	}
	if left, err := c.broker.Queue.HasTasks(ctx, name); left || err != nil {
		return false, err
	}
	if i := slices.IndexFunc(runs, func(run *broker.Run) bool { return !run.Stopped }); i >= 0 && !c.alone && !silence.lasts(runs[i]) {
		return false, nil
	}
	if len(runs) > 0 {
		return true, fmt.Errorf("job %s is incomplete: %w. Run the same command again, or `seeder close --job %[1]s`", name, ErrIncomplete)
	}
	return true, nil
}

// poll asks whenever workers make progress, but spends at most a twentieth of its time asking.
func (c *Client) poll(ctx context.Context, holds func() (bool, error)) error {
	for began := time.Now(); ; {
		progress, asked := c.broker.Fleet.AwaitProgress(ctx), time.Now()
		yes, err := holds()
		if yes || err != nil {
			progress(0)
			return err
		}
		rest := min(time.Since(began)/20, 200*time.Millisecond) + min(20*time.Since(asked), 2*time.Second)*min(time.Since(began)/time.Second, 1)
		progress(250 * time.Millisecond)
		if err := clock.Sleep(ctx, clock.System, rest-time.Since(asked)); err != nil {
			return err
		}
	}
}

// awaitJob waits for a job to be made.
func (c *Client) awaitJob(ctx context.Context, name string, waiting func()) error {
	for first := true; ; first = false {
		if _, err := c.broker.Jobs.Get(ctx, name); !errors.Is(err, ErrNoJob) {
			return err
		}
		if first && waiting != nil {
			waiting()
		}
		if err := clock.Sleep(ctx, clock.System, 100*time.Millisecond); err != nil {
			return err
		}
	}
}
