package scheduler

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// DefaultLease is how long a silent worker keeps its tokens.
const DefaultLease = 10 * time.Second

// JobState says what to do with a job's tasks.
type JobState int

const (
	// Running tasks are fetched.
	Running JobState = iota
	// Paused tasks are left where they are.
	Paused
	// Cancelled tasks are handed out at once and without a token, to be ended.
	Cancelled
)

// Policy is the rules for one set of tokens.
type Policy struct {
	ratelimit.Policy
	// Downloader is needed by those of the site's tasks that name none.
	Downloader string
	// Held has the jobs that are paused or cancelled on this site alone.
	Held map[string]JobState
}

// Config connects a Scheduler to its worker. The scheduler's goroutine calls the functions: they must not block.
type Config struct {
	Store Store
	Clock clock.Clock
	// Lease defaults to DefaultLease.
	Lease time.Duration
	// Known is the identity of the store that the fleet last used, or "" if it has used none.
	Known string

	// Capacity returns the most leases to hold for a downloader: zero if the worker lacks it.
	Capacity func(downloader string) int
	// Policy returns the rules for the tokens named key, of which site is a user.
	Policy func(key, site string) Policy
	Job    func(name string) JobState
	// Room returns how many more leases the worker wants. Call Nudge when that rises from zero.
	Room func() int
	// JobRoom returns how many of those may be for one job.
	JobRoom func(name string) int
	// Granted takes a new lease, which must be released.
	Granted func(*Lease)
	// Finished takes parcels whose tasks are all done. Delete them, then call Deleted.
	Finished func(parcels []uint64)
	// Elected makes this worker the leader until the term ends, which it does when Electable says no.
	Electable func() bool
	Elected   func(*Term)
	Log       *slog.Logger
}

// Scheduler takes due sites' tokens for one worker. All of its calls share round trips to the store.
type Scheduler struct {
	config     Config
	clock      clock.Clock
	storeClock storeClock

	mu      sync.Mutex
	inbox   []func()
	stopped bool
	nudged  clock.Signal
	woken   atomic.Bool
	// identity is the store's, and nil while it does not answer.
	identity atomic.Pointer[string]

	// The rest belongs to the goroutine in Run.
	session *session
	term    *Term
	fleet   fleet
	lanes   laneDirectory
	pending map[string]*transaction
	// waiting has the pending transactions, oldest first, and some that have ended.
	waiting   []*transaction
	side      sideRequests
	held      heldLeases
	leases    int
	lastLease int64
	// promised is the room set aside for sites that are picked but not yet granted.
	promised         int
	nextPoll, listed time.Time
	failing, leaving bool
}

// ErrStopped means that the scheduler is no longer running.
var ErrStopped = errors.New("the scheduler has stopped")

// Join starts a session with the store. Call Run next.
func Join(ctx context.Context, config Config) (*Scheduler, error) {
	config.Lease = cmp.Or(config.Lease, DefaultLease)
	s := &Scheduler{
		config: config, clock: config.Clock, nudged: clock.NewSignal(), pending: map[string]*transaction{},
		held: heldLeases{byDownloader: map[string]int{}}, lanes: laneDirectory{waits: map[string]ratelimit.Instant{}},
	}
	return s, s.join(ctx)
}

func (s *Scheduler) join(ctx context.Context) error {
	r := &Request{Number: 1, Lease: s.config.Lease.Microseconds(), Known: s.config.Known, Identity: clock.RandomID(s.clock), List: true}
	sent := s.clock.Now()
	answer, err := s.config.Store.Exchange(ctx, r)
	if err != nil {
		return err
	}
	s.session = newSession(s.clock, answer.Session, answer.Epoch)
	s.session.requests, s.config.Known = 1, answer.Identity
	s.observe(sent, answer)
	if wait := answer.RecoveryEnd.Sub(answer.Now); wait > time.Second {
		s.config.Log.Warn("Redis has restarted or lost data; waiting until the leases that it forgot have lapsed", "wait", wait.Round(time.Second))
	}
	return nil
}

// Identity names the store's contents, and is "" while the store is out of reach.
func (s *Scheduler) Identity() string {
	if identity := s.identity.Load(); identity != nil {
		return *identity
	}
	return ""
}

// Now reads the store's clock, which is the one that counts. It is never ahead of it.
func (s *Scheduler) Now() ratelimit.Instant { return s.storeClock.earliest(s.clock.Now()) }

// Latest is like Now, but never behind.
func (s *Scheduler) Latest() ratelimit.Instant { return s.storeClock.latest(s.clock.Now()) }

// Nudge makes the scheduler ask for the worker's Room again.
func (s *Scheduler) Nudge() { s.nudged.Raise() }

// Wake makes the scheduler look for work now, because another worker has added some or a job has changed.
func (s *Scheduler) Wake() {
	s.woken.Store(true)
	s.Nudge()
}

// post hands work to the scheduler's goroutine.
func (s *Scheduler) post(work func()) {
	s.mu.Lock()
	if s.stopped {
		defer s.mu.Unlock()
		work() // only fails what it enlists
		return
	}
	s.inbox = append(s.inbox, work)
	s.mu.Unlock()
	s.Nudge()
}

func (s *Scheduler) drainInbox() {
	s.mu.Lock()
	inbox := s.inbox
	s.inbox = nil
	s.mu.Unlock()
	for _, work := range inbox {
		work()
	}
}
