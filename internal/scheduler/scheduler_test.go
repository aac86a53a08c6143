package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// Random work, done in random bites by three workers: each task is handed out until it is
// done and never after, and no site ever sees more requests than its tokens allow.
func TestEveryTaskOnceAndEveryGapKept(t *testing.T) {
	onBothStores(t, func(t *testing.T, newStore func() Store) {
		for seed := range uint64(6) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runRandomWork(t, newStore(), seed) })
		}
	})
}

func runRandomWork(t *testing.T, store Store, seed uint64) {
	type taskID struct {
		seq   uint64
		index int
	}
	type request struct{ start, end time.Time }
	random, r := rand.New(rand.NewPCG(seed, 1)), newRig(t, store)
	var parcels []Parcel
	total := 0
	for site := range 12 {
		key := fmt.Sprint("site", site)
		policy := Policy{Policy: ratelimit.Policy{Concurrency: 1 + random.IntN(4), Delay: time.Duration(random.IntN(3)) * time.Millisecond}}
		count, most := 1+random.IntN(6), 20
		if site == 0 { // long enough for pages
			policy.Delay, count, most = 0, 4*pageSpans, 3
		}
		r.policies[key] = policy
		for range count {
			p := parcel(key, fmt.Sprint("job", random.IntN(2)), 1+random.IntN(most))
			p.Front = random.IntN(10) == 0
			if random.IntN(10) == 0 {
				p.NotBefore = ratelimit.InstantOf(time.Now().Add(100 * time.Millisecond))
			}
			parcels, total = append(parcels, p), total+p.Tasks
		}
	}
	random.Shuffle(len(parcels), func(i, j int) { parcels[i], parcels[j] = parcels[j], parcels[i] })
	var s *Scheduler
	for range 3 {
		s, _ = r.start()
	}
	for batch := range slices.Chunk(parcels, 100) {
		r.add(batch...)
		if err := r.term.Add(batch); err != nil { // a second leader's repeat
			t.Fatal(err)
		}
	}
	r.room.Add(100)

	var mu sync.Mutex
	var turns sync.WaitGroup
	done, requests := map[taskID]int{}, map[string][]request{}
	for handed := 0; handed < total; {
		l := r.next()
		bite := random.IntN(l.Tasks() + 1)
		handed += bite
		turns.Go(func() {
			left := bite
			for _, span := range l.Spans {
				for i := span.From; i < span.To && left > 0; i, left = i+1, left-1 {
					time.Sleep(time.Until(l.Used.Add(r.policies[l.Key].Delay)))
					start := time.Now()
					l.Used = time.Now()
					mu.Lock()
					done[taskID{span.Seq, i}]++
					requests[l.Key] = append(requests[l.Key], request{start, l.Used})
					mu.Unlock()
				}
			}
			r.release(l, bite)
		})
	}
	turns.Wait()
	r.awaitAllFinished()
	if len(done) != total {
		t.Errorf("%d distinct tasks were done, of %d", len(done), total)
	}
	for key, list := range requests {
		policy := r.policies[key]
		for _, a := range list {
			occupying := 0
			for _, b := range list {
				if !b.start.After(a.start) && b.end.Add(policy.Delay).After(a.start) {
					occupying++
				}
			}
			if occupying > policy.Concurrency {
				t.Fatalf("%s had %d tokens in use, and has %d", key, occupying, policy.Concurrency)
			}
		}
	}
	testenv.Eventually(t, "the store is empty again", func() bool {
		keys, _, err := store.Scan(t.Context(), 0)
		snapshot, _ := s.Snapshot(t.Context(), Survey{Sites: 5})
		return err == nil && len(keys) == 0 && snapshot != nil && len(snapshot.Lanes) == 0
	})
	r.stop()
}

func TestOrderWithinASite(t *testing.T) {
	onBothStores(t, func(t *testing.T, newStore func() Store) {
		r := newRig(t, newStore())
		r.room.Store(0)
		s, _ := r.start()
		urgent, retry := parcel("a", "daily", 64), parcel("a", "weekly", 64)
		urgent.Priority, retry.Front = 5, true
		r.add(parcel("a", "weekly", 64), parcel("a", "weekly", 64), parcel("a", "other", 64), parcel("a", "other", 64), retry, urgent)
		r.room.Store(1)
		s.Nudge()
		var order []uint64
		for range 6 {
			l := r.next()
			order = append(order, l.Spans[0].Seq)
			r.release(l, 64)
		}
		if want := []uint64{6, 5, 3, 1, 4, 2}; !slices.Equal(order, want) {
			t.Errorf("parcels went in the order %v, not %v", order, want)
		}
	})
}

