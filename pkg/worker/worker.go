// Package worker fetches a fleet's tasks. A worker holds only caches, so any number can be
// started and stopped at any time. Package workercmd wraps one in a command line.
package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/base/version"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/catalog"
	"github.com/fetchpoint/fetchpoint/internal/executor"
	"github.com/fetchpoint/fetchpoint/internal/node"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
)

// Stats is a worker's state at one moment.
type Stats = node.Stats

// Report is a worker's view of the whole fleet's schedule.
type Report = broker.Report

// Worker takes due sites, runs their chains and stores the results.
type Worker struct {
	node        *node.Node
	broker      *broker.Broker
	store       scheduler.Store
	downloaders *executor.Downloaders
	log         *slog.Logger
}

// New connects to NATS and Redis. Call Run next, which also frees everything.
func New(ctx context.Context, config Config) (*Worker, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, ConfigError{err}
	}
	w := &Worker{log: config.Log}
	if w.downloaders, err = openDownloaders(config); err != nil {
		return nil, ConfigError{err}
	}
	if err := w.connect(ctx, config); err != nil {
		w.close()
		if errors.Is(err, scheduler.ErrEvicting) {
			return nil, ConfigError{err}
		}
		return nil, err
	}
	return w, nil
}

func (w *Worker) connect(ctx context.Context, config Config) (err error) {
	if w.broker, err = broker.Connect(ctx, config.NATS, broker.Forever); err != nil {
		return err
	}
	options := executor.Options{Limits: limitsOf(config), Downloaders: w.downloaders, Stored: config.Stored}
	storage := node.StorageOf(w.broker)
	if embedded := config.Embedded; embedded != nil {
		if embedded.Admit != nil {
			storage.Results = admittedResults{storage.Results, embedded}
		}
		w.store = scheduler.NewMemoryStore(clock.System, embedded.Resumed)
		options.Alone, options.Answered = true, embedded.Answered
		options.Offer, options.KeepInflated = embedded.Offer, embedded.KeepInflated
	} else if w.store, err = scheduler.NewRedisStore(ctx, config.Redis, string(w.broker.Namespace)+":"+w.broker.FleetID); err != nil {
		return err
	}
	host, _ := os.Hostname() // only for show
	w.node, err = node.Join(ctx, node.Config{
		Clock: clock.System, Log: config.Log, Storage: storage, Store: w.store, Lease: config.Lease, Grace: config.Grace,
		Settings: catalog.Settings{Defaults: config.Defaults, Sites: config.Sites, Overlay: config.Embedded != nil && config.Embedded.StoredSites, Secrets: config.Secrets},
		Executor: options,
		Self: broker.WorkerInfo{
			ID: rand.Text()[:8], Host: host, Version: version.String(), Started: time.Now().UTC(),
			Downloaders: slices.Sorted(maps.Keys(w.downloaders.ByName)), Plugins: w.downloaders.Points.Names(),
		},
	})
	return err
}

// Run works until ctx ends. It then takes no more work, lets the fetches in flight finish for
// up to Config.Grace, and hands the rest back.
func (w *Worker) Run(ctx context.Context) error {
	defer w.close()
	return w.node.Run(ctx)
}

// Abort makes Run cut off the fetches in flight, hand their tasks back and return.
func (w *Worker) Abort() { w.node.Abort() }

// Stats can be called at any time.
func (w *Worker) Stats() Stats { return w.node.Stats() }

// Report asks Redis for the schedule. It is what `seeder status` shows.
func (w *Worker) Report() *Report { return w.node.Report(broker.Query{}) }

func (w *Worker) close() {
	if err := closeDownloaders(w.downloaders); err != nil {
		w.log.Warn("closing the downloaders", "error", err)
	}
	if w.store != nil {
		w.store.Close()
	}
	if w.broker != nil {
		w.broker.Close()
	}
}
