package embedded

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/keyset"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// Defaults are the site settings of an embedded fetch, which gives up sooner than a fleet as somebody is waiting.
func Defaults() fetcher.Settings {
	settings := fetcher.DefaultSettings()
	settings.GiveUp = fetcher.GiveUp{Unreachable: 10 * time.Second, Throttled: time.Minute}
	return settings
}

// NewWorker returns the server's one worker.
func (s *Server) NewWorker(ctx context.Context, config worker.Config) (*worker.Worker, error) {
	embedded := *cmp.Or(config.Embedded, new(worker.Embedded))
	embedded.Resumed, embedded.Admit = s.Resumed, s.space.admit
	config.NATS.InProcess, config.Embedded, config.Defaults = s, &embedded, new(Defaults())
	if s.Resumed {
		answered, err := answeredTasks(ctx, config.NATS)
		if err != nil {
			return nil, err
		}
		config.Embedded.Answered = func(job, id string) bool { return answered[job] != nil && answered[job].Has(id) }
	}
	return worker.New(ctx, config)
}

// answeredTasks lists, by job, the tasks that have a result. Only the last run's memory knew how
// far it had got within each parcel.
func answeredTasks(ctx context.Context, config broker.Config) (map[string]*keyset.Set, error) {
	b, err := broker.Connect(ctx, config, time.Minute)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	jobs, err := b.Jobs.List(ctx)
	answered := map[string]*keyset.Set{}
	for _, job := range jobs {
		unfinished, failure := b.Queue.HasTasks(ctx, job.Name)
		if unfinished {
			keys := new(keyset.Set)
			answered[job.Name] = keys
			failure = b.Results.Skim(ctx, job.Name, broker.ResultFilter{}, 0, math.MaxUint64, func(d broker.Delivery) { keys.Add(d.ID) })
		}
		err = errors.Join(err, failure)
	}
	return answered, err
}