func TestSitesThatAreNotDueAreSkipped(t *testing.T) {
	onBothStores(t, func(t *testing.T, newStore func() Store) {
		r := newRig(t, newStore())
		r.policies["slow"] = Policy{Policy: ratelimit.Policy{Delay: time.Hour}}
		r.policies["paused"] = Policy{Policy: ratelimit.Policy{Paused: true}}
		r.jobs["held"] = Paused
		s, _ := r.start()
		r.add(parcel("slow", "j", 2))
		l := r.next()
		l.Used = time.Now()
		r.release(l, 1)

		tomorrow, rendered := parcel("later", "j", 1), parcel("rendered", "j", 1)
		tomorrow.NotBefore, rendered.Downloader = s.Now().Add(24*time.Hour), "browser"
		r.add(parcel("paused", "j", 1), parcel("free", "held", 1), tomorrow, rendered, parcel("free", "j", 1))
		expect := func(key string, cancelled bool) {
			t.Helper()
			l := r.next()
			if l.Key != key || l.Cancelled != cancelled {
				t.Fatalf("got %s (cancelled %t), want %s (cancelled %t)", l.Key, l.Cancelled, key, cancelled)
			}
			r.release(l, l.Tasks())
		}
		expect("free", false)

		r.with(func() { r.policies["slow"] = Policy{} })
		if err := r.term.ReviewAll(); err != nil {
			t.Fatal(err)
		}
		expect("slow", false)
		r.start("browser")
		expect("rendered", false)
		r.with(func() { r.jobs["held"] = Running })
		expect("free", false)

		r.with(func() { r.jobs["j"] = Cancelled })
		for range 2 {
			l := r.next()
			if !l.Cancelled {
				t.Fatalf("%s was given a token in a cancelled job", l.Key)
			}
			r.release(l, 1)
		}
		r.awaitAllFinished()
	})
}

func TestADeadWorkersTokenComesBackAfterItHasStopped(t *testing.T) {
	onBothStores(t, func(t *testing.T, newStore func() Store) {
		r := newRig(t, newStore())
		r.lease = 2 * time.Second
		r.policies["a"] = Policy{Policy: ratelimit.Policy{Delay: 300 * time.Millisecond}}
		_, wire := r.start()
		r.add(parcel("a", "j", 3))
		first := r.next()
		wire.cut.Store(true)
		r.start()
		second := r.next()
		if first.Valid() || first.Context().Err() == nil {
			t.Error("two workers hold the one token")
		}
		if second.Used.Before(*first.session.until.Load()) {
			t.Error("the token does not rest from the dead worker's last possible request")
		}
		if want := []Span{{Seq: 1, To: 1, Crashes: 1}}; !slices.Equal(second.Spans, want) {
			t.Errorf("got %v, want the first task alone: %v", second.Spans, want)
		}
	})
}

func TestBorrowingFromABusySite(t *testing.T) {
	onBothStores(t, func(t *testing.T, newStore func() Store) {
		r := newRig(t, newStore())
		s, _ := r.start()
		r.add(parcel("a", "j", 1))
		busy := r.next()
		if l, _, err := s.Borrow(t.Context(), "a", "a"); l != nil || err != nil {
			t.Fatalf("borrowed a token that is held, or got the error %v", err)
		}
		borrowed := make(chan *Lease)
		go func() {
			for t.Context().Err() == nil {
				if l, _, _ := s.Borrow(t.Context(), "a", "a"); l != nil {
					borrowed <- l
					return
				}
			}
		}()
		for {
			r.release(busy, 0)
			select {
			case busy = <-r.leases:
			case l := <-borrowed:
				l.Release(0)
				r.release(r.next(), 1)
				r.awaitAllFinished()
				return
			}
		}
	})
}

func TestATokenCanGoBackBeforeItsTasksAreFinished(t *testing.T) {
	onBothStores(t, func(t *testing.T, newStore func() Store) {
		r := newRig(t, newStore())
		r.start()
		r.add(parcel("a", "j", 5))
		first := r.next()
		first.ReturnToken(2)
		second := r.next()
		if want := []Span{{Seq: 1, From: 2, To: 5}}; !slices.Equal(second.Spans, want) {
			t.Fatalf("got %v, want %v", second.Spans, want)
		}
		r.release(second, 3)
		r.release(first, 1)
		third := r.next()
		r.with(func() {
			if want := []Span{{Seq: 1, From: 1, To: 2}}; !slices.Equal(third.Spans, want) || len(r.finished) > 0 {
				t.Errorf("got %v, want %v; finished: %v", third.Spans, want, r.finished)
			}
		})
		r.release(third, 1)
		r.awaitAllFinished()
	})
}

