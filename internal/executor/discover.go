package executor

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// maxSitemaps ends a set of sitemap indexes that lead to each other without end.
const maxSitemaps = 1_000_000

// frontier names the seen set of the task's crawl. A task that is in none starts its own.
func (t *taskRun) frontier() string { return cmp.Or(t.Task.State.Frontier, t.Task.State.Key) }

// Discover queues the tasks that this one has found. It is part of plugins.Runtime.
func (t *taskRun) Discover(ctx context.Context, children []*task.Task) error {
	unguarded, guarded, err := t.nameChildren(children)
	if err != nil {
		return err
	}
	var tooLarge error
	store := func() error {
		err := t.queueChildren(ctx, unguarded, guarded)
		if errors.Is(err, broker.ErrTooLarge) { // no wait cures that
			tooLarge, err = err, nil
		}
		return err
	}
	if w := t.write(); t.lease == nil {
		err = w.persist(ctx, store)
	} else { // the chain may need the token again, so this must not wait without it
		err = w.attempt(ctx, store, w.inDoubt())
	}
	if errors.Is(err, errRemoved) {
		return observed(lifecycle.Observation{Event: lifecycle.Obsolete})
	}
	return cmp.Or(tooLarge, storageError(err))
}

// nameChildren gives each child its key, and sorts out those that the seen set must guard against repeats.
func (t *taskRun) nameChildren(children []*task.Task) (unguarded []broker.Parcel, guarded []broker.Found, _ error) {
	frontier, packer := t.frontier(), broker.Packer{Job: t.job.Name}
	for _, given := range children {
		child, site := lifecycle.Afresh(*given), task.NoSite // a point may have copied its own task
		if u, err := task.ParseURL(child.URL); err == nil && child.State.Rejected == "" {
			site = u.Site()
		}
		child.Job, child.NotBefore = "", given.NotBefore
		child.State.Frontier, child.State.Key, child.State.Round = frontier, broker.FoundKey(frontier, child.URL), 0
		budget := task.DefaultMaxPages
		switch {
		case child.Sitemap:
			budget = maxSitemaps
		case child.Crawl != nil:
			budget = cmp.Or(child.Crawl.MaxPages, budget)
		case t.Task.Sitemap:
			// The pages of sitemaps can be far too many to remember. One that is listed twice has one key, so one result.
			if err := packer.Add(site, child, t.x.Queue.MaxMessage()); err != nil {
				return nil, nil, err
			}
			continue
		}
		guarded = append(guarded, broker.Found{Site: site, Hash: broker.URLHash(child.URL), Task: child, Budget: budget})
	}
	unguarded = packer.TakeAll()
	for i := range unguarded {
		unguarded[i].ID = clock.RandomID(t.x.Clock) // so that a second try stores none twice
	}
	if len(guarded) > 0 && t.Task.State.Frontier == "" { // no seeder has entered this seed in the seen set
		own, _ := task.ParseURL(t.Task.URL) // it has been validated
		guarded = slices.Insert(guarded, 0, broker.Found{Hash: broker.URLHash(own.String()), Budget: math.MaxInt})
	}
	return unguarded, guarded, nil
}

// queueChildren first marks the job as growing, so that no reader takes it for done by counting results.
func (t *taskRun) queueChildren(ctx context.Context, unguarded []broker.Parcel, guarded []broker.Found) error {
	if job := t.x.Catalog.Job(t.job.Name); job == nil || !job.Grows {
		if err := t.x.Jobs.MarkGrowing(ctx, t.job.Name); err != nil {
			return err
		}
	}
	if len(unguarded) > 0 {
		if err := t.x.Queue.Publish(ctx, unguarded...); err != nil {
			return err
		}
	}
	if len(guarded) == 0 {
		return nil
	}
	return t.x.Frontiers.Admit(ctx, t.job, t.frontier(), slices.Clone(guarded))
}
