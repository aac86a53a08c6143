package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/internal/backlog"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/frontier"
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
	// A window that has outgrown the memory is a bulk load. It goes on while the workers have other
	// work, so that each site's tasks are brought together from all over the list.
	maxBulkAge = 15 * time.Minute
	bulkLull   = 2 * time.Second
)

// window groups a stretch of the input by site. It has one owner at a time: fill, which adds
// tasks to it, lends it to pump while waiting for the source, so that a lull can end it.
type window struct {
	s      *seeding
	source Source
	sorter *broker.Sorter
	// seeds are the window's URLs that start a crawl or are sitemaps.
	seeds []frontier.Seed

	// read counts the input's tasks so far, and digest identifies them.
	read, rejected int64
	digest         uint64
	// discovers is set once a task has started a crawl or been a sitemap.
	discovers bool
	baseline  string
}

func newWindow(s *seeding, source Source) *window {
	return &window{s: s, source: source, sorter: broker.NewSorter(s.run.Job, windowMemory)}
}

// pump queues the input, a window at a time. It owns the window when it returns. fill has then
// ended, or will as soon as the source returns, which may be never.
func (w *window) pump(ctx context.Context) error {
	defer w.sorter.Close()
	timer := windowTimer{maxAge: firstWindowAge, opened: time.Now(), start: w.s.checkpoint.End}
	lent, ended := make(chan *window, 1), make(chan error, 1)
	defer close(lent)
	go func() { ended <- w.fill(ctx, lent) }()
	ticker := time.NewTicker(lull)
	defer ticker.Stop()
	for {
		select {
		case err := <-ended:
			return err
		case <-ctx.Done():
		case <-ticker.C:
		}
		select {
		case err := <-ended:
			return err
		case <-lent:
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		due := timer.due(w.s.checkpoint.End, w.read, time.Now())
		if w.sorter.Spilled() && w.read > w.s.checkpoint.End {
			due = timer.bulkDue(time.Now(), func() bool { return w.s.fleetRunsShort(ctx) })
		}
		if due {
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
		lent <- w
	}
}

// windowTimer ends windows by their age.
type windowTimer struct {
	maxAge time.Duration
	opened time.Time
	// start and read are what due was last given.
	start, read int64
	// moved is when read last changed, and asked when bulkDue last called runsShort.
	moved, asked time.Time
}

// bulkDue overrules due, which must be called first, for a bulk load.
func (t *windowTimer) bulkDue(now time.Time, runsShort func() bool) bool {
	age := now.Sub(t.opened)
	if age > maxBulkAge || now.Sub(t.moved) > bulkLull {
		return true
	}
	if age < maxWindowAge || now.Sub(t.asked) < time.Second {
		return false
	}
	t.asked = now
	return runsShort()
}

// due reports whether to end the window that has the input's tasks from start up to read.
func (t *windowTimer) due(start, read int64, now time.Time) bool {
	stalled := read == t.read
	if t.read = read; !stalled {
		t.moved = now
	}
	if read <= start || start != t.start {
		t.opened, t.start = now, start
		return false
	}
	age := now.Sub(t.opened)
	if age <= t.maxAge && (!stalled || age <= (t.maxAge-firstWindowAge)/20) {
		return false
	}
	t.maxAge = firstWindowAge
	if read-start >= manyTasks {
		t.maxAge = maxWindowAge
	}
	return true
}

// fill reads the source to its end. What was read before an error is queued too.
func (w *window) fill(ctx context.Context, lent chan *window) error {
	source := w.source
	for {
		lent <- w
		t, err := source.Next()
		if <-lent == nil {
			return nil // pump has returned
		}
		if err != nil {
			return w.end(ctx, err)
		}
		if err := w.add(ctx, t); err != nil {
			return err
		}
	}
}

func (w *window) end(ctx context.Context, cause error) error {
	if errors.Is(cause, io.EOF) {
		cause = nil
	}
	switch at := w.s.checkpoint; {
	case w.read < at.End && cause == nil:
		return w.differs()
	case w.read > at.End:
		return errors.Join(cause, w.flush(ctx))
	}
	return cause
}

func (w *window) differs() error {
	if w.s.options.Key != "" {
		return ErrKeyReused
	}
	return fmt.Errorf("this input differs from that of an interrupted run, which had queued %d tasks: "+
		"give the same input to resume it, or give it up with `seeder close --job %s`", w.s.queued.Load(), w.s.run.Job)
}

func digestWith(digest uint64, t *task.Task) uint64 {
	return xxh3.HashStringSeed(t.URL, xxh3.HashStringSeed(t.ID, digest))
}

func (w *window) add(ctx context.Context, t *task.Task) error {
	at := w.s.checkpoint
	w.read++
	w.digest = digestWith(w.digest, t)
	if t.Leads() && !w.discovers {
		w.discovers = true
		if err := w.s.broker.Jobs.MarkGrowing(ctx, w.s.run.Job); err != nil {
			return err
		}
	}
	if w.read <= at.Start {
		return nil
	}
	if err := w.pack(ctx, t); err != nil {
		return err
	}
	switch room, err := w.sorter.MakeRoom(); {
	case err != nil:
		return err
	case w.read == at.End && w.digest != at.Digest:
		return w.differs()
	case w.read == at.End: // the window that an interrupted run was storing
		return w.store(ctx)
	case w.read > at.End && !room:
		return w.flush(ctx)
	}
	return nil
}

// flush ends the window with the tasks read so far.
func (w *window) flush(ctx context.Context) error {
	set, err := w.s.broker.Backlog.WorkingSet(ctx)
	if err != nil {
		return err
	}
	at := w.s.checkpoint
	at.Segments = backlog.SegmentSizeFor(set, w.sorter.MostParcels())
	at.Start, at.End, at.Digest, at.Parcels, at.Guesses = at.End, w.read, w.digest, 0, true
	return w.store(ctx)
}

func (w *window) store(ctx context.Context) error {
	err := w.s.store(ctx, w.sorter, w.seeds)
	w.seeds = w.seeds[:0]
	return err
}

// pack names a task and puts it in its site's parcel. One that is not valid travels too, and gets its result.
func (w *window) pack(ctx context.Context, given *task.Task) error {
	t, limit := *given, w.s.broker.Queue.MaxTask()
	t.Job, t.State = "", task.State{Key: w.s.run.ID + "." + strconv.FormatInt(w.read, 10)}
	if at := w.s.checkpoint; given.SchemeGuessed() && (w.read > at.End || at.Guesses) { // a window is resumed as it was first packed
		t.MarkSchemeGuessed()
	}
	u, err := t.Validate()
	if given.State.Rejected != "" {
		err = errors.New(given.State.Rejected)
	}
	if err == nil {
		if err := w.prepare(ctx, &t, u); err != nil {
			return err
		}
		if err = w.sorter.Add(u.Site(), &t, limit); err == nil {
			return nil
		}
		err = fmt.Errorf("task %d is %s", w.read, tooLarge(limit))
	}
	w.rejected++
	if w.s.options.Rejected != nil {
		w.s.options.Rejected(err.Error())
	}
	// These cuts decide the sizes of parcels, which a resumed run must pack as the interrupted one did.
	stub := task.Task{ID: fmt.Sprintf("%.250s", t.ID), URL: fmt.Sprintf("%.2000s", task.WithoutCredentials(t.URL)), Meta: t.Meta}
	stub.State = task.State{Key: t.State.Key, Rejected: fmt.Sprintf("%.2000s", err)}
	if w.sorter.Add(task.NoSite, &stub, limit) == nil {
		return nil
	}
	stub.Meta = nil
	return w.sorter.Add(task.NoSite, &stub, limit)
}

// prepare gives a task its validators, and what the tasks that it leads to will need.
func (w *window) prepare(ctx context.Context, t *task.Task, u task.URL) (err error) {
	since := w.s.options.Since
	if since != nil && t.Since == nil && t.Verb() == http.MethodGet { // a URL alone does not identify a POST
		if validators, ok := since.validators[frontier.Hash(u.String())]; ok {
			t.Since = &validators
		}
	}
	if !t.Leads() {
		return nil
	}
	if since != nil && w.baseline == "" {
		w.baseline, err = w.s.broker.State.StoreBaseline(ctx, w.s.run, since.validators)
		err = errors.Join(err, w.s.broker.State.StoreEarlier(ctx, w.s.run, since.found))
	}
	t.State.Frontier, t.State.Baseline = w.s.run.ID, w.baseline
	w.seeds = append(w.seeds, frontier.Seed{Hash: frontier.Hash(u.String()), Site: frontier.IDOf(u.Site())})
	return err
}
