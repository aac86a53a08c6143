package leader

import (
	"context"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
)

const (
	// deepEvery rounds, the housekeeping also looks for what dead workers and lost data have left.
	deepEvery = 10
	// stepTimeout bounds one step for one job, so that a stream whose server is down holds up no other job's.
	stepTimeout = 30 * time.Second
)

// keepHouse expires results, and now and then clears up after faults. A step that fails stops no other.
func (l *leader) keepHouse(ctx context.Context) {
	unscheduled := map[string]uint64{}
	for round := 1; clock.Sleep(ctx, l.Clock, l.Lease/5) == nil; round++ {
		deep := round%deepEvery == 0
		for _, job := range l.Catalog.Jobs() {
			if job.Retention != (broker.Retention{}) {
				l.try(ctx, "expire the results of job "+job.Name, func(ctx context.Context) error { return l.Results.Expire(ctx, job) })
			}
			if deep {
				l.try(ctx, "clear the uploads of job "+job.Name, func(ctx context.Context) error {
					return l.Bodies.ClearUploads(ctx, job.Name, broker.UploadLapse)
				})
			}
		}
		if deep {
			unscheduled = l.audit(ctx, unscheduled)
		}
	}
}

// removeDuplicates is a duty of its own, as it may have to read the headers of all of a large job's results.
func (l *leader) removeDuplicates(ctx context.Context) {
	for clock.Sleep(ctx, l.Clock, 2*l.Lease) == nil {
		for _, job := range l.Catalog.Jobs() {
			l.tryFor(ctx, time.Hour, "remove the duplicates of job "+job.Name, func(ctx context.Context) error {
				return l.Results.RemoveDuplicates(ctx, job)
			})
		}
	}
}

func (l *leader) try(ctx context.Context, what string, step func(context.Context) error) {
	l.tryFor(ctx, stepTimeout, what, step)
}

func (l *leader) tryFor(ctx context.Context, timeout time.Duration, what string, step func(context.Context) error) {
	inTime, cancel := clock.WithTimeout(ctx, l.Clock, timeout)
	defer cancel()
	l.warn(ctx, what, step(inTime))
}

// audit queues again the parcels of a job that the schedule knows nothing of, as can happen when NATS
// loses its last deletes in a power cut. It returns each such job's oldest parcel, and acts on those
// that the audit before had found too.
func (l *leader) audit(ctx context.Context, before map[string]uint64) (unscheduled map[string]uint64) {
	cursor, _, err := l.Scheduler.Cursor(ctx)
	if err != nil {
		return nil // the scheduler has logged it
	}
	snapshot, err := l.Scheduler.Snapshot(ctx, scheduler.Survey{})
	if err != nil || snapshot.Sweeping { // finished parcels are in no lane either
		return nil
	}
	unscheduled = map[string]uint64{}
	for _, job := range l.Catalog.Jobs() {
		if slices.ContainsFunc(snapshot.Lanes, func(lane scheduler.LaneSnapshot) bool { return lane.Job == job.Name }) {
			continue
		}
		l.try(ctx, "audit job "+job.Name, func(ctx context.Context) error {
			m, err := l.Queue.Oldest(ctx, job.Name)
			if m != nil && m.Seq <= cursor && m.Seq != before[job.Name] {
				unscheduled[job.Name] = m.Seq
				return nil
			}
			for err == nil && m != nil && m.Seq <= cursor {
				if err = l.Queue.Requeue(ctx, m); err == nil {
					m, err = l.Queue.Oldest(ctx, job.Name)
				}
			}
			return err
		})
	}
	return unscheduled
}
