package lifecycle

import (
	"net/http"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Decide is the one place where an observation becomes an action.
func Decide(s State, o Observation, p Policy, now time.Time) Decision {
	d := decider{Decision: Decision{Next: s, Health: o.Health}, o: o, p: p, now: now}
	d.Action = d.decide()
	return d.Decision
}

// decider holds Decide's arguments. Its methods fill in the Decision, and return its Action.
type decider struct {
	Decision
	o   Observation
	p   Policy
	now time.Time
}

func (d *decider) decide() Action {
	switch event := d.o.Event; {
	case event == Obsolete:
		return Drop
	case event == Answered:
		return d.answered()
	case d.fallsBack():
		return d.fallBack()
	case event == Errored && d.o.Blame != BlameWorker && d.o.Blame != BlameStorage:
		return d.errored()
	case d.Next.Delivery != NotSent: // all that follows would send the request again
		return d.fail(interrupted(d.Next.Delivery))
	case event == Errored:
		return d.ownTrouble()
	case event == Refused:
		return d.sideRequestRefused()
	case event == NotDue && d.o.WholeSite:
		d.Health.PauseUntil = ratelimit.InstantOf(d.o.Until)
	case event == NotDue:
		return d.snooze(d.o.Until)
	}
	return d.release()
}

func (d *decider) answered() Action {
	response, pause := d.o.Response, d.o.Pause
	if pause != nil && pause.Status != response.Status {
		pause = nil // it was another request's, or a point has replaced the answer
	}
	d.Next.Tried = true
	switch {
	case d.follows(response):
		return d.redirect(response)
	case response.Outcome != task.HTTPError, d.Next.Delivery != NotSent:
		return Complete
	case d.p.Site.Retry.Statuses.Has(response.Status), pause != nil && !pause.Refusal && response.Status >= http.StatusBadRequest:
		if !d.hasAttemptsLeft() {
			return Complete
		}
		return d.retry()
	case pause != nil && pause.Refusal:
		return d.pageRefused()
	}
	return Complete
}

func (d *decider) follows(response *task.FetchResult) bool {
	sound := response.Error == nil || response.Error.Kind == task.KindRedirect
	return response.MovedTo != "" && d.p.Home.Redirects.Follow && sound && !d.o.KeepRedirect
}

func (d *decider) redirect(response *task.FetchResult) Action {
	if _, err := task.ParseURL(response.MovedTo); err != nil {
		return d.fail(task.Errorf(task.KindRedirect, "the page moved to %.200q: %v", response.MovedTo, err))
	}
	t := &d.Next.Task
	t.State.Redirects = slices.Clip(t.State.Redirects) // so that the caller's stay as they are
	if tooMany := d.p.Home.Follow(t, response); tooMany != nil {
		return d.fail(tooMany)
	}
	t.State.Front = true
	d.Next.Redirected, d.Next.Delivery = true, NotSent
	return Redirect
}

func (d *decider) errored() Action {
	t, cause, asked := &d.Next.Task, d.o.Cause, d.o.Retry
	if asked != nil && asked.Banned && d.o.Pause == nil {
		wait := ratelimit.Doubled(d.p.Site.Retry.Wait, t.State.Failures, min(d.p.Site.Retry.MaxWait, d.p.Site.MaxPause))
		d.Health.PauseUntil = ratelimit.InstantOf(d.now.Add(wait))
	}
	transient := !d.o.Permanent && (asked != nil || d.o.Blame != BlamePage || !d.o.Until.IsZero() || slices.Contains(d.p.Site.Retry.Kinds, cause.Kind))
	restart := asked != nil && asked.FromStart && len(t.State.Redirects) > 0
	resends := d.Next.Delivery != NotSent || restart && !t.Repeatable()
	if !transient || resends || !d.hasAttemptsLeft() {
		// A bad certificate counts as a try even where the request for robots.txt met it first.
		d.Next.Tried = d.Next.Tried || transient || cause.Kind == task.KindTLS
		return d.fail(cause)
	}
	if restart {
		t.State.Redirects, t.State.AsGet = nil, false
	} else if cause.Unsent {
		d.undoFallback()
	}
	return d.retry()
}

// pageRefused costs no attempt. The site's pause is wait enough the first time. After that the task
// comes back ever more slowly, so that a page that is always refused leaves room for the others.
func (d *decider) pageRefused() Action {
	state, pause := &d.Next.Task.State, d.o.Pause
	if d.waitedTooLong() || pause.GaveUp || pause.Tries > 0 && state.Retries+1 >= pause.Tries {
		return d.fail(d.throttled())
	}
	if refusals := state.Retries - state.Failures; refusals > 0 {
		return d.requeue(d.now.Add(min(d.retryWait(refusals), d.p.Site.GiveUp.Throttled)))
	}
	return d.requeue(time.Time{})
}

func (d *decider) sideRequestRefused() Action {
	if d.waitedTooLong() || d.o.Pause.GaveUp {
		return d.fail(d.throttled())
	}
	return d.snooze(d.o.Pause.Until)
}

// The waits of a task whose answer this worker could not keep. Each is three times all that came before.
const (
	firstOwnWait   = 2 * time.Second
	longestOwnWait = 5 * time.Minute
)

// ownTrouble costs no attempt, but a site must not be asked over and over because of it.
func (d *decider) ownTrouble() Action {
	if !d.o.Requested {
		return d.release()
	}
	if d.waitedTooLong() {
		return d.fail(task.Errorf(task.KindResources, "for over %s: %s", d.p.Site.GiveUp.Throttled, d.o.Cause.Message))
	}
	waited := d.now.Sub(d.Next.Task.State.WaitingSince)
	wait := min(3*waited, longestOwnWait, d.p.Site.GiveUp.Throttled-waited)
	return d.snooze(d.now.Add(max(wait, firstOwnWait)))
}

// waitedTooLong starts the task's wait if this is its first.
func (d *decider) waitedTooLong() bool {
	d.startWaiting()
	return d.now.Sub(d.Next.Task.State.WaitingSince) >= d.p.Site.GiveUp.Throttled
}

func (d *decider) startWaiting() {
	if state := &d.Next.Task.State; state.WaitingSince.IsZero() {
		state.WaitingSince = d.now
	}
}

func (d *decider) hasAttemptsLeft() bool {
	return d.Next.Task.State.Failures+1 < d.p.Site.Retry.Attempts
}

// retryWait is the wait after the nth try: from half to all of a time that doubles.
func (d *decider) retryWait(n int) time.Duration {
	return ratelimit.Jittered(ratelimit.Doubled(d.p.Site.Retry.Wait, n-1, d.p.Site.Retry.MaxWait), d.p.Chance)
}

// retry uses up an attempt.
func (d *decider) retry() Action {
	if d.o.Pause != nil {
		d.startWaiting()
	}
	state := &d.Next.Task.State
	state.Failures++
	return d.requeue(d.now.Add(max(d.retryWait(state.Failures), d.o.Until.Sub(d.now))))
}

func (d *decider) requeue(notBefore time.Time) Action {
	state := &d.Next.Task.State
	state.Retries++
	state.Front = true
	if d.o.Response != nil {
		state.LastProxy = d.o.Response.Proxy
	}
	d.NotBefore = notBefore
	return Retry
}

func (d *decider) snooze(until time.Time) Action {
	d.undoFallback()
	d.NotBefore = until
	return Snooze
}

// release would lose the hops that the task has made, so one that has made any is queued anew.
func (d *decider) release() Action {
	d.undoFallback()
	if d.Next.Redirected {
		return Snooze
	}
	return Release
}

func (d *decider) fail(cause *task.Error) Action {
	d.Cause = cause
	return Fail
}

func (d *decider) throttled() *task.Error {
	if !d.waitedTooLong() {
		return task.Errorf(task.KindThrottled, "the server answers %d to every request", d.o.Pause.Status)
	}
	return task.Errorf(task.KindThrottled, "the server has answered %d for over %s", d.o.Pause.Status, d.p.Site.GiveUp.Throttled)
}

func interrupted(delivery Delivery) *task.Error {
	was := "may have been"
	if delivery == Sent {
		was = "was"
	}
	return task.Errorf(task.KindInterrupted, "the worker stopped after the request %s sent, and it is not idempotent, so it was not sent again", was)
}
