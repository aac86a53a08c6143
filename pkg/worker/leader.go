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
	cursor, err := w.scheduler.Cursor(ctx)
	if err != nil {
		return err
	}
	stream, err := w.broker.TaskStreamState(ctx)
	if err != nil {
		return err
	}
	// After a power cut the stream can be shorter than it was.
	tail := w.broker.TailParcels(ctx, min(cursor, stream.LastSeq))
	described := make(chan ratelimit.Parcel, indexBatch)
	go func() {
		defer close(described)
		for d := range tail.Messages {
			described <- w.describeParcel(d)
		}
	}()
	defer func() {
		cancel()
		for range described {
		}
	}()
	batch := make([]ratelimit.Parcel, 0, indexBatch)
	for first := range described {
		for batch = append(batch[:0], first); len(described) > 0 && len(batch) < indexBatch; {
			batch = append(batch, <-described)
		}
		if err := w.schedule(ctx, term, batch); err != nil && ctx.Err() == nil {
			return err
		} else if err != nil {
			break
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return tail.Err()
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
		w.broker.Wake()
	}
	return term.Advance(batch[len(batch)-1].Seq)
}

// describeParcel goes by the first task. A turn moves on any other that does not belong with it.
func (w *Worker) describeParcel(d broker.Delivery) ratelimit.Parcel {
	tasks := task.SplitParcel(d.Data())
	p := ratelimit.Parcel{Key: task.NoSite, Site: task.NoSite, Seq: d.Seq, Tasks: len(tasks)}
	if p.Job, _ = w.broker.Namespace.SplitTaskSubject(d.Subject()); !task.ValidName(p.Job) {
		p.Job = broker.StrayJob
		return p
	}
	t, next, err := openTask(tasks[0])
	if err != nil {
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
		w.broker.Wake()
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
