package scheduler

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

// onBothStores runs a test on the in-process store and on a real Redis.
func onBothStores(t *testing.T, test func(t *testing.T, newStore func() Store)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) {
		t.Parallel()
		test(t, func() Store { return NewMemoryStore(clock.System, false) })
	})
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		server := testenv.StartRedis(t)
		test(t, func() Store { return connect(t, server) })
	})
}

func connect(t *testing.T, server *testenv.Redis) Store {
	store, err := NewRedisStore(t.Context(), RedisConfig{URL: server.URL()}, rand.Text())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

// link stands between one scheduler and its store, and can fail.
type link struct {
	Store
	cut         atomic.Bool
	loseReplies atomic.Int32
}

func (l *link) Exchange(ctx context.Context, r *Request) (*Reply, error) {
	if l.cut.Load() {
		return nil, errors.New("cut off")
	}
	answer, err := l.Store.Exchange(ctx, r)
	if len(r.Writes) > 0 && l.loseReplies.Load() > 0 {
		l.loseReplies.Add(-1)
		return nil, errors.New("the reply was lost")
	}
	return answer, err
}

// rig is a fleet of schedulers whose workers are the test.
type rig struct {
	t      *testing.T
	store  Store
	lease  time.Duration
	room   atomic.Int64 // shared by all workers
	leases chan *Lease
	terms  chan *Term
	term   *Term
	seq    uint64

	mu       sync.Mutex
	policies map[string]Policy
	jobs     map[string]JobState
	finished map[uint64]bool
	stops    []func()
}

func newRig(t *testing.T, store Store) *rig {
	r := &rig{
		t: t, store: store, lease: DefaultLease, leases: make(chan *Lease, 10_000), terms: make(chan *Term, 100),
		policies: map[string]Policy{}, jobs: map[string]JobState{}, finished: map[uint64]bool{},
	}
	r.room.Store(100)
	t.Cleanup(r.stop)
	return r
}

func (r *rig) stop() {
	for _, stop := range r.stops {
		stop()
	}
}

func (r *rig) start(downloaders ...string) (*Scheduler, *link) {
	wire := &link{Store: r.store}
	serves := map[string]int{"": 1000}
	for _, name := range downloaders {
		serves[name] = 1000
	}
	var s *Scheduler
	s, err := Join(r.t.Context(), Config{
		Store: wire, Clock: clock.System, Lease: r.lease, Capacity: func(name string) int { return serves[name] },
		Log: slog.New(slog.DiscardHandler),
		Policy: func(key, _ string) Policy {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.policies[key]
		},
		Job: func(name string) JobState {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.jobs[name]
		},
		JobRoom: func(string) int { return 1000 },
		Room:    func() int { return int(r.room.Load()) },
		Granted: func(l *Lease) {
			r.room.Add(-1)
			r.leases <- l
		},
		Finished: func(parcels []uint64) {
			r.with(func() {
				for _, seq := range parcels {
					r.finished[seq] = true
				}
			})
			s.Deleted(parcels...)
		},
		Electable: func() bool { return true },
		Elected:   func(term *Term) { r.terms <- term },
	})
	if err != nil {
		r.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	r.stops = append(r.stops, func() { cancel(); running.Wait() })
	return s, wire
}

func (r *rig) with(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func receive[T any](t *testing.T, from chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(testenv.Patience):
		t.Fatalf("no %T came", *new(T))
		panic("unreachable")
	}
}

// add numbers parcels and has the leader schedule them.
func (r *rig) add(parcels ...Parcel) {
	r.t.Helper()
	for i := range parcels {
		r.seq++
		parcels[i].Seq, parcels[i].Site = r.seq, parcels[i].Key
	}
	for r.term == nil || r.term.Add(parcels) != nil {
		r.term = receive(r.t, r.terms)
	}
}

func parcel(site, job string, tasks int) Parcel {
	return Parcel{Key: site, Class: Class{Job: job}, Tasks: tasks}
}

func (r *rig) next() *Lease {
	r.t.Helper()
	return receive(r.t, r.leases)
}

func (r *rig) release(l *Lease, done int) {
	r.room.Add(1)
	l.Release(done)
}

func (r *rig) awaitAllFinished() {
	r.t.Helper()
	testenv.Eventually(r.t, "all parcels are finished", func() (all bool) {
		r.with(func() { all = len(r.finished) == int(r.seq) })
		return all
	})
}
