package simulation

import (
	"cmp"
	"container/heap"
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

// timeline is virtual time. It runs one thread at a time, until that waits, and only the seed chooses which.
type timeline struct {
	now      time.Time
	random   *rand.Rand
	timers   timerHeap
	timerSeq uint64
	runnable []*thread
	current  *thread
	// idle threads have ended, and keep their stacks for the next.
	idle    []*thread
	threads int
}

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func (t *timeline) elapsed() time.Duration { return t.now.Sub(epoch) }

// between draws a duration.
func (t *timeline) between(least, most time.Duration) time.Duration {
	return least + time.Duration(t.random.Int64N(int64(most-least)+1))
}

func (t *timeline) oneIn(n int) bool { return t.random.IntN(n) == 0 }

func pick[T any](t *timeline, from ...T) T { return from[t.random.IntN(len(from))] }

// maxStepsAtOnce ends a run in which threads keep each other busy while no time passes.
const maxStepsAtOnce = 1_000_000

// run steps until done, and reports false if the deadline, a deadlock or a livelock comes first.
func (t *timeline) run(deadline time.Time, done func() bool) bool {
	for steps := 0; !done(); steps++ {
		switch {
		case steps > maxStepsAtOnce:
			return false
		case len(t.runnable) > 0:
			t.stepThread()
		case len(t.timers) == 0 || t.timers[0].at.After(deadline):
			return false
		default:
			next := heap.Pop(&t.timers).(*timer)
			if next.at.After(t.now) {
				t.now, steps = next.at, 0
			}
			next.process.fire(next)
		}
	}
	return true
}

func (t *timeline) stepThread() {
	i, last := t.random.IntN(len(t.runnable)), len(t.runnable)-1
	next := t.runnable[i]
	t.runnable[i], t.runnable = t.runnable[last], t.runnable[:last]
	p := next.process
	if p.frozen {
		p.thawing = append(p.thawing, func() { t.runnable = append(t.runnable, next) })
		return
	}
	t.current = next
	next.resume()
	t.current = nil
	p.poll()
}

// close frees the idle threads.
func (t *timeline) close() {
	for _, th := range t.idle {
		th.stop()
	}
}

// process is one program's view of the timeline. It is a clock.Clock, and can be frozen.
type process struct {
	*timeline
	waiting  []*thread
	watchers []*watcher
	frozen   bool
	// thawing is what came due while it was frozen.
	thawing []func()
}

// thread is a goroutine that runs only when the timeline resumes it.
type thread struct {
	process *process
	body    func()
	resume  func() (struct{}, bool)
	yield   func(struct{}) bool
	stop    func()

	signal, done       <-chan struct{}
	timeout            timer
	signalled, expired bool
}

type watcher struct {
	done <-chan struct{}
	f    func()
}

func (p *process) Now() time.Time { return p.now }
func (p *process) Random() uint64 { return p.random.Uint64() }

func (p *process) Go(f func()) {
	var th *thread
	if last := len(p.idle) - 1; last >= 0 {
		th, p.idle = p.idle[last], p.idle[:last]
	} else {
		th = p.newThread()
	}
	th.process, th.body, th.timeout.process = p, f, p
	p.threads++
	p.runnable = append(p.runnable, th)
}

func (t *timeline) newThread() *thread {
	th := new(thread)
	th.timeout = timer{index: -1, f: func() { th.expired = true }}
	th.resume, th.stop = iter.Pull(func(yield func(struct{}) bool) {
		th.yield = yield
		for more := true; more; more = yield(struct{}{}) {
			th.body()
			t.threads--
			t.idle = append(t.idle, th)
		}
	})
	return th
}

func (p *process) Wait(ctx context.Context, signal <-chan struct{}, timeout time.Duration) (bool, error) {
	th := p.current
	if th == nil || th.process != p {
		panic("a callback has blocked, or a thread has used another program's clock")
	}
	th.signal, th.done, th.signalled, th.expired = signal, ctx.Done(), false, false
	if timeout != clock.Forever {
		th.timeout.Reset(timeout)
	}
	p.waiting = append(p.waiting, th)
	th.yield(struct{}{})
	if th.signalled || th.expired {
		return th.signalled, nil
	}
	return false, context.Cause(ctx)
}

func (p *process) sleep(d time.Duration) { _ = clock.Sleep(context.Background(), p, d) }

func (p *process) After(d time.Duration, f func()) clock.Timer {
	t := &timer{process: p, index: -1, f: f}
	t.Reset(d)
	return t
}

func (p *process) OnDone(ctx context.Context, f func()) func() bool {
	w := &watcher{ctx.Done(), f}
	p.watchers = append(p.watchers, w)
	return func() bool {
		i := slices.Index(p.watchers, w)
		if i >= 0 {
			p.watchers = slices.Delete(p.watchers, i, i+1)
		}
		return i >= 0
	}
}

// poll wakes whatever the process's last step has unblocked. Only a process's own steps touch its channels.
func (p *process) poll() {
	for i := 0; i < len(p.watchers); i++ {
		if w := p.watchers[i]; ready(w.done) {
			p.watchers = slices.Delete(p.watchers, i, i+1)
			w.f()
			i = -1
		}
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(th *thread) bool {
		th.signalled = ready(th.signal)
		if !th.signalled && !th.expired && !ready(th.done) {
			return false
		}
		th.timeout.Stop()
		p.runnable = append(p.runnable, th)
		return true
	})
}

func ready(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (p *process) fire(t *timer) {
	if p.frozen {
		due := t.seq
		p.thawing = append(p.thawing, func() {
			if t.seq == due { // not stopped or reset since
				t.f()
			}
		})
		return
	}
	t.f()
	p.poll()
}

func (p *process) thaw() {
	p.frozen = false
	for _, f := range p.thawing {
		f()
	}
	p.thawing = nil
	p.poll()
}

type timer struct {
	process *process
	f       func()
	at      time.Time
	seq     uint64
	index   int // in the heap, or -1
}

func (t *timer) Stop() (pending bool) {
	pending, t.seq = t.index >= 0, 0
	if pending {
		heap.Remove(&t.process.timers, t.index)
	}
	return pending
}

func (t *timer) Reset(d time.Duration) (pending bool) {
	pending = t.Stop()
	t.process.timerSeq++
	t.at, t.seq = t.process.now.Add(max(d, 0)), t.process.timerSeq
	heap.Push(&t.process.timers, t)
	return pending
}

type timerHeap []*timer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	return cmp.Or(h[i].at.Compare(h[j].at), cmp.Compare(h[i].seq, h[j].seq)) < 0
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(x any) {
	t := x.(*timer)
	t.index, *h = len(*h), append(*h, t)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	t.index, *h = -1, (*h)[:last]
	return t
}
