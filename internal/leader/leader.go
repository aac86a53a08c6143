// Package leader is what one worker does for the whole fleet: it indexes new parcels, unpacks the
// backlog, moves waiting sites when their settings change, and does the housekeeping.
package leader

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/catalog"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Queue is the task stream.
type Queue interface {
	Follow(ctx context.Context, after uint64, limit int, handle func([]broker.Message) error) error
	Rewound(ctx context.Context, seq uint64, stored time.Time) (bool, error)
	Oldest(ctx context.Context, job string) (*broker.Message, error)
	Requeue(ctx context.Context, m *broker.Message) error
}

// Results are the jobs' stored results.
type Results interface {
	Expire(ctx context.Context, job *broker.Job) error
	RemoveDuplicates(ctx context.Context, job *broker.Job) error
	FitWindows(ctx context.Context, job string) error
}

// Bodies are the chunks of large pages.
type Bodies interface {
	ClearUploads(ctx context.Context, job string, lapse time.Duration) error
}

// Config is what a leader works with.
type Config struct {
	Clock     clock.Clock
	Log       *slog.Logger
	Lease     time.Duration
	Namespace task.Namespace
	Scheduler *scheduler.Scheduler
	Catalog   *catalog.Catalog

	Queue   Queue
	Backlog Backlog
	Results Results
	Bodies  Bodies
	// UntilReconnect returns a context that also ends when the connection to NATS has been replaced.
	UntilReconnect func(context.Context) (context.Context, context.CancelFunc)
	// Wake tells the other workers to look for work.
	Wake func()
}

// leader is one term of office.
type leader struct {
	Config
	term    *scheduler.Term
	newJobs newJobs
	// newSegments is raised by each marker.
	newSegments clock.Signal
	warnings    rate.Sometimes
}

// Lead does the leader's duties until the term or ctx ends. Each goes on whatever becomes of the others.
func Lead(ctx context.Context, config Config, term *scheduler.Term) {
	ctx, cancel := clock.WithEither(term.Context(), config.Clock, ctx)
	defer cancel()
	l := &leader{Config: config, term: term}
	l.newJobs.noted, l.newSegments, l.warnings.Interval = clock.NewSignal(), clock.NewSignal(), 10*time.Second
	duties := clock.NewGroup(l.Clock)
	duties.Go(func() { l.repeat(ctx, "index new tasks", l.index) })
	duties.Go(func() { l.repeat(ctx, "apply changed settings", l.review) })
	duties.Go(func() { l.repeat(ctx, "unpack the backlog", l.feed) })
	duties.Go(func() { l.makeJobs(ctx) })
	duties.Go(func() { l.expireResults(ctx) })
	duties.Go(func() { l.keepHouse(ctx) })
	duties.Go(func() { l.removeDuplicates(ctx) })
	duties.Wait()
}

func (l *leader) repeat(ctx context.Context, what string, duty func(context.Context) error) {
	for ctx.Err() == nil {
		if err := duty(ctx); err != nil && clock.Sleep(ctx, l.Clock, time.Second) == nil {
			l.warn(ctx, what, err)
		}
	}
}

func (l *leader) warn(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, scheduler.ErrLapsed) {
		l.warnings.Do(func() { l.Log.Warn("cannot "+what+"; will try again", "error", err) })
	}
}
