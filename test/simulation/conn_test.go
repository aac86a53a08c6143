package simulation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/node"
)

// conn is one worker's connection to the model of NATS. Like the broker, it waits while NATS is away.
type conn struct {
	nats    *nats
	process *process
	// cuts counts the faults that keep it down.
	cuts int
	// session ends at the next reconnection.
	session    context.Context
	endSession context.CancelFunc
	// lastDelivery keeps what the server sends in order.
	lastDelivery time.Time

	newParcels clock.Signal
	onJobs     func(map[string]*broker.Job)
	onPauses   func([]broker.Pause)
	handlers   broker.FleetHandlers
}

func (n *nats) connect(p *process) *conn {
	c := &conn{nats: n, process: p, newParcels: clock.NewSignal()}
	c.onJobs, c.onPauses = func(map[string]*broker.Job) {}, func([]broker.Pause) {}
	c.handlers = broker.FleetHandlers{Announced: func(broker.WorkerInfo) {}, Woken: func() {}}
	c.session, c.endSession = context.WithCancel(context.Background())
	n.conns = append(n.conns, c)
	return c
}

func (c *conn) storage() node.Storage {
	return node.Storage{
		Namespace: namespace, Link: c, Queue: queue{c}, Backlog: segments{c}, Results: results{c}, Bodies: results{c}, Frontiers: queue{c},
		State: state{c}, Jobs: jobs{c}, Sites: siteStore{c}, Fleet: fleet{c},
	}
}

func (c *conn) close() {
	c.cuts++
	c.nats.conns = slices.DeleteFunc(c.nats.conns, func(other *conn) bool { return other == c })
}

func (c *conn) Connected() bool { return c.cuts == 0 }

func (c *conn) UntilReconnect(ctx context.Context) (context.Context, context.CancelFunc) {
	return clock.WithEither(ctx, c.process, c.session)
}

// mend undoes one cut. After the last, the watches read everything anew.
func (c *conn) mend() {
	c.cuts--
	c.deliver(func() {
		c.endSession()
		c.session, c.endSession = context.WithCancel(context.Background())
	})
	c.reloadJobs()
	c.reloadPauses()
}

func (c *conn) reloadJobs() {
	all := maps.Clone(c.nats.jobs)
	c.deliver(func() { c.onJobs(all) })
}

func (c *conn) reloadPauses() {
	all := slices.Collect(maps.Values(c.nats.pauses))
	c.deliver(func() { c.onPauses(all) })
}

func (c *conn) latency() time.Duration {
	return c.nats.between(50*time.Microsecond, 2*time.Millisecond)
}

// deliver runs f in the worker, a little later, unless the connection is down.
func (c *conn) deliver(f func()) {
	if !c.Connected() {
		return
	}
	if at := c.nats.now.Add(c.latency()); at.After(c.lastDelivery) {
		c.lastDelivery = at
	}
	c.process.After(c.lastDelivery.Sub(c.nats.now), f)
}

// travel takes a request or its reply across.
func (c *conn) travel(ctx context.Context) error {
	for wait := c.latency(); ; wait = 250 * time.Millisecond {
		if err := clock.Sleep(ctx, c.process, wait); err != nil || c.Connected() {
			return err
		}
	}
}

// call runs do in the server. Its caller may give up after that, and never learn of it.
func (c *conn) call(ctx context.Context, kind callKind, job string, do func() error) error {
	if err := c.travel(ctx); err != nil {
		return err
	}
	var err error
	if c.nats.broken[breakage{kind, job}] > 0 {
		err = fmt.Errorf("cannot %s: the stream is offline", kind)
	} else {
		err = do()
	}
	return cmp.Or(c.travel(ctx), err)
}

// inJob is a call to one of a job's own streams.
func (c *conn) inJob(ctx context.Context, kind callKind, job string, do func(*jobData) error) error {
	return c.call(ctx, kind, job, func() error {
		if data := c.nats.stored[job]; data != nil {
			return do(data)
		}
		return broker.ErrNoJob
	})
}

// ask is a call that cannot fail in the server.
func ask[T any](ctx context.Context, c *conn, read func() T) (value T, err error) {
	err = c.call(ctx, reading, "", func() error {
		value = read()
		return nil
	})
	if err != nil {
		return *new(T), err
	}
	return value, nil
}

func (c *conn) tell(ctx context.Context, write func()) error {
	return c.call(ctx, reading, "", func() error {
		write()
		return nil
	})
}
