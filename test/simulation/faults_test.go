package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// fault happens to a worker, or to the whole fleet. It returns when it is over.
type fault struct {
	name string
	// repeats is set if it can make the fleet repeat requests.
	repeats bool
	strike  func(w *world, k *worker)
}

var faults = []fault{
	{"kill", true, func(w *world, k *worker) {
		k.kill()
		w.last()
		w.startWorker()
	}},
	{"restart", true, func(w *world, k *worker) {
		k.drain()
		w.startWorker()
	}},
	{"freeze", true, func(w *world, k *worker) {
		defer k.trouble()()
		k.frozen = true
		w.last()
		k.thaw()
	}},
	{"cut off from NATS", true, func(w *world, k *worker) { w.cutNATS(k) }},
	{"cut off from Redis", true, func(w *world, k *worker) { w.cutRedis(k) }},
	{"NATS is down", true, func(w *world, _ *worker) { w.cutNATS(slices.Clone(w.workers)...) }},
	{"Redis is down", true, func(w *world, _ *worker) { w.cutRedis(slices.Clone(w.workers)...) }},
	{"Redis forgets everything", true, func(w *world, _ *worker) { w.flushRedis() }},
	{"NATS forgets its last deletes", true, func(w *world, _ *worker) { w.undelete() }},
	{"a job's streams are offline", false, func(w *world, _ *worker) {
		defer w.breakCalls(pick(w.timeline, w.jobs...), pick(w.timeline, storing, queueing, writingState, expiring))()
		w.last()
	}},
	{"an operator pauses a site", false, func(w *world, _ *worker) {
		name := pick(w.timeline, w.sites...).name
		w.nats.setPause(broker.Pause{Key: name, ByOperator: true, Paused: true})
		w.last()
		w.nats.setPause(broker.Pause{Key: name, ByOperator: true})
	}},
}

// last waits for as long as a fault does: often less than a lease, and often more.
func (w *world) last() {
	w.operator.sleep(pick(w.timeline, w.between(0, 2*time.Second), w.between(0, 2*lease)))
}

func (w *world) cutNATS(workers ...*worker) {
	for _, k := range workers {
		defer k.trouble()()
		defer k.conn.mend()
		k.conn.cuts++
	}
	w.last()
}

func (w *world) cutRedis(workers ...*worker) {
	for _, k := range workers {
		defer k.trouble()()
		defer func() { k.redisCuts-- }()
		k.redisCuts++
	}
	w.last()
}

func (w *world) flushRedis() {
	w.flushes++
	request := &scheduler.Request{Lease: lease.Microseconds(), Reset: true}
	if _, err := w.redis.Exchange(context.Background(), request); err != nil {
		panic(err)
	}
}

// undelete brings back finished parcels of seeders and workers, as a power cut can.
func (w *world) undelete() {
	n := w.nats
	for _, m := range n.deleted[max(len(n.deleted)-3, 0):] {
		t, _, _ := lifecycle.Open(task.SplitParcel(m.Data)[0])
		if i, found := n.find(m.Seq); !found && lifecycle.HasKey(t) && n.stored[jobOf(&m)] != nil && n.jobs[jobOf(&m)].State != broker.Removing {
			n.parcels = slices.Insert(n.parcels, i, m)
			w.upsets++ // several of them may be copies of one task
		}
	}
}

// planFaults spreads faults over the time in which most of the work is done. They may overlap.
func (w *world) planFaults() {
	gentle := w.oneIn(4) // with no fault that excuses a repeat, the count of requests is exact
	for range w.random.IntN(24) {
		f := pick(w.timeline, faults...)
		if gentle && f.repeats {
			continue
		}
		w.story(func() {
			w.operator.sleep(w.between(0, 40*time.Second))
			w.await(func() bool { return len(w.workers) > 0 })
			k := pick(w.timeline, w.workers...)
			w.trace("fault: %s (%s)", f.name, k.id)
			w.faults++
			if f.repeats {
				w.upsets++
			}
			f.strike(w, k)
			w.trace("over: %s (%s)", f.name, k.id)
		})
	}
	if k := w.workers[0]; w.oneIn(4) {
		w.story(func() {
			w.operator.sleep(w.between(0, 8*time.Second))
			w.trace("fault: the network of %s is broken", k.id)
			w.faults++
			k.offline, w.wentOffline = true, true
			w.operator.sleep(w.between(0, 8*time.Second))
			k.offline = false
		})
	}
}
