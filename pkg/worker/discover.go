package worker

import (
	"cmp"
	"context"
	"math"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// maxSitemaps ends a set of sitemap indexes that lead to each other without end.
const maxSitemaps = 1_000_000

// Discover queues the tasks that this one has found. It is part of plugins.Runtime.
func (e *errand) Discover(ctx context.Context, children []*task.Task) error {
	if !e.job.Grows && len(children) > 0 {
		if err := e.w.broker.Jobs.MarkGrowing(ctx, e.job.Name); err != nil {
			return e.own(err)
		}
	}
	name := cmp.Or(e.task.State.Frontier, e.task.State.Key)
	var guarded []broker.Found
	plain := broker.Packer{Job: e.job.Name}
	for _, child := range children {
		t, site := *child, task.NoSite
		if u, err := task.ParseURL(t.URL); err == nil && t.State.Rejected == "" {
			site = u.Site()
		}
		t.Job, t.State.Frontier, t.State.Key = "", name, broker.FoundKey(name, t.URL)
		budget := task.DefaultMaxPages
		switch {
		case t.Sitemap:
			budget = maxSitemaps
		case t.Crawl != nil:
			budget = cmp.Or(t.Crawl.MaxPages, budget)
		case e.task.Sitemap:
			// The pages of sitemaps can be far too many to remember. One that is listed twice has one key, so one result.
			if err := plain.Add(site, &t, e.w.broker.Queue.MaxMessage()); err != nil {
				return err
			}
			continue
		}
		guarded = append(guarded, broker.Found{Site: site, Hash: broker.URLHash(t.URL), Task: &t, Budget: budget})
	}
	if err := e.w.broker.Queue.Publish(ctx, plain.TakeAll()...); err != nil || len(guarded) == 0 {
		return e.own(err)
	}
	if own, err := task.ParseURL(e.task.URL); err == nil && e.task.State.Frontier == "" { // a seed that was published directly
		guarded = append([]broker.Found{{Hash: broker.URLHash(own.String()), Budget: math.MaxInt}}, guarded...)
	}
	return e.own(e.w.broker.Frontiers.Admit(ctx, &e.job.Job, name, guarded))
}
