package leader

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
)

// stepTimeout bounds one step for one job, so that a stream whose server is down holds up no other job's.
const stepTimeout = 30 * time.Second

// visit calls round after each interval, with those of the jobs that matter to it which are due a visit.
func (l *leader) visit(ctx context.Context, interval time.Duration, matters func(*broker.Job) bool, round func([]*broker.Job)) {
	var turns rota
	for clock.Sleep(ctx, l.Clock, interval) == nil {
		jobs := slices.DeleteFunc(l.Catalog.Jobs(), func(job *broker.Job) bool { return !matters(job) })
		if len(jobs) > idleVisits {
			tasks, _ := l.Scheduler.TasksByJob(ctx) // without them, jobs still come in turn
			jobs = turns.pick(jobs, tasks)
		}
		round(jobs)
	}
}

func everyJob(*broker.Job) bool { return true }

func (l *leader) expireResults(ctx context.Context) {
	expires := func(job *broker.Job) bool { return job.Retention != (broker.Retention{}) }
	l.visit(ctx, l.Lease/5, expires, func(jobs []*broker.Job) {
		for _, job := range jobs {
			l.try(ctx, "expire the results of job "+job.Name, func(ctx context.Context) error { return l.Results.Expire(ctx, job) })
		}
	})
}

// keepHouse clears up what dead workers and lost data have left, and bounds NATS's memory. A step that fails stops no other.
func (l *leader) keepHouse(ctx context.Context) {
	var unscheduled map[string]uint64
	l.visit(ctx, 2*l.Lease, everyJob, func(jobs []*broker.Job) {
		for _, job := range jobs {
			l.try(ctx, "clear the uploads of job "+job.Name, func(ctx context.Context) error {
				return l.Bodies.ClearUploads(ctx, job.Name, broker.UploadLapse)
			})
			l.try(ctx, "fit the duplicate window of job "+job.Name, func(ctx context.Context) error { return l.Results.FitWindows(ctx, job.Name) })
		}
		unscheduled = l.audit(ctx, jobs, unscheduled)
	})
}

// removeDuplicates is a duty of its own, as it may have to read the headers of all of a large job's results.
func (l *leader) removeDuplicates(ctx context.Context) {
	l.visit(ctx, 2*l.Lease, everyJob, func(jobs []*broker.Job) {
		for _, job := range jobs {
			l.tryFor(ctx, time.Hour, "remove the duplicates of job "+job.Name, func(ctx context.Context) error {
				return l.Results.RemoveDuplicates(ctx, job)
			})
		}
	})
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
func (l *leader) audit(ctx context.Context, jobs []*broker.Job, before map[string]uint64) (unscheduled map[string]uint64) {
	cursor, _, err := l.Scheduler.Cursor(ctx)
	if err != nil {
		return nil // the scheduler has logged it
	}
	snapshot, err := l.Scheduler.Snapshot(ctx, scheduler.Survey{})
	if err != nil || snapshot.Sweeping { // finished parcels are in no lane either
		return nil
	}
	unscheduled = map[string]uint64{}
	names := slices.Collect(maps.Keys(before))
	for _, job := range jobs {
		names = append(names, job.Name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if slices.ContainsFunc(snapshot.Lanes, func(lane scheduler.LaneSnapshot) bool { return lane.Job == name }) {
			continue
		}
		l.try(ctx, "audit job "+name, func(ctx context.Context) error {
			m, err := l.Queue.Oldest(ctx, name)
			if m != nil && m.Seq <= cursor && m.Seq != before[name] {
				unscheduled[name] = m.Seq
				return nil
			}
			for err == nil && m != nil && m.Seq <= cursor {
				if err = l.Queue.Requeue(ctx, m); err == nil {
					m, err = l.Queue.Oldest(ctx, name)
				}
			}
			return err
		})
	}
	return unscheduled
}
