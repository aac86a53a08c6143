package leader

import (
	"cmp"
	"context"
	"slices"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/catalog"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const indexBatch = 2000

// index adds the parcels after the cursor to the schedule. It returns when NATS has been away.
func (l *leader) index(ctx context.Context) error {
	ctx, cancel := l.UntilReconnect(ctx)
	defer cancel()
	cursor, stored, err := l.Scheduler.Cursor(ctx)
	if err != nil {
		return err
	}
	rewound, err := l.Queue.Rewound(ctx, cursor, stored.Time())
	if err != nil {
		return err
	}
	if rewound {
		l.Log.Warn("NATS has lost its last writes; rebuilding the schedule")
		l.term.Rebuild()
		return nil
	}
	err = l.Queue.Follow(ctx, cursor, indexBatch, l.schedule)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// schedule needs nothing of NATS, so that no job's trouble there can hold up the others.
func (l *leader) schedule(messages []broker.Message) error {
	parcels := make([]scheduler.Parcel, 0, len(messages))
	for i := range messages {
		if broker.IsMarker(&messages[i]) {
			l.newSegments.Raise()
			continue
		}
		p := describe(&messages[i], l.Namespace, l.Catalog)
		if parcels = append(parcels, p); l.Catalog.Job(p.Job) == nil {
			l.newJobs.note(p.Job, p.Seq)
		}
	}
	if len(parcels) == 0 {
		return nil
	}
	if err := l.term.Add(parcels); err != nil {
		return err
	}
	l.Wake()
	return l.term.Advance(parcels[len(parcels)-1].Seq)
}

// describe goes by a parcel's first task. A mixed parcel belongs to no site, so a worker takes it at once and sorts its tasks out.
func describe(m *broker.Message, namespace task.Namespace, known *catalog.Catalog) scheduler.Parcel {
	tasks := task.SplitParcel(m.Data)
	p := scheduler.Parcel{Key: task.NoSite, Site: task.NoSite, Seq: m.Seq, Stored: ratelimit.InstantOf(m.Time), Tasks: len(tasks)}
	p.Job, _ = namespace.SplitTaskSubject(m.Subject)
	if !task.ValidName(p.Job) {
		p.Job = broker.StrayJob
		return p
	}
	t, next, err := lifecycle.Open(tasks[0])
	if err != nil || !lifecycle.HasKey(t) && mixed(t, next.Site(), tasks[1:]) { // seeders and workers mix none
		return p
	}
	p.Key, p.Site, p.NotBefore = known.HealthKey(p.Job, t, next), next.Site(), lifecycle.DueAt(t)
	if known.SiteState(p.Job, p.Site) == scheduler.Cancelled {
		p.NotBefore = 0
	}
	p.Priority, p.Downloader, p.Front, p.Returning = t.Priority, t.Downloader, t.State.Front, !t.State.WaitingSince.IsZero()
	if catalog.Shared(p.Key) { // the sites of a budget can differ in downloader
		settings, _ := known.Settings(p.Site)
		p.Downloader = cmp.Or(p.Downloader, settings.Downloader)
	}
	return p
}

// mixed reports whether any of the others would be scheduled differently from the first task.
func mixed(first *task.Task, site string, others [][]byte) bool {
	return slices.ContainsFunc(others, func(encoded []byte) bool {
		t, next, err := lifecycle.Open(encoded)
		return err != nil || next.Site() != site || t.Downloader != first.Downloader || t.Priority != first.Priority || !t.NotBefore.Equal(first.NotBefore)
	})
}
