// Package worker fetches a fleet's tasks. A worker holds only caches, so any number can be
// started and stopped at any time. Package workercmd wraps one in a command line.
package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetchpoint/fetchpoint/internal/base/version"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// Worker takes due sites, runs their chains and stores the results.
type Worker struct {
	config    Config
	self      broker.WorkerInfo
	broker    *broker.Broker
	store     ratelimit.Store
	scheduler *ratelimit.Scheduler
	toolkit   *toolkit
	rules     *rules
	peers     peers
	stores    storeHistory
	share     share
	capacity  *capacity
	sweeper   sweeper

	// life ends when nothing more may be done, and draining when no more work is to be taken.
	life, draining context.Context
	kill           context.CancelCauseFunc
	drain          context.CancelFunc
	link           atomic.Pointer[link]

	// stepChecked ends with the connection on which the schedule was last checked.
	stepChecked atomic.Pointer[context.Context]

	turns, background sync.WaitGroup
	leading           atomic.Int32
	results           atomic.Int64
	warnings          rate.Sometimes
	barred            atomic.Pointer[bar]
}

// New connects to NATS and Redis. Call Run next, which also frees everything.
func New(ctx context.Context, config Config) (*Worker, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, ConfigError{err}
	}
	w := &Worker{config: config, store: config.Tokens, capacity: newCapacity(config)}
	if w.toolkit, err = newToolkit(config); err != nil {
		return nil, ConfigError{err}
	}
	w.life, w.kill = context.WithCancelCause(context.Background())
	w.draining, w.drain = context.WithCancel(w.life)
	w.link.Store(newLink(w.life))
	w.warnings.Interval = 10 * time.Second
	w.sweeper.wake = make(chan struct{}, 1)
	host, _ := os.Hostname() // only for show
	w.self = broker.WorkerInfo{
		ID: rand.Text()[:8], Host: host, Version: version.String(), Started: time.Now().UTC(),
		Downloaders: w.toolkit.names(), Plugins: w.toolkit.registry.Names(), Slots: config.Fetches,
	}
	defer context.AfterFunc(ctx, func() { w.kill(ctx.Err()) })()
	if err := w.connect(w.life); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *Worker) connect(ctx context.Context) (err error) {
	if w.broker, err = broker.Connect(ctx, w.config.NATS, broker.Forever); err != nil {
		return err
	}
	known := ""
	if w.store == nil {
		w.config.Redis.Fleet = string(w.broker.Namespace) + ":" + w.broker.FleetID
		if w.store, err = ratelimit.NewRedisStore(ctx, w.config.Redis); err != nil {
			return err
		}
		if known, err = w.broker.Fleet.TokenStore(ctx); err != nil {
			return err
		}
	}
	w.rules = newRules(w.config, w.broker)
	limits := w.toolkit.leaseLimits(w.capacity.maxTokens)
	w.scheduler, err = ratelimit.Join(ctx, ratelimit.Config{
		Store: w.store, Lease: w.config.Lease, Known: known, Log: w.config.Log,
		Capacity: func(downloader string) int {
			if limit, ok := limits[downloader]; ok || !w.config.Alone {
				return limit
			}
			return 1 // to fail its tasks
		},
		Policy: w.rules.policy, Job: w.rules.jobState, Room: w.room, Granted: w.begin, Finished: w.finished,
		Electable: func() bool { return w.broker.Connected() && w.draining.Err() == nil && w.barred.Load() == nil },
		Elected:   func(term *ratelimit.Term) { w.background.Go(func() { w.lead(term) }) },
	})
	if err != nil {
		return err
	}
	w.capacity.freed = w.scheduler.Nudge
	if err := w.recordStore(ctx, known); err != nil {
		return err
	}
	if err := w.rules.watch(ctx, w.scheduler.Wake); err != nil {
		return err
	}
	return w.broker.Fleet.Join(broker.FleetHandlers{Announced: w.meet, Woken: w.scheduler.Wake, Report: w.Report})
}

// Run works until ctx ends. It then takes no more work, lets the fetches in flight finish for
// up to Config.Grace, and hands the rest back.
func (w *Worker) Run(ctx context.Context) error {
	defer w.close()
	scheduling, stopScheduling := context.WithCancel(context.Background())
	var scheduler sync.WaitGroup
	scheduler.Go(func() { w.scheduler.Run(scheduling) })
	w.background.Go(w.sweep)
	w.background.Go(w.keepInStep)
	w.background.Go(w.keepInTouch)

	select {
	case <-ctx.Done():
	case <-w.life.Done():
	}
	w.capacity.close(w.drain)
	w.announce(false)
	grace := time.AfterFunc(w.config.Grace, w.Abort)
	defer grace.Stop()
	w.turns.Wait()
	stopScheduling()
	scheduler.Wait()
	w.sweeper.finish(w.life)
	w.announce(true)
	if err := context.Cause(w.life); !errors.Is(err, errAborted) {
		return err
	}
	return nil
}

var errAborted = errors.New("the worker was stopped")

// Abort makes Run cut off the fetches in flight, hand their tasks back and return.
func (w *Worker) Abort() { w.kill(errAborted) }

func (w *Worker) close() {
	w.Abort()
	w.background.Wait()
	if err := w.toolkit.Close(); err != nil {
		w.config.Log.Warn("closing the downloaders", "error", err)
	}
	if w.store != nil {
		w.store.Close()
	}
	if w.broker != nil {
		w.broker.Close()
	}
}

func (w *Worker) room() int {
	if w.draining.Err() != nil || w.barred.Load() != nil || !w.broker.Connected() || !w.inStep() || w.sweeper.behind() || w.standingBack() {
		return 0
	}
	return w.capacity.room()
}

// begin starts a turn, or refuses one that was granted as the worker began to drain.
func (w *Worker) begin(lease *ratelimit.Lease) {
	started := w.capacity.admit(func() {
		w.turns.Go(func() {
			defer w.capacity.leave()
			w.takeTurn(lease)
		})
	})
	if !started {
		lease.Release(0, nil)
	}
}

// Stats is a worker's state at one moment.
type Stats struct {
	// Fetches are in progress, of at most Slots. Tokens also counts those held through a delay.
	Fetches, Slots, Tokens int
	Results                int64
	NATS, Redis            bool
	Leader, Draining       bool
	// Barred is why the worker refuses work although both servers answer, or "".
	Barred string
}

// Stats can be called at any time.
func (w *Worker) Stats() Stats {
	s := Stats{
		Fetches: len(w.capacity.slots), Slots: w.config.Fetches, Tokens: int(w.capacity.tokens.Load()), Results: w.results.Load(),
		NATS: w.broker.Connected(), Redis: w.scheduler.Identity() != "",
		Leader: w.leading.Load() > 0, Draining: w.draining.Err() != nil,
	}
	if b := w.barred.Load(); b != nil {
		s.Barred = b.why
	}
	return s
}
