package executor

import (
	"context"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// leaseLength is how long a worker keeps a token while others may want it. It also bounds
// the work that is repeated after a crash.
const leaseLength = 2 * time.Second

// leaseRun does one lease's tasks, in order. Its fields belong to the lease's goroutine.
type leaseRun struct {
	x     *Executor
	token *token
	// borrowed are the other tokens in hand, and returned is set once all have been given back.
	borrowed []*token
	returned bool
	job      *broker.Job
	// ctx ends before the lease lapses, and storing only when NATS has long been away.
	ctx, storing context.Context
	began        time.Time
	jar          jar
	logins       map[string]uint64

	// handled counts the tasks that need no further request.
	handled int
	// snoozed tasks go back to the queue together, at the end. The first of them is task number firstSnoozed.
	snoozed      broker.Packer
	firstSnoozed int
	// pages are the handled tasks that went to the page stage.
	pages []*pageStage
}

func (x *Executor) runLease(lease *scheduler.Lease) {
	x.capacity.takeSlot()
	defer x.capacity.dropSlot()
	l := &leaseRun{x: x, token: x.newToken(lease), storing: x.Link(), began: x.Clock.Now(), snoozed: broker.Packer{Job: lease.Job}}
	ctx, cancel := clock.WithEither(l.storing, x.Clock, lease.Context())
	defer cancel()
	l.ctx = ctx

	if err := l.run(); err != nil && ctx.Err() == nil {
		x.backOff(lease.Job, err)
	}
	done := l.handled
	if l.snoozed.Len() > 0 && !l.requeueSnoozed() {
		done = l.firstSnoozed
	}
	if len(l.pages) > 0 {
		l.returnTokens(l.handled)
		done = min(done, l.awaitPages())
	}
	l.releaseBorrowed(0)
	if !l.returned {
		x.Releasing()
	}
	lease.Release(done)
}

// run returns an error only if it cannot read the job or a parcel.
func (l *leaseRun) run() (err error) {
	lease := l.token.Lease
	l.job = l.x.Catalog.Job(lease.Job)
	if l.job == nil || lease.Cancelled {
		// Tasks end without a try only on NATS's word: this worker may know of an earlier job of that name.
		l.job, err = l.x.Catalog.ReadJob(l.ctx, lease.Job, lease.Spans[0].Seq)
		if err != nil {
			return err
		}
	}
	switch {
	case l.job == nil:
		l.handled = lease.Spans[0].Len() // a later parcel may start the job anew
		return nil
	case l.job.State == broker.Removing && lease.Cancelled:
		for _, span := range lease.Spans {
			l.handled += span.Len()
		}
		return nil
	case l.job.State != broker.Running && !lease.Cancelled, l.job.State != broker.Cancelled && lease.Cancelled:
		return clock.Sleep(l.ctx, l.x.Clock, 20*time.Millisecond) // until the catalog has heard
	}
	l.jar = jar{state: l.x.State, job: l.job.Name, clock: l.x.Clock}
	for _, span := range lease.Spans {
		if more, err := l.runSpan(span); !more {
			return err
		}
	}
	return nil
}

func (l *leaseRun) runSpan(span scheduler.Span) (more bool, _ error) {
	if l.over() {
		return false, nil
	}
	parcel, err := l.x.Queue.Read(l.ctx, span.Seq)
	if err != nil {
		return false, err
	}
	var tasks [][]byte // none, if the parcel is finished
	if parcel != nil {
		tasks = task.SplitParcel(parcel.Data)
	}
	for i := span.From; i < span.To; i++ {
		if i < len(tasks) && (l.over() || !l.newTaskRun(parcel, i, tasks[i], span.Crashes).run()) {
			return false, nil
		}
		l.handled++
	}
	return true, nil
}

// over reports whether to give the token back before the next task.
func (l *leaseRun) over() bool {
	switch {
	case l.returned, l.x.Draining(), !l.token.Valid():
		return true
	case l.token.Cancelled:
		return false
	case !l.jobRuns():
		return true
	case l.handled == 0:
		return false
	}
	return l.x.Clock.Now().Sub(l.began) > leaseLength || l.token.remaining() > scheduler.ShortWait ||
		l.token.Health.Refusing() || len(l.pages) > 0 && l.x.capacity.pagesPileUp()
}

func (l *leaseRun) jobRuns() bool { return l.x.JobState(l.job.Name) == scheduler.Running }

// returnTokens gives the tokens back early, with all but the first keep tasks, which need no further request.
func (l *leaseRun) returnTokens(keep int) {
	if l.returned {
		return
	}
	l.returned = true
	l.releaseBorrowed(0)
	l.x.Releasing()
	l.token.ReturnToken(keep)
}

// requeueSnoozed reports whether the snoozed tasks are back in the queue.
func (l *leaseRun) requeueSnoozed() bool {
	parcels := l.snoozed.TakeAll()
	for i := range parcels {
		parcels[i].ID = clock.RandomID(l.x.Clock) // so that a second try stores none twice
	}
	w := write{x: l.x, job: l.job, parcel: l.token.Spans[0].Seq, token: l.token, lease: l, keep: l.handled}
	return w.persist(l.storing, func() error { return l.x.Queue.Publish(l.storing, parcels...) }) == nil
}
