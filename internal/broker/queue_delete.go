package broker

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// deleteJob deletes a job's parcels, seen sets and checkpoints.
func (q Queue) deleteJob(ctx context.Context, job string) error {
	for _, subject := range append(q.taskSubjects(job), q.subject("frontier", job, ">"), q.subject("checkpoints", job, ">")) {
		if err := q.deleteAll(ctx, subject); err != nil {
			return err
		}
	}
	return nil
}

// deleteAll empties a subject of the task stream one message at a time, as a purge would stall every publisher.
func (q Queue) deleteAll(ctx context.Context, subject string) error {
	for {
		last, err := q.get(ctx, q.tasksStream(), query{Last: subject})
		if last == nil {
			return err
		}
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(MaxDeletes)
		tail := q.tail(ctx, q.tasksStream(), []string{subject}, 0, true)
		for more := true; more; {
			d, ok := tail.within(attemptTimeout / 10) // workers delete these too, so the last may never come
			more = ok && d.pending > 0
			if ok {
				group.Go(func() error { return q.delete(ctx, q.tasksStream(), d.Seq) })
			}
		}
		tail.Stop()
		group.Go(func() error { return q.delete(ctx, q.tasksStream(), last.Seq) })
		if err := group.Wait(); err != nil {
			return err
		}
	}
}
