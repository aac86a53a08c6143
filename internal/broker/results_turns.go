package broker

import (
	"context"
	"sync"
)

// mostStoring bounds the results of a job that are on their way to NATS. Each needs a second copy of
// its page until then, and thousands of fetches can end together.
const mostStoring = 1024

// storeTurns has a semaphore for each job, so that one whose stream does not answer holds up no other.
type storeTurns struct{ byJob sync.Map }

func (t *storeTurns) take(ctx context.Context, job string) (done func(), _ error) {
	known, found := t.byJob.Load(job)
	if !found {
		known, _ = t.byJob.LoadOrStore(job, make(chan struct{}, mostStoring))
	}
	turns := known.(chan struct{})
	select {
	case turns <- struct{}{}:
		return func() { <-turns }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
