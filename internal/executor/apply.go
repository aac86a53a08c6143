package executor

import (
	"context"
	"errors"
	"fmt"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/base/text"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// maxErrorBytes bounds the message of a result's error.
const maxErrorBytes = 4096

var errOutgrown = task.Errorf(task.KindTooLarge, "with its redirects, the task no longer fits in a message")

// apply carries a decision out, and reports whether the task is finished as far as its parcel goes.
// That is so only once NATS has confirmed its result or its successor.
func (t *taskRun) apply(d lifecycle.Decision, o lifecycle.Observation) (finished bool) {
	t.State = d.Next
	if t.invalid == nil && (d.Action == lifecycle.Redirect || d.Action == lifecycle.Retry) {
		t.url, _ = task.ParseURL(t.Task.NextURL()) // Open or Decide has checked it
	}
	t.noteTrouble(d, o)
	var err error
	switch d.Action {
	case lifecycle.Complete:
		err = t.storeResult(o.Response)
	case lifecycle.Fail:
		err = t.fail(o.Response, d.Cause)
	case lifecycle.Retry, lifecycle.Snooze:
		t.Task.NotBefore = d.NotBefore
		err = t.requeue(d.Action == lifecycle.Retry || t.Redirected)
	case lifecycle.Release:
		return false
	case lifecycle.Redirect, lifecycle.Drop:
	}
	return err == nil || errors.Is(err, errRemoved)
}

// noteTrouble tells the site's health, the proxy rotation and this worker's capacity what went wrong.
func (t *taskRun) noteTrouble(d lifecycle.Decision, o lifecycle.Observation) {
	if o.Retry != nil && o.Retry.Banned && o.Response != nil && o.Response.Proxy != "" {
		t.site.rejectProxy(o.Response.Proxy)
	}
	if d.Health != (ratelimit.Update{}) {
		t.updateHealth(d)
	}
	if o.Event != lifecycle.Errored || o.Blame != lifecycle.BlameWorker && o.Blame != lifecycle.BlameStorage {
		return
	}
	if o.Blame == lifecycle.BlameWorker {
		t.x.capacity.backOff()
	}
	if o.Requested { // the task waits by itself, and others may fare better
		t.x.warn("cannot keep an answer; its page will be fetched again later", o.Cause)
	} else {
		t.x.backOff(t.job.Name, o.Cause)
	}
}

func (t *taskRun) updateHealth(d lifecycle.Decision) {
	if t.lease != nil && d.Action == lifecycle.Release {
		t.token.UpdateLater(d.Health) // the lease ends next
		return
	}
	key := t.x.Catalog.HealthKey(t.job.Name, &t.Task, t.url)
	if t.lease != nil {
		if held := t.lease.held(key); held != nil {
			held.update(t.ctx, d.Health)
			return
		}
	}
	t.x.Scheduler.Update(key, t.url.Site(), d.Health)
}

// requeue puts the task back in the queue. A successor, which has got further than the copy
// there, goes at once and under an id of its own, so that a repeat of this run queues no second one.
func (t *taskRun) requeue(successor bool) error {
	limit, state := t.x.Queue.MaxMessage(), &t.Task.State
	if l := t.lease; l != nil && !successor {
		if l.snoozed.Len() == 0 {
			l.firstSnoozed = l.handled
		}
		if l.snoozed.Add(t.url.Site(), &t.Task, limit) != nil {
			return t.fail(nil, errOutgrown)
		}
		return nil
	}
	data, err := task.AppendTask(nil, &t.Task)
	if err == nil && len(data) > limit {
		state.Redirects = broker.WithoutHeaders(state.Redirects)
		data, err = task.AppendTask(nil, &t.Task)
	}
	if err != nil || len(data) > limit {
		return t.fail(nil, errOutgrown)
	}
	parcel := broker.Parcel{Job: t.job.Name, Site: t.url.Site(), Data: data}
	if successor {
		parcel.ID = fmt.Sprintf("%s/%x/%s/%d/%d/%d", t.job.Name, t.job.Created.UnixNano(), state.Key, state.Round, state.Retries, len(state.Redirects))
	} else {
		parcel.ID = clock.RandomID(t.x.Clock)
	}
	return t.commit(func(ctx context.Context) error { return t.x.Queue.Publish(ctx, parcel) })
}

// fail ends the task with a cause. seen, if not nil, is what is known of the response.
func (t *taskRun) fail(seen *task.FetchResult, cause *task.Error) error {
	if seen == nil {
		seen = new(task.FetchResult)
	}
	return t.storeResult(seen.Fail(cause))
}

func (t *taskRun) storeResult(r *task.FetchResult) error {
	if err := t.leaveFrontier(); err != nil || t.needsNoResult(r) {
		return err
	}
	now := t.x.Clock.Now()
	lifecycle.FillResult(r, &t.State, t.url, now)
	if cause := r.Error; cause != nil {
		r.Error = &task.Error{Kind: cause.Kind, Message: text.Clip(t.x.Catalog.Scrub(cause.Message), maxErrorBytes), Unsent: cause.Unsent}
	}
	t.results.hold()
	defer t.results.release()
	stored := t.offer(r)
	site, first := t.homeSite(), false
	store := func(ctx context.Context, r *task.FetchResult) (err error) {
		first, err = t.x.Results.Store(ctx, site, r, func() broker.Failure { return t.failure(site, r) })
		return err
	}
	err := t.commit(func(ctx context.Context) error {
		err := store(ctx, stored)
		if giveUp := t.policy.Site.GiveUp.Throttled; err != nil && t.needsChunks(stored) && t.x.Clock.Now().Sub(now) > giveUp {
			// If it is only this large page that NATS cannot take, its job must still come to an end.
			lost := lifecycle.WithoutPage(r, task.Errorf(task.KindResources, "the page could not be stored for over %s: %.500v", giveUp, err))
			if err = store(ctx, lost); err == nil {
				r = lost
			}
		}
		return err
	})
	if first {
		t.announce(site, r)
	}
	return err
}

// offer shows a result to a reader in this process, if there is one, and returns what is left to store.
func (t *taskRun) offer(r *task.FetchResult) *task.FetchResult {
	leaveOut := t.x.Offer != nil && t.x.Offer(r)
	if r.Page.HasInflated() {
		r.Page.KeepInflated(nil) // the wait for NATS can be long
	}
	if !leaveOut {
		return r
	}
	rest := *r
	rest.Page = r.Page.WithoutBody()
	return &rest
}

func (t *taskRun) needsChunks(r *task.FetchResult) bool {
	large := func(p *task.Page) bool {
		return p != nil && (p.Source != nil || len(p.Body) > t.x.Queue.MaxMessage()/2)
	}
	return large(r.Page) || large(r.Screenshot) || r.Extracted != nil
}

// failure is what `seeder retry` needs to queue the task again.
func (t *taskRun) failure(site string, r *task.FetchResult) broker.Failure {
	if t.invalid != nil {
		return broker.Failure{Site: site}
	}
	maybeSent := t.Delivery != lifecycle.NotSent || t.crashes > 0 || len(t.Task.State.Redirects) > 0 || r.Status != 0
	f := broker.Failure{Encoded: t.untouched, Site: site, Sent: maybeSent && !t.Task.Repeatable()}
	if f.Encoded == nil {
		f.Task = lifecycle.Afresh(t.Task)
	}
	return f
}

// announce tells of a result that has been stored: the worker's owner, and the hooks of the task's own site.
func (t *taskRun) announce(home string, r *task.FetchResult) {
	t.x.results.Add(1)
	if t.x.Stored != nil {
		t.x.Stored(r)
	}
	if t.invalid != nil {
		return
	}
	site := t.site
	if site == nil || site.Name != home {
		opened, release, err := t.x.openSite(home)
		if err != nil {
			return // a site that cannot be built has no hooks, and its tasks' results say why
		}
		defer release()
		site = opened
	}
	if err := site.chain.Notify(t.storing, &t.Task, r); err != nil {
		t.x.warn("a plugin's hook failed", err)
	}
}

// commit makes the task's last write, and then closes its send markers.
func (t *taskRun) commit(store func(context.Context) error) error {
	ctx := t.lastWriteContext()
	if err := t.write().persist(ctx, func() error { return store(ctx) }); err != nil || len(t.markers) == 0 {
		return err
	}
	return t.write().persist(ctx, func() error { return t.closeMarkers(ctx) })
}

func (t *taskRun) lastWriteContext() context.Context {
	if len(t.markers) > 0 {
		return t.x.Life // what cannot be fetched again is never handed back
	}
	return t.storing
}

func (t *taskRun) write() write {
	w := write{x: t.x, job: t.job, parcel: t.parcel, token: t.token, lease: t.lease}
	if t.lease != nil {
		w.keep = t.lease.handled + 1
	}
	return w
}
