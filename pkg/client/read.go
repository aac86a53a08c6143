package client

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/keyset"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Handler takes one result, whose page can be read until it returns. An error ends the reading.
type Handler func(*task.FetchResult) error

// ReadOptions adjust Read and Fetch. The zero value reads all that is stored now.
type ReadOptions struct {
	// Follow waits for the job to exist, and goes on until it is done.
	Follow bool
	// Outcomes and Sites select results. An empty list matches all.
	Outcomes []task.Outcome
	Sites    []string
	// Kinds leaves only the results with one of these kinds of error. It is not for a group.
	Kinds []task.Kind
	// Group shares the results among all readers of that name, and resumes where they stopped.
	// A result counts as read once its handler and Commit have returned, so after a crash one may come twice.
	Group string
	// Discard deletes the job's results soon after they are handled and committed, whatever the
	// filters. It is for a job with one reader, outside a group, that will not resume.
	Discard bool

	// Resume is asked once, before any result, for the cursor to go on after. reading
	// identifies the job or run: a cursor of another is worthless, and zero is the start.
	Resume func(reading string) (Cursor, error)
	// Commit is called within 10 ms of a result, and at the end, to make lasting what has been handled.
	Commit func(Cursor) error
	// Sync is called after Commit and before NATS lets results go, in a group or with Discard.
	// It is for what costs too much to do in each Commit, such as syncing a file.
	Sync func() error
	// Hold, if set, is called every second and after each of a group's batches, and with final set at the end.
	// It counts the latest results that are handled but not yet safe, which a group does not acknowledge.
	Hold func(final bool) (int, error)
	// Waiting hears that a job to follow does not exist yet.
	Waiting func()
	// Crawled is called at the end, if the job is done and its tasks have led to others.
	Crawled func(*CrawlReport)
}

// Cursor is a place in a job's results.
type Cursor uint64

func (o *ReadOptions) filter() broker.ResultFilter {
	return broker.ResultFilter{Outcomes: o.Outcomes, Sites: o.Sites}
}

// Read hands a job's results to handle in the order stored. Outside a group each task comes
// once, and again only after Retry.
func (c *Client) Read(ctx context.Context, job string, options ReadOptions, handle Handler) error {
	if options.Follow {
		if err := c.awaitJob(ctx, job, options.Waiting); err != nil {
			return err
		}
	}
	record, err := c.broker.Jobs.Get(ctx, job)
	if err != nil {
		return err
	}
	r := &reading{Client: c, job: job, options: options, handle: handle, name: fmt.Sprint(job, " ", record.Created.UnixNano())}
	r.awaitEnd = func(context.Context) error { return nil }
	if options.Follow {
		r.awaitEnd = func(ctx context.Context) error { return c.Wait(ctx, job) }
	}
	if options.Group != "" {
		err = r.share(ctx)
	} else {
		err = r.run(ctx)
	}
	if err != nil || options.Crawled == nil {
		return err
	}
	return r.reportIfDone(ctx)
}

func (r *reading) reportIfDone(ctx context.Context) error {
	job, err := r.broker.Jobs.Get(ctx, r.job)
	if err != nil || !job.Grows {
		return err
	}
	if left, err := r.broker.Queue.HasTasks(ctx, r.job); left || err != nil {
		return err
	}
	o := &r.options
	return r.report(ctx, o.Group == "" && len(o.Outcomes)+len(o.Sites)+len(o.Kinds) == 0 && job.Retention == Retention{})
}

