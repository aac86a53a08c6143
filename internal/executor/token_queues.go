package executor

import (
	"context"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

const (
	// A lease waits for another token for from half to all of queueTimeout, so that of two that wait for each other's, one gives way first.
	queueTimeout = 10 * time.Second
	// So many of a worker's leases wait for one site's token, or for one server. Further ones are told when to come back.
	borrowPlaces = 4
	serverPlaces = 32
)

// tokenWait describes a wait for a token that is not the lease's own.
type tokenWait struct {
	key    string
	places int
	// retry is how often to ask, and longer what to add to the timeout.
	retry, longer time.Duration
}

// queueFor calls try until it gets a token. try may say when one is due. A lease that would
// wait long ends instead, and its site is paused until its turn should come.
func (l *leaseRun) queueFor(ctx context.Context, c *call, w tokenWait, try func() (got bool, due ratelimit.Instant, _ error)) error {
	x := l.x
	deadline := x.Scheduler.Now().Add(ratelimit.Jittered(queueTimeout, x.Clock.Random()) + w.longer)
	var freed <-chan struct{}
	for {
		got, due, err := try()
		now := x.Scheduler.Now()
		switch {
		case got:
			x.queues.served(w.key)
			return nil
		case err != nil:
			return err
		case x.Draining(), !l.jobRuns():
			return errStopped
		case due > deadline:
			return stopUntil(now.Add(min(due.Sub(now), time.Minute) / 2))
		case now > deadline:
			return stopUntil(x.queues.turnAway(w.key, now, x.Clock.Random()))
		case freed == nil:
			freed = x.queues.enter(w.key, w.places, c.waits(), now)
			if freed == nil {
				return stopUntil(x.queues.turnAway(w.key, now, x.Clock.Random()))
			}
			defer x.queues.leave(w.key)
		}
		wake := l.seat.sleep(c.waits())
		_, err = x.Clock.Wait(ctx, freed, w.retry)
		wake()
		if err != nil {
			return err
		}
	}
}

// tokenQueues are the leases of a worker that wait for the same tokens. Thousands of sites can lead to one host
// or share one server, so only a few wait in hand, and the rest come back at the pace at which tokens come free.
type tokenQueues struct {
	mu     sync.Mutex
	queues map[string]*tokenQueue
	// sweepAt is the number of queues at which to forget those that have ended.
	sweepAt int
}

type tokenQueue struct {
	freed   clock.Signal
	waiting int
	// served counts the tokens got since the queue began, and lastTurn is when the last lease sent away is to come back.
	served          int
	since, lastTurn ratelimit.Instant
}

func (q *tokenQueue) ended(now ratelimit.Instant) bool { return q.waiting == 0 && q.lastTurn < now }

// enter returns the signal to wait for, or nil if all places are taken. A lease that must wait always gets one.
func (t *tokenQueues) enter(key string, places int, must bool, now ratelimit.Instant) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.queues) >= t.sweepAt {
		live := map[string]*tokenQueue{}
		for key, q := range t.queues {
			if !q.ended(now) {
				live[key] = q
			}
		}
		t.queues, t.sweepAt = live, 2*len(live)+64
	}
	q := t.queues[key]
	if q == nil || q.ended(now) {
		q = &tokenQueue{freed: clock.NewSignal(), since: now}
		t.queues[key] = q
	}
	if q.waiting >= places && !must {
		return nil
	}
	q.waiting++
	return q.freed
}

func (t *tokenQueues) with(key string, use func(*tokenQueue)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if q := t.queues[key]; q != nil {
		use(q)
	}
}

func (t *tokenQueues) leave(key string)  { t.with(key, func(q *tokenQueue) { q.waiting-- }) }
func (t *tokenQueues) served(key string) { t.with(key, func(q *tokenQueue) { q.served++ }) }

// release wakes a lease that waits for a token that this worker has just given back.
func (t *tokenQueues) release(key string) { t.with(key, func(q *tokenQueue) { q.freed.Raise() }) }

// turnAway returns when a lease is to come back: a little before its turn, at the pace seen so far.
func (t *tokenQueues) turnAway(key string, now ratelimit.Instant, chance uint64) (back ratelimit.Instant) {
	const enoughToMeasure, longestWait = 4, 10 * time.Minute
	back = now.Add(ratelimit.Jittered(time.Second, chance))
	t.with(key, func(q *tokenQueue) {
		if age := now.Sub(q.since); q.served < enoughToMeasure {
			back = max(back, now.Add(ratelimit.Jittered(min(age, longestWait), chance)))
		} else {
			q.lastTurn = min(max(q.lastTurn, now).Add(age/time.Duration(q.served)*2/3), now.Add(longestWait))
			back = max(q.lastTurn, now.Add(ratelimit.Jittered(200*time.Millisecond, chance)))
		}
	})
	return back
}
