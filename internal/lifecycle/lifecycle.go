// Package lifecycle decides what happens to a task next. It does no I/O, and has no clock of its own.
//
// The executor runs a task's chain, describes how that went as an Observation, and carries out
// the Decision. Within a run, each request is first put to Admit and afterwards to Assess.
package lifecycle

import (
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// State is a task in a worker's hands.
type State struct {
	Task     task.Task
	Delivery Delivery
	// Redirected is set once the task is a hop further than its copy in the queue.
	Redirected bool
	// Tried is set once its own request has been made, or a point has answered it.
	Tried bool
}

// Delivery says how far a request that must not be repeated, such as a POST, has got.
// For any other request it stays NotSent.
type Delivery int

// The values of Delivery.
const (
	NotSent Delivery = iota
	MaybeSent
	Sent
)

// Observation is how one run of a task's chain ended, or why there was none.
type Observation struct {
	Event Event
	// Response is whole and judged if the event is Answered. Otherwise it is what was seen, or nil.
	Response *task.FetchResult
	// KeepRedirect is set if a crawl makes a task of its own of the response's target.
	KeepRedirect bool
	// Cause and Blame describe an Errored event.
	Cause *task.Error
	Blame Blame
	// Permanent errors are not retried, whatever the settings say.
	Permanent bool
	// Retry is a point's call for another try.
	Retry *plugins.Retry
	// Until is when a task that is NotDue may go on, where zero means on another lease. If it is set for
	// one that Errored, the error will pass by then.
	Until time.Time
	// WholeSite means that the site's other tasks must wait as long, so that the site is paused and its backlog left as it is.
	WholeSite bool
	// Health is a change to the site's health that goes with the event.
	Health ratelimit.Update

	// Requested is set if the run made any request, and Pause if an answer paused the site.
	Requested bool
	Pause     *Pause
}

// Pause is a site's call to be left alone.
type Pause struct {
	Status int
	Until  time.Time
	// Refusal means that the answer says nothing but "later".
	Refusal bool
	// GaveUp is set if the fleet has now given up on the site's backlog.
	GaveUp bool
	// Tries, if not zero, is how often a task of a site that has never worked may be refused.
	Tries int
}

// Event is the kind of an Observation.
type Event int

const (
	// Answered means that the chain gave a whole response, of any status.
	Answered Event = iota
	// Errored means that it gave an error.
	Errored
	// Refused means that the site refused a request that the task's own depends on, such as for robots.txt.
	Refused
	// NotDue means that the task must wait, or needs another site's token or another worker.
	NotDue
	// Stopped means that the lease cannot go on: it has lapsed, the worker is draining, or the token is not due for long.
	Stopped
	// Obsolete means that the task already has its result or successor, or that its job is gone.
	Obsolete
)

// Blame says whose trouble an error is.
type Blame int

const (
	// BlamePage is trouble with this task alone. It is retried if the settings list its kind.
	BlamePage Blame = iota
	// BlameSite means that the host cannot be reached. It is always worth another attempt.
	BlameSite
	// BlameProxy means that the task's own proxy may be the cause. It too is worth another attempt.
	BlameProxy
	// BlameWorker is this machine's lack of a resource, and BlameStorage an error from NATS. They cost no attempt.
	BlameWorker
	BlameStorage
)

// Policy is the rules for one decision.
type Policy struct {
	// Site has the settings of the site that was asked. Home has those of the task's own, which rule its redirects.
	Site, Home *fetcher.Settings
	// Chance is a random number, which spreads retries out.
	Chance uint64
}

// Decision is what to do with a task.
type Decision struct {
	Action Action
	Next   State
	// Cause is why the task Fails.
	Cause *task.Error
	// NotBefore is when a task that is Retried or Snoozed is due again. Zero is at once.
	NotBefore time.Time
	Health    ratelimit.Update
}

// Action is the kind of a Decision.
type Action int

const (
	// Complete stores the response as the task's result.
	Complete Action = iota
	// Fail stores a result with a cause.
	Fail
	// Retry queues the task again, and counts the try.
	Retry
	// Snooze queues the task again, and counts nothing.
	Snooze
	// Redirect goes on to the task's next hop, or from HTTPS to HTTP.
	Redirect
	// Release leaves the task in the queue as it was, and ends the lease.
	Release
	// Drop counts the task as finished, and stores nothing.
	Drop
)

func (a Action) String() string {
	return [...]string{"complete", "fail", "retry", "snooze", "redirect", "release", "drop"}[a]
}
