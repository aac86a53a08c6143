package lifecycle

import (
	"net/http"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Request describes one request that a task needs: its own, a point's, or that for robots.txt.
type Request struct {
	Origin   string
	Settings *fetcher.Settings
	Robots   bool
	// Parcel holds the task, and NewTask is set if no site has yet told it to come back later.
	Parcel  uint64
	NewTask bool
	// Worker makes the request, and is Alone if no other is taking work.
	Worker string
	Alone  bool
	// OwnProxy is set if the task's own proxy could break the connection, though not forge an answer.
	OwnProxy bool
	Stake    Stake
}

// A worker that could not reach a host leaves up to maxSkips chances to the others before it probes again.
const (
	maxSkips  = 8
	skipPause = 300 * time.Millisecond
)

// Admit says whether a site in this health may be asked. If not, the observation says why.
// maySkip allows this worker to leave a probe to another.
func Admit(h *ratelimit.Health, r Request, maySkip bool, now ratelimit.Instant) (_ Observation, admitted bool) {
	if h.GaveUpOn(r.Parcel, now) {
		return Permanent(task.Errorf(task.KindThrottled, "the site has refused every request that was tried")), false
	}
	switch o := h.Outage(r.Origin, now); {
	case o == nil:
	case o.DeadUpTo >= r.Parcel, o.DeadUpTo == 0 && o.NextProbe > now:
		return duringOutage(o, r, recordedCause(o)), false
	case o.DeadUpTo == 0 && maySkip && !r.Alone && o.Witness == r.Worker && !o.Confirmed && o.Skips < maxSkips:
		skip := ratelimit.Update{Event: ratelimit.ProbeSkipped, Origin: r.Origin, PauseUntil: now.Add(skipPause)}
		return Observation{Event: Stopped, Health: skip}, false
	}
	return Observation{}, true
}

// Assess says what a request's response, which may be nil or cut, and its error mean for the site's health.
// For a host that it finds down it names only the event: Unreachable makes that update.
func Assess(h *ratelimit.Health, r Request, response *task.FetchResult, cause *task.Error, now ratelimit.Instant) ratelimit.Update {
	u := ratelimit.Update{Origin: r.Origin, Parcel: r.Parcel, NewTask: r.NewTask}
	u.Limits = ratelimit.Limits{MaxSlowdown: r.Settings.MaxSlowdown, GiveUp: r.Settings.GiveUp.Throttled}
	u.Limits.Delay, _ = r.Settings.Pace()
	status := 0
	if response != nil {
		status, u.PauseUntil = response.Status, pauseUntil(h, r.Settings, response, now)
	}
	switch {
	case u.PauseUntil != 0 && status >= http.StatusBadRequest:
		u.Event = ratelimit.Refused
		if r.Robots && alwaysRefusal(status) { // which no page gets past. A refused page speaks only for itself.
			u.Limits.Tries = refusalTries(r.Settings, r.Stake, status)
		}
	case cause != nil && BlameFor(r, cause) == BlameSite:
		return ratelimit.Update{Event: ratelimit.Unreachable}
	case cause != nil:
		if !r.OwnProxy && (cause.Kind == task.KindTimeout || cause.Kind == task.KindReset) {
			u.Event = ratelimit.Errored
		}
	case status >= http.StatusInternalServerError:
		u.Event = ratelimit.Errored
	case h.Troubled() && (!r.Robots || response.MovedTo == ""):
		u.Event = ratelimit.Answered
	}
	if r.Robots && u.Event != ratelimit.Answered {
		u.Origin = "" // an unreadable robots.txt is itself an outage, which goes on
	}
	return u
}

// pauseUntil obeys Retry-After on any status but 2xx, and guesses where 429 or 503 come without it.
func pauseUntil(h *ratelimit.Health, settings *fetcher.Settings, response *task.FetchResult, now ratelimit.Instant) ratelimit.Instant {
	if response.Status < http.StatusMultipleChoices {
		return 0
	}
	wait := ratelimit.RetryAfter(response.Headers, now.Time())
	if wait == 0 && alwaysRefusal(response.Status) {
		wait = h.GuessPause(settings.GiveUp.Throttled)
	}
	if wait == 0 {
		return 0
	}
	return now.Add(min(wait, settings.MaxPause))
}

// PauseAfterSubRequest is the end of the pause that an answer to a page's own request asks for, or zero.
// A 503 counts only with Retry-After, as one broken endpoint says little of its site.
func PauseAfterSubRequest(settings *fetcher.Settings, response *task.FetchResult, now ratelimit.Instant) ratelimit.Instant {
	if response.Status < http.StatusBadRequest || response.Status != http.StatusTooManyRequests && response.Headers.Get("Retry-After") == "" {
		return 0
	}
	return pauseUntil(new(ratelimit.Health), settings, response, now)
}

func alwaysRefusal(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
}

// PauseOf describes the pause that Assess has found in an answer, once the site's health has been updated.
func PauseOf(h *ratelimit.Health, r Request, status int, u ratelimit.Update) *Pause {
	return &Pause{
		Status: status, Until: u.PauseUntil.Time(), GaveUp: h.RefusedUpTo >= r.Parcel, Tries: refusalTries(r.Settings, r.Stake, status),
		Refusal: alwaysRefusal(status) || status == http.StatusForbidden, // as quotas answer, with Retry-After
	}
}

// BlameFor says whose trouble the error of a request is.
func BlameFor(r Request, cause *task.Error) Blame {
	switch {
	case !cause.Unsent || cause.Kind != task.KindDNS && cause.Kind != task.KindConnect && cause.Kind != task.KindTimeout:
		return BlamePage
	case r.OwnProxy && cause.Kind != task.KindDNS: // the worker looks names up itself
		return BlameProxy
	}
	return BlameSite
}

// OutageCause is the cause to go on with after a failed try. If earlier tries of the outage got past
// the name, then a failed lookup may be this worker's own trouble, and their cause stands.
func OutageCause(h *ratelimit.Health, r Request, cause *task.Error, now ratelimit.Instant) *task.Error {
	o := h.Outage(r.Origin, now)
	if o == nil || cause.Kind != task.KindDNS || task.Kind(o.Kind) == task.KindDNS || r.Alone {
		return cause
	}
	return recordedCause(o)
}

func recordedCause(o *ratelimit.Outage) *task.Error {
	return &task.Error{Kind: task.Kind(o.Kind), Message: o.Message, Unsent: true}
}

// Unreachable is the update for a failed try to reach a request's origin.
func Unreachable(r Request, cause *task.Error, timedOut bool) ratelimit.Update {
	return ratelimit.Update{
		Event: ratelimit.Unreachable, Origin: r.Origin, Parcel: r.Parcel, Limits: outageLimits(r.Settings, r.Stake, cause, timedOut),
		Probe: ratelimit.Probe{Kind: string(cause.Kind), Message: cause.Message, Worker: r.Worker, Alone: r.Alone},
	}
}

// AfterProbe says what becomes of the task whose request was Unreachable, once the site's health has been updated.
func AfterProbe(h *ratelimit.Health, r Request, cause *task.Error, now ratelimit.Instant) Observation {
	o := h.Outage(r.Origin, now)
	if o == nil { // too many of the site's origins are down to keep track of, so the task's own attempts count
		return Observation{Event: Errored, Cause: cause, Blame: BlameSite}
	}
	return duringOutage(o, r, cause)
}

func duringOutage(o *ratelimit.Outage, r Request, cause *task.Error) Observation {
	if o.DeadUpTo >= r.Parcel {
		return Observation{Event: Errored, Cause: cause, Blame: BlameSite, Permanent: true}
	}
	return Observation{Event: NotDue, Cause: cause, Until: o.NextProbe.Time()}
}

// Permanent is the observation of an error that ends a task.
func Permanent(cause *task.Error) Observation {
	return Observation{Event: Errored, Cause: cause, Permanent: true}
}
