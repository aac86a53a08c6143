package executor

import (
	"cmp"
	"context"
	"errors"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/crawl"
	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Discover queues the tasks that this one has found. It is part of plugins.Runtime.
func (t *taskRun) Discover(ctx context.Context, children []*task.Task) error {
	unguarded, visit := crawl.Discover(&t.Task, children)
	packer := broker.Packer{Job: t.job.Name}
	for _, child := range unguarded {
		if err := packer.Add(crawl.SiteOf(child), child, t.x.Queue.MaxMessage()); err != nil {
			return err
		}
	}
	parcels := packer.TakeAll()
	for i := range parcels {
		parcels[i].ID = clock.RandomID(t.x.Clock) // so that a second try stores none twice
	}
	return t.queueFound(ctx, parcels, visit)
}

// queueFound stores parcels and a visit, which may be nil. Its error is one for a point to return.
func (t *taskRun) queueFound(ctx context.Context, parcels []broker.Parcel, visit *frontier.Visit) (err error) {
	store := func() error { return t.storeFound(ctx, parcels, visit) }
	if w := t.write(); t.lease == nil {
		err = w.persist(ctx, store)
	} else { // the chain may need the token again, so this must not wait without it
		err = w.attempt(ctx, store, w.inDoubt())
	}
	if errors.Is(err, errRemoved) {
		return observed(lifecycle.Observation{Event: lifecycle.Obsolete})
	}
	if visit != nil {
		return cmp.Or(storageError(err), visit.Err)
	}
	return storageError(err)
}

// storeFound first marks the job as growing, so that no reader takes it for done by counting results.
func (t *taskRun) storeFound(ctx context.Context, parcels []broker.Parcel, visit *frontier.Visit) error {
	if job := t.x.Catalog.Job(t.job.Name); job == nil || !job.Grows {
		if err := t.x.Jobs.MarkGrowing(ctx, t.job.Name); err != nil {
			return err
		}
	}
	if len(parcels) > 0 {
		if err := t.x.Queue.Publish(ctx, parcels...); err != nil {
			return err
		}
	}
	if visit == nil {
		return nil
	}
	return t.x.Frontiers.Admit(ctx, t.job, crawl.Frontier(&t.Task), visit)
}
