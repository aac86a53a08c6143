package worker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	// turnLength is how long a worker keeps a token while others may want it. It also bounds
	// the work that is repeated after a crash.
	turnLength = 2 * time.Second
	// maxCrashes ends a task that has been in the hands of so many workers that died.
	maxCrashes = 5
)

// turn is one lease's tasks, done in order.
type turn struct {
	w     *Worker
	token *token
	job   *job
	// ctx ends before the lease lapses, and storing only when NATS has long been away.
	ctx, storing context.Context
	began        time.Time
	jar          jar
	logins       map[string]uint64

	done int
	// parked tasks go back to the queue together, and count as done only then.
	parked       broker.Packer
	beforeParked int
}

// handBack is the error that ends a turn and leaves the task in hand as it was.
type handBack struct {
	// pause keeps the site from coming straight back.
	pause time.Duration
}

func (handBack) Error() string { return "the task must wait" }

func (w *Worker) takeTurn(lease *ratelimit.Lease) {
	w.capacity.takeSlot()
	defer w.capacity.dropSlot()
	t := &turn{w: w, token: w.newToken(lease), storing: w.link.Load(), began: time.Now(), parked: broker.Packer{Job: lease.Job}}
	ctx, cancel := context.WithCancelCause(t.storing)
	defer cancel(nil)
	defer context.AfterFunc(lease.Context(), func() { cancel(ratelimit.ErrLapsed) })()
	t.ctx = ctx

	err := t.run()
	if t.parked.Len() > 0 {
		if failure := w.broker.Queue.Publish(t.storing, t.parked.TakeAll()...); failure != nil {
			t.done, err = t.beforeParked, failure
		}
	}
	if pause := w.pauseAfter(ctx, err); pause > 0 {
		t.token.learnLater(func(h *ratelimit.Health, now ratelimit.Instant) { h.PausedUntil = max(h.PausedUntil, now.Add(pause)) })
	}
	w.offerShare()
	t.token.release(t.done)
}

// pauseAfter says how long to leave a site alone after its turn has ended in an error.
func (w *Worker) pauseAfter(ctx context.Context, err error) time.Duration {
	back, handedBack := errors.AsType[handBack](err)
	switch {
	case err == nil, handedBack:
		return back.pause
	case ctx.Err() != nil, errors.Is(err, ratelimit.ErrLapsed):
		return 0
	case errors.Is(err, broker.ErrNoJob):
		return 50 * time.Millisecond // until this worker hears that it is being removed
	case errors.Is(err, fetcher.ErrOverloaded):
		w.capacity.backOff()
	}
	w.warn("handing tasks back", err)
	return time.Second
}

func (t *turn) run() error {
	lease := t.token.Lease
	if t.job = t.w.rules.job(lease.Job); t.job == nil || lease.Void {
		// Tasks end without a try only on the leader's word: this worker may know of an earlier job of that name.
		var err error
		if t.job, err = t.w.rules.readJob(t.ctx, lease.Job, lease.Spans[0].Seq); err != nil {
			return err
		}
	}
	switch {
	case t.job == nil:
		t.done = lease.Spans[0].Len()
		return nil
	case lease.Void && t.job.State == broker.Removing:
		for _, span := range lease.Spans {
			t.done += span.Len()
		}
		return nil
	case lease.Void && t.job.State != broker.Cancelled:
		return sleep(t.ctx, 20*time.Millisecond)
	}
	t.jar = jar{broker: t.w.broker, job: t.job}
	for _, span := range lease.Spans {
		if err := t.runSpan(span); err != nil {
			return err
		}
	}
	return nil
}

func (t *turn) runSpan(span ratelimit.Span) error {
	if t.over() {
		return handBack{}
	}
	parcel, err := t.w.broker.Queue.Read(t.ctx, span.Seq)
	if err != nil {
		return err
	}
	var tasks [][]byte
	if parcel != nil {
		tasks = task.SplitParcel(parcel.Data)
	}
	for i := span.From; i < span.To; i++ {
		if i < len(tasks) {
			if t.over() {
				return handBack{}
			}
			if err := t.runTask(t.open(parcel, i, tasks[i]), span); err != nil {
				return err
			}
		}
		t.done++
	}
	return nil
}

// over reports whether to give the token back before the next task.
func (t *turn) over() bool {
	switch {
	case t.w.draining.Err() != nil, !t.token.Valid():
		return true
	case t.token.Void:
		return false
	}
	return t.w.rules.jobState(t.token.Job) != ratelimit.Running ||
		t.done > 0 && (time.Since(t.began) > turnLength || t.token.remaining() > ratelimit.ShortWait)
}

// openTask decodes and checks a task, and parses the URL that it needs next.
// With an error, the task holds what could be read.
func openTask(encoded []byte) (t *task.Task, next task.URL, err error) {
	if t, err = task.DecodeTask(encoded); err != nil {
		return t, next, err
	}
	switch s := &t.State; {
	case s.Rejected != "":
		return t, next, errors.New(s.Rejected)
	case len(encoded) > task.MaxTaskBytes && (s.Key == "" || !plainName(s.Key)):
		return t, next, fmt.Errorf("the task has %d bytes, and the limit is %d", len(encoded), task.MaxTaskBytes)
	case !plainName(s.Frontier) || !plainName(s.Baseline) || len(s.Parent) > maxShownURL || min(s.Round, s.Retries, s.Failures, s.Depth, s.Nesting) < 0:
		return t, next, errors.New("the task's state is garbled: publishers leave that field out")
	}
	if next, err = t.Validate(); err == nil && len(t.State.Redirects) > 0 {
		next, err = task.ParseURL(t.NextURL())
	}
	return t, next, err
}

// plainName reports whether text is safe in a subject or header.
func plainName(text string) bool {
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' {
			return false
		}
	}
	return len(text) <= 128
}

// open prepares a task of a parcel. One that was published directly is named after its place.
func (t *turn) open(parcel *broker.Message, index int, encoded []byte) *errand {
	e := &errand{turn: t, seq: parcel.Seq}
	e.task, e.url, e.invalid = openTask(encoded)
	if state := &e.task.State; state.Key == "" || !plainName(state.Key) {
		state.Key = "p" + strconv.Itoa(index) + "." + strconv.FormatUint(parcel.Seq, 10)
	}
	if job, _ := t.w.broker.Namespace.SplitTaskSubject(parcel.Subject); job != t.job.Name {
		e.invalid = broker.CheckJobName(job)
	}
	e.task.Job = t.job.Name
	return e
}

func (t *turn) runTask(e *errand, span ratelimit.Span) error {
	if answered := t.w.config.Answered; answered != nil && answered(t.job.Name, broker.ResultID(e.task.State.Key, e.task.State.Round)) {
		return nil
	}
	e.maybeSent = span.Crashes > 0
	switch {
	case e.invalid != nil:
		return e.fail(nil, task.Errorf(task.KindInvalid, "%.2000s", e.invalid))
	case t.token.Void:
		return e.fail(nil, task.Errorf(task.KindCancelled, "the job was cancelled"))
	case span.Crashes >= maxCrashes:
		return e.fail(nil, task.Errorf(task.KindCrashed, "%d workers died while they held this task", span.Crashes))
	}
	return e.run()
}
