package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/catalog"
	"github.com/fetchpoint/fetchpoint/internal/executor"
	"github.com/fetchpoint/fetchpoint/internal/node"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
)

const lease = scheduler.DefaultLease

// worker is one process of the fleet: a real node, on models of its connections.
type worker struct {
	*process
	world *world
	id    string
	conn  *conn
	node  *node.Node
	// redisCuts counts the faults that keep it from Redis.
	redisCuts int
	// offline is set while its own network is broken, and dead once it has been killed.
	offline, dead bool
	// troubles are when it was killed, frozen or cut off, which excuses what it could not have known or stored.
	troubles []*period
	stop     context.CancelFunc
	stopping bool
}

// period has no end while it lasts.
type period struct{ from, to time.Time }

func (p *period) overlaps(from, to time.Time) bool {
	return !p.from.After(to) && (p.to.IsZero() || !p.to.Before(from))
}

func (w *worker) troubled(from, to time.Time) bool {
	return slices.ContainsFunc(w.troubles, func(p *period) bool { return p.overlaps(from, to) })
}

// trouble notes a fault, and returns the function that notes its end.
func (w *worker) trouble() (end func()) {
	p := &period{from: w.now}
	w.troubles = append(w.troubles, p)
	return func() { p.to = w.now }
}

func (w *world) startWorker() {
	w.started++
	k := &worker{process: &process{timeline: w.timeline}, world: w, id: fmt.Sprint("w", w.started)}
	k.conn = w.nats.connect(k.process)
	var ctx context.Context
	ctx, k.stop = context.WithCancel(context.Background())
	w.workers = append(w.workers, k)
	config := node.Config{
		Clock: k.process, Log: slog.New(slog.DiscardHandler), Storage: k.conn.storage(), Store: redisLink{w.redis, k}, Lease: lease, Grace: 5 * time.Second,
		Self:     broker.WorkerInfo{ID: k.id, Started: w.now, Downloaders: []string{fetcher.HTTP}},
		Settings: catalog.Settings{Defaults: &defaults, Sites: siteLayers()},
		Executor: executor.Options{
			Limits:      pick(w.timeline, executor.Limits{Fetches: 2}, executor.Limits{Fetches: 8}, executor.Limits{Leases: 12, Active: 4}, executor.Limits{Leases: 99, Active: 99}),
			Downloaders: &executor.Downloaders{ByName: map[string]fetcher.Downloader{fetcher.HTTP: downloader{k}}, Points: plugins.NewRegistry()},
		},
	}
	k.Go(func() { k.run(ctx, config) })
}

// run starts again if it cannot join, as a supervisor would have it.
func (w *worker) run(ctx context.Context, config node.Config) {
	defer w.conn.close()
	for w.node == nil {
		w.node, _ = node.Join(ctx, config)
		if w.node == nil && clock.Sleep(ctx, w.process, time.Second) != nil {
			return
		}
	}
	if w.dead {
		w.node.Abort()
	}
	if err := w.node.Run(ctx); err != nil && !w.stopping {
		w.world.fail("worker %s ended: %v", w.id, err)
	}
}

// drain stops the worker as SIGTERM does.
func (w *worker) drain() {
	w.stopping = true
	w.world.workers = slices.DeleteFunc(w.world.workers, func(other *worker) bool { return other == w })
	w.After(0, w.stop)
}

// kill cuts the worker off from everything, and then lets its threads unwind unseen.
func (w *worker) kill() {
	w.trouble()
	w.dead = true
	w.redisCuts++
	w.conn.close()
	w.drain()
	w.thaw()
	if w.node != nil {
		w.After(0, w.node.Abort)
	}
}

// redisLink is a worker's connection to the fleet's token store.
type redisLink struct {
	scheduler.Store
	worker *worker
}

var errNoRedis = errors.New("cannot reach Redis")

func (l redisLink) Exchange(ctx context.Context, r *scheduler.Request) (*scheduler.Reply, error) {
	w := l.worker
	if w.redisCuts > 0 {
		return nil, cmp.Or(clock.Sleep(ctx, w.process, 500*time.Millisecond), errNoRedis)
	}
	// The store reads its clock somewhere between the request and the reply. One wait, on either side, shows both ends.
	latency, before := w.between(100*time.Microsecond, time.Millisecond), w.oneIn(2)
	if before {
		w.sleep(latency)
	}
	if w.dead {
		return nil, errNoRedis
	}
	reply, err := l.Store.Exchange(ctx, l.sinceFlush(r))
	if !before {
		w.sleep(latency)
	}
	if ctx.Err() != nil { // the reply is lost
		return nil, context.Cause(ctx)
	}
	return reply, err
}

// sinceFlush renames a request's notes, so that a flush loses them too. The store's own reset keeps them.
func (l redisLink) sinceFlush(r *scheduler.Request) *scheduler.Request {
	if len(r.Notes)+len(r.NewNotes) == 0 {
		return r
	}
	renamed, prefix := *r, strconv.Itoa(l.worker.world.flushes)+" "
	renamed.Notes, renamed.NewNotes = slices.Clone(r.Notes), slices.Clone(r.NewNotes)
	for i := range r.Notes {
		renamed.Notes[i] = prefix + r.Notes[i]
	}
	for i := range r.NewNotes {
		renamed.NewNotes[i].Key = prefix + r.NewNotes[i].Key
	}
	return &renamed
}
