package executor

import (
	"context"
	"errors"

	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// obstacle carries an observation from a request, through the points that called for it, back to the task run.
type obstacle struct{ lifecycle.Observation }

func observed(o lifecycle.Observation) error { return &obstacle{o} }

func (o *obstacle) Error() string {
	if o.Cause != nil {
		return o.Cause.Error()
	}
	return "the task must wait"
}

// Unwrap shows points a cause only if it is the task's own.
func (o *obstacle) Unwrap() error {
	if o.Event == lifecycle.Errored && o.Blame != lifecycle.BlameStorage {
		return o.Cause
	}
	return nil
}

// errStopped ends a lease, and leaves the task in hand as it was.
var errStopped = observed(lifecycle.Observation{Event: lifecycle.Stopped})

// stopUntil is errStopped that also keeps the lease's site from coming straight back.
func stopUntil(until ratelimit.Instant) error {
	return observed(lifecycle.Observation{Event: lifecycle.Stopped, Health: ratelimit.Update{PauseUntil: until}})
}

// storageError marks an error from NATS or Redis as no fault of the task.
func storageError(err error) error {
	switch {
	case err == nil, errors.Is(err, context.DeadlineExceeded): // a point's own deadline is the point's business
		return err
	case errors.Is(err, scheduler.ErrLapsed):
		return errStopped
	}
	return observed(lifecycle.Observation{Event: lifecycle.Errored, Blame: lifecycle.BlameStorage, Cause: task.Errorf(task.KindResources, "%v", err)})
}

// observe describes how a chain ended. interrupted is set if its context has.
func observe(response *task.FetchResult, err error, interrupted bool) lifecycle.Observation {
	o := lifecycle.Observation{Event: lifecycle.Errored}
	found, isObstacle := errors.AsType[*obstacle](err)
	switch {
	case err == nil:
		o.Event = lifecycle.Answered
	case isObstacle && found.Event == lifecycle.Obsolete:
		o = found.Observation
	case interrupted:
		o.Event = lifecycle.Stopped
	case isObstacle:
		o = found.Observation
	case errors.Is(err, fetcher.ErrOverloaded):
		o.Blame, o.Cause = lifecycle.BlameWorker, task.Errorf(task.KindResources, "%v", err)
	default:
		o.Cause = task.AsError(err, task.KindPlugin)
	}
	o.Response = response
	o.Retry, _ = errors.AsType[*plugins.Retry](err)
	return o
}
