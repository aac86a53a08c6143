package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// UncollectedLife is how long Do's job keeps a result whose caller had stopped waiting.
const UncollectedLife = time.Hour

// Pending is Do's error for a task that is queued and has no result yet. Scan finds that by its Key, After a cursor.
type Pending struct {
	Key   string
	After Cursor
}

func (*Pending) Error() string { return "the task has no result yet" }

// Do fetches one task and hands its result to handle, or returns a *Pending after the wait. The job is
// for such calls alone: Do makes it, keeps it open, and deletes each result that has been handled.
func (c *Client) Do(ctx context.Context, job string, t task.Task, wait time.Duration, handle Handler) error {
	t.Job, t.State = "", task.State{Key: strings.ToLower(rand.Text()), AsGet: t.SchemeGuessed()}
	u, err := t.Validate()
	packer := broker.Packer{Job: job}
	if err == nil {
		err = packer.Add(u.Site(), &t, c.broker.Queue.MaxTask())
	}
	if err != nil {
		return err
	}
	d, err := c.calls.dispatcher(ctx, c, job)
	if err != nil {
		return err
	}
	answer, after := make(chan broker.Message, 1), d.cursor.Load()
	d.waiting.Store(t.State.Key, answer)
	defer d.waiting.Delete(t.State.Key)
	if err := c.broker.Queue.PublishNew(ctx, packer.TakeAll()...); err != nil {
		return err
	}
	patience := time.NewTimer(wait)
	defer patience.Stop()
	select {
	case m := <-answer:
		result, err := c.decode(ctx, job, m.Data)
		if err == nil {
			err = handle(result)
		}
		if err == nil {
			d.noteHandled(m.Seq, result)
		}
		return err
	case <-d.ended:
		return fmt.Errorf("job %s: %w", job, d.err)
	case <-patience.C:
		return &Pending{Key: t.State.Key, After: Cursor(after)}
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// calls has a dispatcher for each job that Do has used.
type calls struct {
	mu          sync.Mutex
	dispatchers map[string]*dispatcher
	running     sync.WaitGroup
}

// dispatcher reads a job's results, and passes each to the call that waits for it.
type dispatcher struct {
	// ready is closed once it reads, and ended once err is set.
	ready, ended chan struct{}
	err          error
	stop         context.CancelFunc
	waiting      sync.Map
	cursor       atomic.Uint64

	mu      sync.Mutex
	handled []uint64
	chunked []*task.FetchResult
}

func (cs *calls) dispatcher(ctx context.Context, c *Client, job string) (*dispatcher, error) {
	cs.mu.Lock()
	d := cs.dispatchers[job]
	if d == nil {
		d = cs.start(c, job)
	}
	cs.mu.Unlock()
	select {
	case <-d.ready:
		return d, nil
	case <-d.ended:
		return nil, d.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (cs *calls) start(c *Client, job string) *dispatcher {
	ctx, stop := context.WithCancel(context.Background())
	d := &dispatcher{ready: make(chan struct{}), ended: make(chan struct{}), stop: stop}
	if cs.dispatchers == nil {
		cs.dispatchers = map[string]*dispatcher{}
	}
	cs.dispatchers[job] = d
	cs.running.Go(func() {
		defer stop()
		d.err = d.run(ctx, c, job)
		cs.mu.Lock()
		delete(cs.dispatchers, job)
		cs.mu.Unlock()
		close(d.ended)
	})
	return d
}

func (cs *calls) close() {
	cs.mu.Lock()
	for _, d := range cs.dispatchers {
		d.stop()
	}
	cs.mu.Unlock()
	cs.running.Wait()
}

func (d *dispatcher) run(ctx context.Context, c *Client, job string) error {
	if err := broker.CheckJobName(job); err != nil {
		return err
	}
	if err := c.OpenJob(ctx, job, &Retention{MaxAge: UncollectedLife}); err != nil {
		return err
	}
	after, err := c.broker.Results.Ever(ctx, job)
	if err != nil {
		return err
	}
	d.cursor.Store(after)
	ctx, cancel := context.WithCancelCause(ctx)
	var tidying sync.WaitGroup
	defer tidying.Wait()
	defer cancel(nil)
	tidying.Go(func() { cancel(d.tidy(ctx, c, job)) })
	tail := c.broker.Results.Tail(ctx, job, broker.ResultFilter{}, after)
	defer tail.Stop()
	close(d.ready)
	for m := range tail.Messages {
		if answer, awaited := d.waiting.LoadAndDelete(m.ID); awaited {
			answer.(chan broker.Message) <- m.Message
		}
		d.cursor.Store(m.Seq)
	}
	return cmp.Or(context.Cause(ctx), tail.Err())
}

func (d *dispatcher) noteHandled(seq uint64, result *task.FetchResult) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.handled = append(d.handled, seq); broker.ChunkedBytes(result) > 0 {
		d.chunked = append(d.chunked, result)
	}
}

// tidy deletes the results that are handled, until the job has been removed or stopped. The next call then opens it anew.
func (d *dispatcher) tidy(ctx context.Context, c *Client, name string) error {
	first, err := c.broker.Jobs.Get(ctx, name)
	for err == nil {
		if err := clock.Sleep(ctx, clock.System, time.Second/2); err != nil {
			return err
		}
		d.mu.Lock()
		handled, chunked := d.handled, d.chunked
		d.handled, d.chunked = nil, nil
		d.mu.Unlock()
		var job *broker.Job
		if job, err = c.broker.Jobs.Get(ctx, name); err == nil && (!job.Created.Equal(first.Created) || job.State == broker.Cancelled) {
			return broker.Refusef("the job has been cancelled or removed")
		} else if err != nil {
			break
		}
		slices.Sort(handled)
		_ = c.broker.Results.Delete(ctx, name, handled) // what is left expires
		for _, result := range chunked {
			_ = c.broker.Bodies.Discard(ctx, result) // likewise
		}
	}
	return err
}
