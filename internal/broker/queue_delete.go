package broker

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// DeleteFront deletes those of some finished parcels, in ascending order, that have nothing else before
// them in the stream, and returns how many. A server that syncs does so once for all. Like Delete, it tries only once.
func (q Queue) DeleteFront(ctx context.Context, finished []uint64) (int, error) {
	return q.deleteFront(ctx, q.tasksStream(), finished)
}

func (c *conn) deleteFront(ctx context.Context, stream string, finished []uint64) (count int, _ error) {
	for next := uint64(1); count < len(finished); count++ {
		if finished[count] > next {
			between, err := c.get(ctx, stream, query{Seq: next, Next: ">"})
			if err != nil {
				return 0, err
			} else if between == nil || between.Seq < finished[count] {
				break
			}
		}
		next = finished[count] + 1
	}
	if count == 0 {
		return 0, nil
	}
	request := asJSON(jetstream.StreamPurgeRequest{Sequence: finished[count-1] + 1})
	return count, c.attempt(ctx, func(ctx context.Context) error {
		return c.apiOnce(ctx, "STREAM.PURGE."+stream, request, &apiAnswer{})
	})
}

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
