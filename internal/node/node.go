// Package node runs the parts of one worker together: its scheduler, executor, catalog and, when
// it is elected, the leader. It knows NATS, Redis and time only through interfaces, so that
// package worker can run it on real servers and package simulation on models.
package node

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/catalog"
	"github.com/fetchpoint/fetchpoint/internal/executor"
	"github.com/fetchpoint/fetchpoint/internal/leader"
	"github.com/fetchpoint/fetchpoint/internal/membership"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
)

// Config is what a Node works with.
type Config struct {
	Clock clock.Clock
	Log   *slog.Logger
	// Self is how the worker introduces itself.
	Self    broker.WorkerInfo
	Storage Storage
	Store   scheduler.Store
	// Lease is how long a silent worker keeps its tokens, and Grace how long a stopping one lets its fetches go on.
	Lease, Grace time.Duration
	Settings     catalog.Settings
	Executor     executor.Options
}

// Node is one worker.
type Node struct {
	Config
	catalog   *catalog.Catalog
	scheduler *scheduler.Scheduler
	executor  *executor.Executor
	sweeper   *executor.Sweeper
	peers     *membership.Peers
	fence     membership.Fence
	share     share

	// life ends when nothing more may be done.
	life context.Context
	kill context.CancelCauseFunc
	link atomic.Pointer[link]
	// trust dates from when the schedule was last found valid.
	trust      atomic.Pointer[executor.Trust]
	background *clock.Group
	terms      atomic.Int32
}

// Join registers a worker with the fleet. ctx bounds only that. Call Run next.
func Join(ctx context.Context, config Config) (*Node, error) {
	n := &Node{Config: config, peers: membership.NewPeers(config.Self.ID, config.Clock), background: clock.NewGroup(config.Clock)}
	n.catalog = catalog.New(config.Settings, config.Storage.Jobs, config.Storage.Queue)
	n.life, n.kill = context.WithCancelCause(context.Background())
	n.link.Store(newLink(n.life))
	defer n.Clock.OnDone(ctx, func() { n.kill(ctx.Err()) })()
	if err := n.join(n.life); err != nil {
		n.Abort()
		if n.executor != nil {
			n.executor.Close()
		}
		return nil, err
	}
	return n, nil
}

func (n *Node) join(ctx context.Context) error {
	nats := &n.Storage
	known, err := nats.Fleet.TokenStore(ctx)
	if err != nil {
		return err
	}
	n.scheduler, err = scheduler.Join(ctx, scheduler.Config{
		Store: n.Store, Clock: n.Clock, Log: n.Log, Lease: n.Lease, Known: known,
		Policy: n.catalog.Policy, Room: n.room, Finished: n.finished, Electable: n.electable, Elected: n.lead,
		Capacity: func(downloader string) int { return n.executor.Capacity(downloader) },
		Job:      func(name string) scheduler.JobState { return n.executor.JobState(name) },
		JobRoom:  func(name string) int { return n.executor.JobRoom(name) },
		Granted:  func(lease *scheduler.Lease) { n.executor.Start(lease) },
	})
	if err != nil {
		return err
	}
	n.executor = executor.New(executor.Config{
		Options: n.Executor, Storage: nats.forExecutor(), Clock: n.Clock, Log: n.Log, WorkerID: n.Self.ID, Lease: n.Lease,
		Scheduler: n.scheduler, Catalog: n.catalog, Peers: n.peers,
		Life: n.life, Link: func() context.Context { return n.link.Load() }, Releasing: n.offerShare,
	})
	n.sweeper = executor.NewSweeper(n.executor)
	if err := n.recordStore(ctx, &known); err != nil {
		return err
	}
	if err := n.watch(ctx); err != nil {
		return err
	}
	return nats.Fleet.Join(broker.FleetHandlers{Announced: n.meet, Woken: n.scheduler.Wake, Report: n.Report, Activity: n.activity})
}

// watch fills the catalog, and keeps it current.
func (n *Node) watch(ctx context.Context) error {
	if n.Settings.Sites == nil || n.Settings.Overlay {
		if err := n.Storage.Sites.Watch(ctx, n.catalog.SetSites); err != nil {
			return err
		}
	}
	if err := n.Storage.Sites.WatchPauses(ctx, n.catalog.SetPauses); err != nil {
		return err
	}
	return n.Storage.Jobs.Watch(ctx, func(jobs map[string]*broker.Job) {
		n.catalog.SetJobs(jobs)
		n.scheduler.Wake()
	})
}

// Run works until ctx ends. It then takes no more work, lets the fetches in flight finish for
// up to Grace, and hands the rest back.
func (n *Node) Run(ctx context.Context) error {
	scheduling, stopScheduling := context.WithCancel(context.Background())
	schedulerLoop := clock.NewGroup(n.Clock)
	schedulerLoop.Go(func() { n.scheduler.Run(scheduling) })
	n.background.Go(n.sweeper.Run)
	n.background.Go(n.checkSchedule)
	n.background.Go(n.heartbeat)

	_, _ = n.Clock.Wait(ctx, n.life.Done(), clock.Forever) // either is a reason to stop
	n.executor.Drain()
	n.announce(false)
	grace := n.Clock.After(n.Grace, n.Abort)
	defer grace.Stop()
	n.executor.Close()
	stopScheduling()
	schedulerLoop.Wait()
	n.sweeper.Flush()
	n.announce(true)
	n.Abort()
	n.background.Wait()
	if err := context.Cause(n.life); !errors.Is(err, errAborted) {
		return err
	}
	return nil
}

var errAborted = errors.New("the worker was stopped")

// Abort makes Run cut off the fetches in flight, hand their tasks back and return.
func (n *Node) Abort() { n.kill(errAborted) }

func (n *Node) room() int {
	if n.fence.Why() != "" || !n.Storage.Link.Connected() || !n.scheduleValid() || n.sweeper.Behind() || n.standingBack() {
		return 0
	}
	return n.executor.Room()
}

// finished passes parcels on for deletion. The schedule offers any that it leaves again.
func (n *Node) finished(parcels []uint64) {
	if trust := n.trust.Load(); trust != nil && trust.Err() == nil {
		n.sweeper.Add(trust, parcels)
	}
}

func (n *Node) electable() bool {
	return n.Storage.Link.Connected() && !n.executor.Draining() && n.fence.Why() == ""
}

func (n *Node) lead(term *scheduler.Term) {
	nats := &n.Storage
	config := leader.Config{
		Clock: n.Clock, Log: n.Log, Lease: n.Lease, Namespace: nats.Namespace, Scheduler: n.scheduler, Catalog: n.catalog,
		Queue: nats.Queue, Backlog: nats.Backlog, Results: nats.Results, Bodies: nats.Bodies,
		UntilReconnect: nats.Link.UntilReconnect, Wake: nats.Fleet.Wake,
	}
	if n.Executor.Alone {
		config.Wake = n.scheduler.Nudge
	}
	n.terms.Add(1)
	n.background.Go(func() {
		defer n.terms.Add(-1)
		leader.Lead(n.life, config, term)
	})
}
