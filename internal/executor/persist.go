package executor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// errRemoved means that there is nothing left to write for: the job has been removed, or the parcel finished by another worker.
var errRemoved = errors.New("the task is no longer in the queue")

// write is something that must be stored for tasks of a parcel, and that a repeat would cost requests.
type write struct {
	x      *Executor
	job    *broker.Job
	parcel uint64
	token  *token
	// lease is nil in the page stage. Otherwise its first keep tasks stay in hand while the write waits.
	lease *leaseRun
	keep  int
}

// persist calls store until it works, or ctx ends, or the tasks are gone. While it waits, the site's
// token goes back and this worker starts no request for the job, whose results it could not keep.
func (w write) persist(ctx context.Context, store func() error) error {
	err := w.attempt(ctx, store, w.inDoubt())
	if err == nil || errors.Is(err, errRemoved) || ctx.Err() != nil {
		return err
	}
	defer w.x.trouble.hold(w.job.Name, w.x.Catalog.Scrub(err.Error()))()
	if w.lease != nil {
		w.lease.returnTokens(w.keep)
		defer w.lease.seat.sleep(false)()
	}
	for tries := 0; err != nil && !errors.Is(err, errRemoved); tries++ {
		if !errors.Is(err, broker.ErrNoJob) { // which the next attempt looks into
			w.x.warn("cannot store the work of job "+w.job.Name+"; keeping it in hand", err)
		}
		if err := clock.Sleep(ctx, w.x.Clock, ratelimit.Doubled(50*time.Millisecond, tries, 2*time.Second)); err != nil {
			return err
		}
		err = w.attempt(ctx, store, true)
	}
	return err
}

// inDoubt reports whether the job may have been removed, or its tasks given to another worker, since the lease began.
func (w write) inDoubt() bool {
	known := w.x.Catalog.Job(w.job.Name)
	return known == nil || known.State == broker.Removing || !known.Created.Equal(w.job.Created) || !w.token.Valid()
}

// attempt first makes sure, if asked to, that it will not bring a removed job back or write into a new one of its name.
func (w write) attempt(ctx context.Context, store func() error, check bool) error {
	if check {
		job, err := w.x.Catalog.ReadJob(ctx, w.job.Name, w.parcel)
		if err != nil {
			return err
		}
		if job == nil || job.State == broker.Removing {
			return errRemoved
		}
		if parcel, err := w.x.Queue.Read(ctx, w.parcel); parcel == nil {
			return cmp.Or(err, errRemoved)
		}
	}
	return store()
}
