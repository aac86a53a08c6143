package ratelimit

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// DefaultLease is how long a silent worker keeps its tokens.
const DefaultLease = 10 * time.Second

// JobState says what to do with a job's tasks.
type JobState int

const (
	// Running tasks are fetched.
	Running JobState = iota
	// Held tasks are left where they are.
	Held
	// Void tasks are handed out at once and without a token, to be ended.
	Void
)

// Config connects a Scheduler to its worker. The scheduler's goroutine calls the functions: they must not block.
type Config struct {
	Store Store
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
	// Granted takes a new lease, which must be released.
	Granted func(*Lease)
	// Finished takes parcels whose tasks are all done. Delete them, then call Swept.
	Finished func(parcels []uint64)
	// Elected makes this worker the leader until the term ends, which it does when Electable says no.
	Electable func() bool
	Elected   func(*Term)
	Log       *slog.Logger
}

// Scheduler takes due sites' tokens for one worker. All of its calls share round trips to the store.
type Scheduler struct {
	config Config
	clock  clock

	mu      sync.Mutex
	inbox   []func()
	stopped bool
	nudged  chan struct{}
	woken   atomic.Bool
	// identity is the store's, and nil while it does not answer.
	identity atomic.Pointer[string]

	// The rest belongs to the goroutine in Run.
	session   *session
	term      *Term
	fleet     fleet
	lanes     laneDirectory
	pending   map[string]*transaction
	errands   errands
	held      tally
	leases    int
	lastLease int64
	// promised is the room set aside for sites that are picked but not yet granted.
	promised           int
	nextPoll, surveyed time.Time
	failing, leaving   bool
}

// ErrStopped means that the scheduler is no longer running.
var ErrStopped = errors.New("the scheduler has stopped")

// Join starts a session with the store. Call Run next.
func Join(ctx context.Context, config Config) (*Scheduler, error) {
	config.Lease = cmp.Or(config.Lease, DefaultLease)
	s := &Scheduler{
		config: config, nudged: make(chan struct{}, 1), pending: map[string]*transaction{},
		held: tally{byDownloader: map[string]int{}},
	}
	return s, s.join(ctx)
}

func (s *Scheduler) join(ctx context.Context) error {
	r := &request{Number: 1, Lease: s.config.Lease.Microseconds(), Known: s.config.Known, Identity: rand.Text(), Survey: true}
	sent := time.Now()
	answer, err := s.config.Store.exchange(ctx, r)
	if err != nil {
		return err
	}
	s.session = newSession(answer.Session, answer.Epoch)
	s.session.requests, s.config.Known = 1, answer.Identity
	s.observe(sent, answer)
	if wait := answer.Hold.Sub(answer.Now); wait > time.Second {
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
func (s *Scheduler) Now() Instant { return s.clock.earliest(time.Now()) }

// Latest is like Now, but never behind.
func (s *Scheduler) Latest() Instant { return s.clock.latest(time.Now()) }

// Nudge makes the scheduler ask for the worker's Room again.
func (s *Scheduler) Nudge() {
	select {
	case s.nudged <- struct{}{}:
	default:
	}
}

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

// Run serves the worker until ctx ends. It then writes what has been released, and leaves.
func (s *Scheduler) Run(ctx context.Context) {
	defer s.leave()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		began := time.Now()
		if s.step(ctx) {
			// The more leases there are, the less a short wait costs and the more calls share the next trip.
			if linger := min(time.Duration(s.leases)*40*time.Microsecond, 5*time.Millisecond); linger > time.Millisecond/2 {
				time.Sleep(linger - time.Since(began))
			}
			continue
		}
		timer.Reset(time.Until(s.nextLook()))
		select {
		case <-ctx.Done():
		case <-s.nudged:
		case <-timer.C:
		}
	}
}

// step makes one exchange if there is a reason to, and reports whether it did.
func (s *Scheduler) step(ctx context.Context) bool {
	s.drainInbox()
	if !s.session.valid() && !s.rejoin(ctx) {
		return false
	}
	b := s.prepare()
	if b == nil {
		return false
	}
	answer := s.send(ctx, &b.request)
	if answer == nil {
		s.session.end()
		s.abandon(b)
		return false
	}
	s.absorb(b, answer)
	return true
}

// send repeats a request until it is answered. It returns nil if the session is over.
func (s *Scheduler) send(ctx context.Context, r *request) *reply {
	s.session.requests++
	r.Session, r.Epoch, r.Expiry, r.Number = s.session.id, s.session.epoch, s.session.expiry, s.session.requests
	r.Known, r.Identity, r.LanesVersion = s.config.Known, rand.Text(), s.lanes.version
	for s.session.valid() {
		sent := time.Now()
		answer, err := s.config.Store.exchange(s.session.ctx, r)
		s.noteTrouble(err)
		if err == nil && answer.Session == 0 {
			return nil
		} else if err == nil {
			s.observe(sent, answer)
			return answer
		}
		if !s.pause(ctx) {
			break
		}
	}
	return nil
}

func (s *Scheduler) observe(sent time.Time, answer *reply) {
	s.clock.sample.Store(&clockSample{sent: sent, received: time.Now(), store: answer.Now})
	s.session.expiry = answer.Now.Add(s.config.Lease)
	s.session.extend(sent.Add(s.config.Lease * 9 / 10))
	s.fleet.absorb(answer)
	s.identity.Store(&answer.Identity)
	if answer.Surveyed {
		s.surveyed = sent
		s.lanes.absorb(answer)
	}
	s.setLeader(answer.Leader)
}

func (s *Scheduler) rejoin(ctx context.Context) bool {
	s.session.end()
	s.identity.Store(nil)
	s.setLeader(false)
	err := s.join(ctx)
	if s.noteTrouble(err); err != nil {
		s.nextPoll = time.Now()
		s.pause(ctx)
	}
	return err == nil
}

func (s *Scheduler) noteTrouble(err error) {
	switch {
	case err != nil && !s.failing && !s.leaving:
		s.config.Log.Warn("cannot use Redis; no new request starts once this worker's leases lapse", "error", err)
	case err == nil && s.failing:
		s.config.Log.Info("Redis is back")
	}
	if s.failing = err != nil; s.failing {
		s.identity.Store(nil)
	}
}

func (s *Scheduler) pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(s.config.Lease / 50):
		return true
	}
}

func (s *Scheduler) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	s.leaving = true
	s.setLeader(false)
	for s.drainInbox(); ctx.Err() == nil && s.session.valid() && s.step(ctx); {
	}
	if s.session.valid() && s.leases == 0 {
		s.send(ctx, &request{})
	}
	s.session.end()
	s.session.timer.Stop()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	for _, work := range s.inbox {
		work()
	}
	for _, t := range s.pending {
		t.fail(ErrStopped, func(operation) bool { return true })
	}
	s.errands.fail(ErrStopped)
}