func TestASiteThatKeepsRefusingIsAskedForPagesFromAllOverItsBacklog(t *testing.T) {
	r := newRig(t, NewMemoryStore(clock.System, false))
	r.start()
	urgent := parcel("a", "urgent", 64)
	urgent.Priority = 9
	r.add(urgent, parcel("a", "j", 64), parcel("a", "j", 64), parcel("a", "j", 64))
	firsts := map[Span]bool{}
	for parcels := map[uint64]bool{}; len(parcels) < 4 || len(firsts) < 20; {
		l := r.next()
		parcels[l.Spans[0].Seq], firsts[Span{Seq: l.Spans[0].Seq, From: l.Spans[0].From}] = true, true
		l.UpdateLater(ratelimit.Update{Event: ratelimit.Refused})
		if l.Health.Strikes > 1000 {
			t.Fatalf("leases began only with %v", firsts)
		}
		r.release(l, 0)
	}
}

func TestHealthAndNotesAreShared(t *testing.T) {
	onBothStores(t, func(t *testing.T, newStore func() Store) {
		r := newRig(t, newStore())
		one, _ := r.start()
		other, _ := r.start()
		r.add(parcel("a", "j", 20))
		l := r.next()
		until := one.Now().Add(time.Hour)
		if err := l.Update(t.Context(), ratelimit.Update{PauseUntil: until}); err != nil {
			t.Fatal(err)
		}
		one.PutNote("robots", "rules")
		testenv.Eventually(t, "the note is shared", func() bool {
			note, _ := other.Note(t.Context(), "robots")
			return note == "rules"
		})
		snapshot, err := other.Snapshot(t.Context(), Survey{Sites: 5})
		if err != nil || len(snapshot.Sites) != 1 || snapshot.Sites[0].Health.PausedUntil != until || snapshot.Sites[0].Tasks != 20 {
			t.Fatalf("snapshot %+v, error %v", snapshot, err)
		}
	})
}

func TestOnlyANewBacklogForgetsRefusals(t *testing.T) {
	onBothStores(t, func(t *testing.T, newStore func() Store) {
		r := newRig(t, newStore())
		r.start()
		r.add(parcel("a", "j", 1))
		l := r.next()
		l.UpdateLater(ratelimit.Update{Event: ratelimit.Refused, NewTask: true})
		for _, returning := range []bool{true, false} {
			r.release(l, 1)
			r.awaitAllFinished()
			next := parcel("a", "j", 1)
			next.Returning = returning
			r.add(next)
			if l = r.next(); returning != (l.Health.RefusedSince != 0) {
				t.Errorf("after a parcel with Returning %t, the health is %+v", returning, l.Health)
			}
		}
	})
}

func TestAWorkerThatWasCutOffKeepsItsProgress(t *testing.T) {
	onBothStores(t, func(t *testing.T, newStore func() Store) {
		r := newRig(t, newStore())
		r.lease = 2 * time.Second
		s, wire := r.start()
		r.add(parcel("a", "j", 3))
		first := r.next()
		wire.cut.Store(true)
		<-first.Context().Done()
		r.release(first, 1)
		testenv.Eventually(t, "the store has given the session up", func() bool { return time.Since(*first.session.until.Load()) > r.lease/2 })
		wire.cut.Store(false)
		s.Nudge()
		if got, want := r.next().Spans, []Span{{Seq: 1, From: 1, To: 3}}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

// A worker that only polled its lanes in turn would need two minutes to come back to this one.
func TestNewWorkIsFoundAmongThousandsOfWaitingJobs(t *testing.T) {
	onBothStores(t, func(t *testing.T, newStore func() Store) {
		r := newRig(t, newStore())
		leader, _ := r.start()
		var waiting []Parcel
		for i := range 8000 {
			p := parcel(fmt.Sprint("site", i), fmt.Sprintf("job%04d", i), 1)
			p.Downloader, p.NotBefore = "browser", leader.Now().Add(time.Hour)
			waiting = append(waiting, p)
		}
		r.add(waiting...)
		worker, _ := r.start("browser")
		testenv.Eventually(t, "the worker has found every lane empty", func() bool {
			known, _ := ask(t.Context(), worker, 1, func(_ int, answer func(int, error)) { answer(len(worker.lanes.waits), nil) })
			return known[0] >= len(waiting)-lanesInPoll
		})
		polled, _ := ask(t.Context(), worker, 1, func(_ int, answer func(int, error)) { answer(worker.lanes.polled, nil) })
		due := waiting[(polled[0]+len(waiting)-1)%len(waiting)]
		due.NotBefore = 0
		r.add(due)
		if l := r.next(); l.Job != due.Job {
			t.Errorf("got a lease of %s", l.Job)
		}
	})
}
