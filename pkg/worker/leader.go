package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const indexBatch = 2000

// lead does what one worker does for all: it indexes new parcels, reviews the sites whose
// settings change, and cleans up.
func (w *Worker) lead(term *ratelimit.Term) {
	w.leading.Add(1)
	defer w.leading.Add(-1)
	ctx, cancel := context.WithCancel(term.Context())
	defer cancel()
	defer context.AfterFunc(w.life, cancel)()
	var duties sync.WaitGroup
	for name, duty := range map[string]func(context.Context, *ratelimit.Term) error{
		"index new tasks": w.index, "apply changed settings": w.review, "clean up": w.tidy,
	} {
		duties.Go(func() {
			for ctx.Err() == nil {
				err := duty(ctx, term)
				if err != nil && sleep(ctx, time.Second) == nil && !errors.Is(err, ratelimit.ErrLapsed) {
					w.config.Log.Warn("cannot "+name+"; will try again", "error", err)
				}
			}
		})
	}
	duties.Wait()
}

// index adds the parcels after the cursor to the schedule. It returns when NATS has been away.
func (w *Worker) index(ctx context.Context, term *ratelimit.Term) error {
	ctx, cancel := w.broker.UntilReconnect(ctx)
	defer cancel()
	cursor, stored, err := w.scheduler.Position(ctx)
	if err != nil {
		return err
	}
	if rewound, err := w.broker.Queue.Rewound(ctx, cursor, stored.Time()); err != nil {
		return err
	} else if rewound {
		w.config.Log.Warn("NATS has lost its last writes; rebuilding the schedule")
		term.Rebuild()
		return nil
	}
	return w.broker.Queue.Follow(ctx, cursor, indexBatch, func(messages []broker.Message) error {
		batch := make([]ratelimit.Parcel, len(messages))
		for i, m := range messages {
			batch[i] = w.describeParcel(m)
		}
		return w.schedule(ctx, term, batch)
	})
}

func (w *Worker) schedule(ctx context.Context, term *ratelimit.Term, batch []ratelimit.Parcel) error {
	for i := range batch {
		if p := &batch[i]; w.rules.job(p.Job) == nil {
			if _, err := w.rules.readJob(ctx, p.Job, p.Seq); err != nil {
				return err
			}
		}
	}
	if err := term.Add(batch); err != nil {
		return err
	}
	if !w.config.Alone {
		w.broker.Fleet.Wake()
	}
	return term.Advance(batch[len(batch)-1].Seq)
}

// describeParcel goes by the first task. A mixed parcel belongs to no site, so a turn sorts its tasks out at once.
func (w *Worker) describeParcel(d broker.Message) ratelimit.Parcel {
	tasks := task.SplitParcel(d.Data)
	p := ratelimit.Parcel{Key: task.NoSite, Site: task.NoSite, Seq: d.Seq, Stored: ratelimit.InstantOf(d.Time), Tasks: len(tasks)}
	if p.Job, _ = w.broker.Namespace.SplitTaskSubject(d.Subject); !task.ValidName(p.Job) {
		p.Job = broker.StrayJob
		return p
	}
	t, next, err := openTask(tasks[0])
	if err != nil || t.State.Key == "" && mixed(t, next.Site(), tasks[1:]) { // tasks with keys were packed by us
		return p
	}
	p.Site, p.Priority, p.Downloader, p.Ahead = next.Site(), t.Priority, t.Downloader, t.State.Ahead
	if p.Key = w.rules.tokenKey(p.Site); p.Key != p.Site { // the sites of a budget can differ in downloader
		settings, _ := w.rules.settings(p.Site)
		p.Downloader = cmp.Or(p.Downloader, settings.Downloader)
	}
	p.NotBefore = notBefore(t)
	return p
}

// mixed reports whether any of the others would be scheduled differently from the first task.
func mixed(first *task.Task, site string, others [][]byte) bool {
	return slices.ContainsFunc(others, func(encoded []byte) bool {
		t, next, err := openTask(encoded)
		return err != nil || next.Site() != site || t.Downloader != first.Downloader || t.Priority != first.Priority || !t.NotBefore.Equal(first.NotBefore)
	})
}

// notBefore keeps a far date within what a sorted set's score holds exactly.
func notBefore(t *task.Task) ratelimit.Instant {
	const farthest = 1 << 53
	switch seconds := t.NotBefore.Unix(); {
	case seconds <= 0:
		return 0
	case seconds > farthest/1_000_000:
		return farthest
	}
	return ratelimit.InstantOf(t.NotBefore)
}

// review moves waiting sites when their settings change. It starts with all of them, as they
// may have changed while nobody led, and does each twice, as other workers hear a moment later.
func (w *Worker) review(ctx context.Context, term *ratelimit.Term) error {
	w.rules.takeChanged()
	for changed, repeat := map[string]bool{"*": true}, false; ; {
		var err error
		if changed["*"] {
			err = term.ReviewAll()
		} else {
			err = term.Review(slices.Collect(maps.Keys(changed)))
		}
		if err != nil {
			return err
		}
		w.broker.Fleet.Wake()
		var again <-chan time.Time
		if repeat {
			again = time.After(2 * time.Second)
		} else {
			clear(changed)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-again:
			repeat = false
		case <-w.rules.review:
			maps.Copy(changed, w.rules.takeChanged())
			repeat = true
		}
	}
}
