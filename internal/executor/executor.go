// Package executor runs leases. For each task it runs the site's chain, asks package lifecycle
// what happens next, and applies the answer: send marker, request, result, acknowledgement.
package executor

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/catalog"
	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/internal/membership"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Queue is the task stream.
type Queue interface {
	// Read returns nil for a parcel that is finished.
	Read(ctx context.Context, seq uint64) (*broker.Message, error)
	Publish(ctx context.Context, parcels ...broker.Parcel) error
	// Delete and DeleteFront try only once.
	Delete(ctx context.Context, seq uint64) error
	DeleteFront(ctx context.Context, finished []uint64) (int, error)
	MaxMessage() int
}

// Results stores results.
type Results interface {
	Store(ctx context.Context, site string, r *task.FetchResult, origin func() broker.Failure) (first bool, err error)
}

// State holds each job's cookies, logins, send markers and validators.
type State interface {
	Get(ctx context.Context, job, key string) (value []byte, revision uint64, err error)
	Swap(ctx context.Context, job, key string, value []byte, revision uint64) (uint64, error)
	Put(ctx context.Context, job, key string, value []byte) error
	HasCookies(ctx context.Context, job string) (bool, error)
	LookUpBaseline(ctx context.Context, job, name, url string) (*task.Validators, error)
}

// Frontiers queue the tasks that a crawl has not seen before.
type Frontiers interface {
	Admit(ctx context.Context, job *broker.Job, name string, visit *frontier.Visit) error
}

// Jobs holds the records of jobs.
type Jobs interface {
	MarkGrowing(ctx context.Context, name string) error
}

// Sites keeps what sites have asked for, which must outlive Redis's data.
type Sites interface {
	Throttle(ctx context.Context, key string, until time.Time, wait time.Duration) error
	SetCrawlDelay(ctx context.Context, key string, delay time.Duration) error
	CrawlDelay(ctx context.Context, key string) (time.Duration, error)
}

// Fleet reaches other programs.
type Fleet interface {
	Call(ctx context.Context, point string, request []byte) ([]byte, error)
	Progressed()
}

// Storage is all that an Executor needs of NATS.
type Storage struct {
	Namespace task.Namespace
	Queue     Queue
	Results   Results
	State     State
	Frontiers Frontiers
	Jobs      Jobs
	Sites     Sites
	Fleet     Fleet
	Connected func() bool
}

// Options are the choices of whoever runs the worker. worker.Config describes them.
type Options struct {
	Limits      Limits
	Downloaders *Downloaders
	Stored      func(*task.FetchResult)
	// Offer and KeepInflated are for a reader in this process.
	Offer        func(*task.FetchResult) (leaveOut bool)
	KeepInflated bool
	// Alone means that no other worker will come, so a task that this one cannot do fails.
	Alone bool
	// Answered, if set, names tasks that already have a result, which are then skipped.
	Answered func(job, resultID string) bool
}

// Config is what an Executor works with.
type Config struct {
	Options
	Storage
	Clock     clock.Clock
	Log       *slog.Logger
	WorkerID  string
	Lease     time.Duration
	Scheduler *scheduler.Scheduler
	Catalog   *catalog.Catalog
	Peers     *membership.Peers
	// Life ends when nothing more may be done. Link returns a context that also ends once NATS has long been away.
	Life context.Context
	Link func() context.Context
	// Releasing is called just before a token is given back.
	Releasing func()
}

// Executor runs one worker's leases, each on a goroutine of its own.
type Executor struct {
	Config
	capacity   *capacity
	sites      *fetcher.Cache[fetcher.Site, *siteRuntime]
	trouble    jobTrouble
	pageStages pageStages
	robots     robotsCache
	queues     tokenQueues
	network    network
	activity   activity
	runs       *clock.Group
	results    atomic.Int64
	warnings   rate.Sometimes
	// largeRobotsTurn is raised while no large robots.txt is being parsed.
	largeRobotsTurn clock.Signal

	// mu keeps a lease from starting once draining has ended.
	mu       sync.Mutex
	draining context.Context
	drain    context.CancelFunc
}

// New returns an Executor that waits for leases.
func New(config Config) *Executor {
	x := &Executor{Config: config, runs: clock.NewGroup(config.Clock)}
	x.capacity = newCapacity(config.Limits, config.Clock, config.Scheduler.Nudge)
	x.sites = fetcher.NewCache[fetcher.Site, *siteRuntime](siteIdle, maxSites)
	x.draining, x.drain = context.WithCancel(config.Life)
	x.largeRobotsTurn = clock.NewSignal()
	x.largeRobotsTurn.Raise()
	x.warnings.Interval = 10 * time.Second
	return x
}

// Start runs a lease, or gives back one that was granted as the worker began to drain. It does not block.
func (x *Executor) Start(lease *scheduler.Lease) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.Draining() {
		lease.Release(0)
		return
	}
	seat := x.capacity.newSeat(lease.Job)
	x.runs.Go(func() {
		defer seat.leave()
		x.runLease(lease, seat)
	})
}

// Room returns how many more leases the executor wants.
func (x *Executor) Room() int {
	if x.Draining() {
		return 0
	}
	return x.capacity.room()
}

// JobRoom returns how many of those may be for one job.
func (x *Executor) JobRoom(name string) int { return x.capacity.jobRoom(name) }

// Capacity returns the most leases to hold for a downloader: twice what it can work on at once, if it says.
func (x *Executor) Capacity(name string) int {
	switch downloader := x.Downloaders.ByName[name].(type) {
	case nil:
		if x.Alone {
			return 1 // to fail its tasks
		}
		return 0
	case interface{ Capacity() int }:
		return min(2*downloader.Capacity(), x.capacity.Leases)
	}
	return x.capacity.Leases
}

// Drain makes each lease end after the request that it has in flight.
func (x *Executor) Drain() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.drain()
}

// Draining reports whether Drain has been called, or Life has ended.
func (x *Executor) Draining() bool { return x.draining.Err() != nil }

// Close waits for the leases to end, and closes what was built for their sites.
func (x *Executor) Close() {
	x.Drain()
	x.runs.Wait()
	x.sites.Close()
}

// Load is an executor's work at one moment.
type Load struct {
	// Fetches are in progress, of at most Slots. Leases also counts those that wait out a delay.
	Fetches, Slots, Leases int
	Results                int64
}

// Load can be called at any time.
func (x *Executor) Load() Load {
	return Load{Fetches: x.capacity.fetches(), Slots: cmp.Or(x.Limits.Fetches, x.capacity.Leases), Leases: int(x.capacity.all.leases.Load()), Results: x.results.Load()}
}

// warn logs at most once in ten seconds, as one cause often hits many tasks.
func (x *Executor) warn(message string, err error) {
	x.warnings.Do(func() { x.Log.Warn(message, "error", x.Catalog.Scrub(err.Error())) })
}
