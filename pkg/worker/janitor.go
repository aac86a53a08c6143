package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// tidy expires results, and now and then clears away what dead workers and lost data left.
func (w *Worker) tidy(ctx context.Context, _ *ratelimit.Term) error {
	unscheduled := map[string]uint64{}
	for round := 1; sleep(ctx, w.config.Lease/5) == nil; round++ {
		var err error
		for _, j := range w.rules.allJobs() {
			if err = errors.Join(err, w.broker.Results.Expire(ctx, &j.Job)); round%10 == 0 {
				err = errors.Join(err, w.broker.Bodies.ClearUploads(ctx, j.Name, broker.UploadLapse))
			}
		}
		if round%10 == 0 {
			err = errors.Join(err, w.audit(ctx, unscheduled))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// audit queues again the parcels of a job that the schedule knows nothing of, as can happen
// when NATS loses its last writes in a power cut. It acts on one that it has seen so twice.
func (w *Worker) audit(ctx context.Context, unscheduled map[string]uint64) error {
	cursor, err := w.scheduler.Cursor(ctx)
	if err != nil {
		return err
	}
	survey, err := w.scheduler.Survey(ctx, 1)
	if err != nil || survey.Sweeping { // finished parcels are in no lane either
		clear(unscheduled)
		return err
	}
	for name := range w.rules.allJobs() {
		before := unscheduled[name]
		delete(unscheduled, name)
		if slices.ContainsFunc(survey.Lanes, func(lane ratelimit.LaneSurvey) bool { return lane.Job == name }) {
			continue
		}
		m, err := w.broker.Queue.Oldest(ctx, name)
		if m != nil && m.Seq != before && m.Seq <= cursor {
			unscheduled[name] = m.Seq
			continue
		}
		for began := time.Now(); err == nil && m != nil && m.Seq <= cursor && time.Since(began) < time.Minute; {
			if err = w.broker.Queue.Requeue(ctx, m); err == nil {
				m, err = w.broker.Queue.Oldest(ctx, name)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