// Fetch adds a source's tasks to a job and hands their results, and no others, to handle.
// The tasks that they lead to count as theirs, and if there are any it waits for the whole job.
// If it is interrupted, the same call with the same AddOptions.Input carries on.
func (c *Client) Fetch(ctx context.Context, job string, source Source, add AddOptions, read ReadOptions, handle Handler) (Added, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := c.beginSeeding(ctx, job, source, add, "")
	if err != nil {
		return Added{}, err
	}
	r := &reading{Client: c, job: job, options: read, handle: handle, name: job + " " + s.run.ID, prefix: s.run.ID}
	r.cursor, r.total = s.run.ResultsAfter, make(chan int64, 1)
	r.hasGrown = func(ctx context.Context) (bool, error) { return c.broker.Frontiers.HasGrown(ctx, s.run) }
	var seedErr error
	seeded := make(chan struct{})
	go func() {
		defer close(seeded)
		if seedErr = s.seed(ctx); seedErr == nil && !s.window.discovers {
			r.total <- s.queued.Load()
		}
	}()
	r.awaitEnd = func(ctx context.Context) error {
		select {
		case <-seeded:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		return c.Drain(ctx, job)
	}
	err = r.run(ctx)
	if err != nil {
		cancel()
	}
	<-seeded
	if err == nil {
		err = seedErr
	}
	if err == nil && (s.window.discovers || r.count > s.queued.Load()) {
		err = r.report(ctx, true)
	}
	if err == nil {
		err = c.broker.Runs.Drop(ctx, s.run)
	}
	return s.added(), err
}

// reading is one pass over a job's results.
type reading struct {
	*Client
	job, name string
	options   ReadOptions
	handle    Handler
	// prefix, if set, starts the keys of the results that count.
	prefix string
	// awaitEnd returns when no more results will be stored.
	awaitEnd func(context.Context) error
	// total may bring the number of tasks that count. Their results are then the last, unless hasGrown.
	total    chan int64
	hasGrown func(context.Context) (bool, error)

	// seen has the tasks so far, or if forgets is set, only the recent ones.
	seen    keyset.Set
	forgets bool
	// taking is the sequence of the result being handled.
	taking            uint64
	count             int64
	lastRound         int
	cursor, committed uint64
	discarded         uint64
	// handled are the results with chunked bodies that are still to be discarded, and handledBytes the size of all that are.
	handled      []*task.FetchResult
	handledBytes int64
}

// watchForEnd calls awaitEnd in the background, until stop is called.
func (r *reading) watchForEnd(ctx context.Context) (ended <-chan error, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	verdict := make(chan error, 1)
	var watching sync.WaitGroup
	watching.Go(func() { verdict <- r.awaitEnd(ctx) })
	return verdict, func() { cancel(); watching.Wait() }
}

// run reads outside a group.
func (r *reading) run(parent context.Context) (err error) {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	if err := r.resume(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.commit()) }()
	tail := r.broker.Results.Tail(ctx, r.job, r.options.filter(), r.cursor)
	defer tail.Stop()
	ended, stop := r.watchForEnd(ctx)
	defer stop()
	second, pause := time.NewTicker(time.Second), time.NewTimer(time.Hour)
	defer second.Stop()
	defer pause.Stop()

	var verdict error
	over, last, total := false, uint64(0), int64(-1)
	for err == nil && (!over || r.cursor < last) {
		if r.count == total {
			if grown, err := r.hasGrown(ctx); !grown {
				return err
			}
			total = -1
		}
		recount := false
		select {
		case d, ok := <-tail.Messages:
			if !ok {
				return tail.Err()
			}
			idle := r.cursor == r.committed
			err = r.take(ctx, d)
			if err == nil && r.handledBytes >= discardBytes {
				err = r.discard(ctx)
			}
			if idle {
				pause.Reset(10 * time.Millisecond)
			}
		case <-pause.C:
			err = r.commit()
		case total = <-r.total:
		case verdict = <-ended:
			over, recount = true, true
			if !errors.Is(verdict, ErrIncomplete) {
				err = verdict
			}
		case <-second.C:
			recount = over // the last result may have been removed
			if _, err = r.hold(false); err == nil {
				err = r.discard(ctx)
			}
		}
		if recount && err == nil {
			last, err = r.broker.Results.Last(ctx, r.job, r.options.filter())
		}
	}
	if err != nil {
		return err
	}
	return verdict
}

// fresh reports whether a result is the first for one of the tasks that count.
func (r *reading) fresh(d broker.Delivery) bool {
	id := d.ID
	if id == "" {
		return r.prefix == ""
	}
	round, key, retried := strings.Cut(id, ":")
	if retried {
		number, _ := strconv.Atoi(strings.TrimPrefix(round, "r")) // zero for an id that no worker made
		r.lastRound = max(r.lastRound, number)
	} else {
		key = id
	}
	if !strings.HasPrefix(key, r.prefix) || !r.seen.Add(id) {
		return false
	}
	if !retried {
		r.count++
	}
	return true
}

func (r *reading) take(ctx context.Context, d broker.Delivery) error {
	if r.forgets && r.count >= maxScanned {
		r.seen, r.count = keyset.Set{}, 0
	}
	if r.taking = d.Seq; r.fresh(d) {
		if err := r.deliver(ctx, d.Data); err != nil {
			return err
		}
	}
	r.cursor = d.Seq
	return nil
}

func (r *reading) deliver(ctx context.Context, data []byte) error {
	result, err := r.decode(ctx, r.job, data)
	if err != nil || !hasKind(result, r.options.Kinds) {
		return err
	}
	if err := r.handle(result); err != nil || !r.options.Discard {
		return err
	}
	r.handledBytes += int64(len(data))
	if chunked := broker.ChunkedBytes(result); chunked > 0 {
		r.handled, r.handledBytes = append(r.handled, result), r.handledBytes+chunked
	}
	return nil
}

// discardBytes of handled results are discarded without waiting for the next second.
const discardBytes = 64 << 20

func (r *reading) discard(ctx context.Context) error {
	if !r.options.Discard || r.discarded == r.cursor {
		return nil
	}
	if err := r.commit(); err != nil {
		return err
	}
	if err := r.sync(); err != nil {
		return err
	}
	for _, result := range r.handled {
		if err := r.broker.Bodies.Discard(ctx, result); err != nil {
			return err
		}
	}
	r.discarded, r.handled, r.handledBytes = r.cursor, nil, 0
	return r.broker.Results.Discard(ctx, r.job, r.discarded)
}

func (r *reading) hold(final bool) (int, error) {
	if r.options.Hold == nil {
		return 0, nil
	}
	if err := r.commit(); err != nil {
		return 0, err
	}
	return r.options.Hold(final)
}

func (r *reading) sync() error {
	if r.options.Sync == nil {
		return nil
	}
	return r.options.Sync()
}

func (r *reading) commit() error {
	fresh := r.committed != r.cursor
	r.committed = r.cursor
	if r.options.Commit == nil || !fresh {
		return nil
	}
	return r.options.Commit(Cursor(r.cursor))
}

// resume skips to the caller's cursor, and notes the tasks before it so that none comes again.
func (r *reading) resume(ctx context.Context) error {
	r.committed = r.cursor
	if r.options.Resume == nil {
		return nil
	}
	after, err := r.options.Resume(r.name)
	if err != nil || uint64(after) <= r.cursor {
		return err
	}
	err = r.broker.Results.Skim(ctx, r.job, r.options.filter(), r.cursor, uint64(after), func(d broker.Delivery) { r.fresh(d) })
	r.cursor, r.committed = uint64(after), uint64(after)
	return err
}
