package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The larger a window, the fewer parcels a shuffled input makes. The first is small, so that
// fetching starts at once, and so are all those of a slow source. A lull in the input ends one too.
const (
	firstWindowAge = 200 * time.Millisecond
	maxWindowAge   = 20 * time.Second
	windowMemory   = 96 << 20
	// manyTasks in one window show a source that is worth waiting for.
	manyTasks = 5000
	lull      = 10 * time.Millisecond
)

// window groups a stretch of the input by site. One goroutine fills it, and pump stores it.
type window struct {
	s        *seeding
	ctx      context.Context
	source   Source
	rejected atomic.Int64
	// discovers is set once a task may lead to others.
	discovers atomic.Bool
	baseline  string

	mu     sync.Mutex
	sorter *broker.Sorter
	seeds  []uint64
	read   int64
	digest uint64
	// waiting is set while the source is being asked for a task.
	waiting atomic.Bool
	// closed is the error after which nothing more is stored.
	closed error
}

func newWindow(s *seeding, source Source) *window {
	return &window{s: s, source: source, sorter: broker.NewSorter(s.run.Job, windowMemory)}
}

// pump queues the input, a window at a time.
func (w *window) pump(ctx context.Context) error {
	w.ctx = ctx
	age, opened, start, seen := firstWindowAge, time.Now(), w.s.checkpoint.End, int64(0)
	ended := make(chan error, 1)
	go func() { ended <- w.fill() }()
	defer w.close()
	ticker := time.NewTicker(lull)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case err := <-ended:
			return err
		case <-ticker.C:
		}
		err := w.with(func() error {
			stalled := w.read == seen && w.waiting.Load()
			if seen = w.read; w.read <= w.s.checkpoint.End || start != w.s.checkpoint.End {
				opened, start = time.Now(), w.s.checkpoint.End
			} else if time.Since(opened) > age || stalled && time.Since(opened) > (age-firstWindowAge)/20 {
				if age = firstWindowAge; w.read-start >= manyTasks {
					age = maxWindowAge
				}
				return w.flush()
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}

// close does not wait for fill, as the source may block for ever.
func (w *window) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = context.Canceled
	w.sorter.Close()
}

func (w *window) with(do func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed == nil {
		w.closed = do()
	}
	return w.closed
}

// fill reads the source to its end. What was read before an error is queued too.
func (w *window) fill() error {
	for {
		w.waiting.Store(true)
		t, err := w.source.Next()
		w.waiting.Store(false)
		if err != nil {
			return w.with(func() error { return w.end(err) })
		}
		if err := w.with(func() error { return w.add(t) }); err != nil {
			return err
		}
	}
}

func (w *window) end(cause error) error {
	if errors.Is(cause, io.EOF) {
		cause = nil
	}
	switch at := w.s.checkpoint; {
	case w.read < at.End && cause == nil:
		return w.differs()
	case w.read > at.End:
		return errors.Join(cause, w.flush())
	}
	return cause
}

func (w *window) differs() error {
	return fmt.Errorf("this input differs from that of an interrupted run, which had queued %d tasks: "+
		"give the same input to resume it, or give it up with `seeder close --job %s`", w.s.queued.Load(), w.s.run.Job)
}

func (w *window) add(t *task.Task) error {
	at := w.s.checkpoint
	w.read++
	w.digest = xxh3.HashStringSeed(t.URL, xxh3.HashStringSeed(t.ID, w.digest))
	if (t.Crawl != nil || t.Sitemap) && !w.discovers.Swap(true) {
		if _, err := w.s.broker.Jobs.Update(w.ctx, w.s.run.Job, func(job *broker.Job) error { job.Grows = true; return nil }); err != nil {
			return err
		}
	}
	if w.read <= at.Start {
		return nil
	}
	if err := w.pack(t); err != nil {
		return err
	}
	switch room, err := w.sorter.MakeRoom(); {
	case err != nil:
		return err
	case w.read == at.End && w.digest != at.Digest:
		return w.differs()
	case w.read == at.End: // the window that an interrupted run was storing
		return w.store()
	case w.read > at.End && !room:
		return w.flush()
	}
	return nil
}

// flush ends the window with the tasks read so far.
func (w *window) flush() error {
	at := w.s.checkpoint
	at.Start, at.End, at.Digest, at.Parcels = at.End, w.read, w.digest, 0
	return w.store()
}

func (w *window) store() error {
	err := w.s.store(w.ctx, w.sorter, w.seeds)
	w.seeds = w.seeds[:0]
	return err
}

// pack names a task and puts it in its site's parcel. One that is not valid travels too, and gets its result.
func (w *window) pack(given *task.Task) error {
	t := *given
	t.Job, t.State = "", task.State{Key: w.s.run.ID + "." + strconv.FormatInt(w.read, 10)}
	u, err := t.Validate()
	if given.State.Rejected != "" {
		err = errors.New(given.State.Rejected)
	}
	if err == nil {
		if err := w.prepare(&t, u); err != nil {
			return err
		}
		if err = w.sorter.Add(u.Site(), &t, task.MaxTaskBytes); err == nil {
			return nil
		}
		err = fmt.Errorf("task %d is larger than %d bytes", w.read, task.MaxTaskBytes)
	}
	if w.rejected.Add(1); w.s.options.Rejected != nil {
		w.s.options.Rejected(err.Error())
	}
	stub := task.Task{ID: fmt.Sprintf("%.250s", t.ID), URL: fmt.Sprintf("%.2000s", task.WithoutCredentials(t.URL)), Meta: t.Meta}
	stub.State = task.State{Key: t.State.Key, Rejected: fmt.Sprintf("%.2000s", err)}
	if w.sorter.Add(task.NoSite, &stub, task.MaxTaskBytes) == nil {
		return nil
	}
	stub.Meta = nil
	return w.sorter.Add(task.NoSite, &stub, task.MaxTaskBytes)
}

// prepare gives a task its validators, and what the tasks that it leads to will need.
func (w *window) prepare(t *task.Task, u task.URL) (err error) {
	since := w.s.options.Since
	if since != nil && t.Since == nil && t.Verb() == http.MethodGet { // a URL alone does not identify a POST
		if validators, ok := since.validators[broker.URLHash(u.String())]; ok {
			t.Since = &validators
		}
	}
	if t.Crawl == nil && !t.Sitemap {
		return nil
	}
	if since != nil && w.baseline == "" {
		w.baseline, err = w.s.broker.State.StoreBaseline(w.ctx, w.s.run, since.validators)
	}
	t.State.Frontier, t.State.Baseline, w.seeds = w.s.run.ID, w.baseline, append(w.seeds, broker.URLHash(u.String()))
	return err
}
