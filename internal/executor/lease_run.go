package executor

import (
	"context"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/catalog"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// leaseLength is how long a worker keeps a token while others may want it. It also bounds
// the work that is repeated after a crash.
const leaseLength = 2 * time.Second

// leaseRun does one lease's tasks, in order. Its fields belong to the lease's goroutine.
type leaseRun struct {
	x    *Executor
	seat *seat
	// claim has the tasks. token is at first its own, and a borrowed one once a redirect has been followed to another site.
	claim *scheduler.Lease
	token *token
	// borrowed and server are the other tokens in hand, and returned is set once all have been given back.
	borrowed []*token
	server   serverPlace
	returned bool
	job      *broker.Job
	// ctx ends before the lease lapses, and storing only when NATS has long been away.
	ctx, storing context.Context
	began        time.Time
	jar          jar
	logins       map[string]uint64

	// handled counts the tasks that need no further request.
	handled int
	// following are the tasks after the one in hand, in its parcel.
	following [][]byte
	// servedNoted is set once the lease has told the fleet that its site serves pages.
	servedNoted bool
	// snoozed tasks go back to the queue together, at the end. The first of them is task number firstSnoozed.
	snoozed      broker.Packer
	firstSnoozed int
	// pages are the handled tasks that went to the page stage.
	pages []*pageStage
}

func (x *Executor) runLease(lease *scheduler.Lease, seat *seat) {
	l := &leaseRun{x: x, seat: seat, claim: lease, token: x.newToken(lease), storing: x.Link(), began: x.Clock.Now()}
	l.snoozed.Job = lease.Job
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
	l.releaseServer()
	if !l.returned {
		x.Releasing()
	}
	lease.Release(done)
}

// run returns an error only if it cannot read the job or a parcel.
func (l *leaseRun) run() (err error) {
	lease := l.claim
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
		l.handled = lease.Tasks()
		return nil
	case l.job.State != broker.Running && !lease.Cancelled,
		l.job.State != broker.Cancelled && l.job.Sites[lease.Site] != broker.Cancelled && lease.Cancelled:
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
		if i < len(tasks) {
			l.following = tasks[i+1:]
			if l.over() || !l.newTaskRun(parcel, i, tasks[i], span.Crashes).run() {
				return false, nil
			}
		}
		l.handled++
		l.seat.progress()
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

func (l *leaseRun) jobRuns() bool {
	return l.x.JobState(l.job.Name) == scheduler.Running &&
		(catalog.Shared(l.claim.Key) || l.x.Catalog.SiteState(l.job.Name, l.claim.Site) == scheduler.Running)
}

// returnTokens gives the tokens back early, with all but the first keep tasks, which need no further request.
func (l *leaseRun) returnTokens(keep int) {
	if l.returned {
		return
	}
	l.returned = true
	l.releaseBorrowed(0)
	l.releaseServer()
	l.x.Releasing()
	l.claim.ReturnToken(keep)
}

// moveTo swaps the lease's token for one of an idle site, so that its last task can follow a redirect there
// without a trip through the queue, and over the same connection if that serves both names.
func (l *leaseRun) moveTo(key, site string) bool {
	if l.handled+1 < l.claim.Tasks() || l.x.Draining() || !l.jobRuns() {
		return false
	}
	lease, _ := l.x.Scheduler.BorrowIfIdle(l.ctx, key, site) // after an error the queue is the way, too
	if lease == nil {
		return false
	}
	l.releaseBorrowed(0)
	if l.token.Lease == l.claim {
		l.claim.ReturnToken(l.handled + 1)
	}
	l.token = l.x.newToken(lease)
	l.borrowed, l.servedNoted = append(l.borrowed, l.token), false
	return true
}

// requeueSnoozed reports whether the snoozed tasks are back in the queue.
func (l *leaseRun) requeueSnoozed() bool {
	parcels := l.snoozed.TakeAll()
	for i := range parcels {
		parcels[i].ID = clock.RandomID(l.x.Clock) // so that a second try stores none twice
	}
	w := write{x: l.x, job: l.job, parcel: l.claim.Spans[0].Seq, token: l.token, lease: l, keep: l.handled}
	return w.persist(l.storing, func() error { return l.x.Queue.Publish(l.storing, parcels...) }) == nil
}
