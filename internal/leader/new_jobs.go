package leader

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

// newJobs are those that applications have published to without making them, each with its newest parcel.
type newJobs struct {
	noted clock.Signal

	mu      sync.Mutex
	parcels map[string]uint64
}

func (n *newJobs) note(job string, parcel uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.parcels == nil {
		n.parcels = map[string]uint64{}
	}
	n.parcels[job] = parcel
	n.noted.Raise()
}

func (n *newJobs) take() (parcels map[string]uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	parcels, n.parcels = n.parcels, nil
	return parcels
}

// makeJobs makes the records of new jobs, so that they show in a status before their tasks are due.
// It tries each once: a worker that leases the tasks tries again, and reports the trouble.
func (l *leader) makeJobs(ctx context.Context) {
	for {
		if _, err := l.Clock.Wait(ctx, l.newJobs.noted, clock.Forever); err != nil {
			return
		}
		parcels := l.newJobs.take()
		for _, name := range slices.Sorted(maps.Keys(parcels)) {
			l.try(ctx, "make job "+name, func(ctx context.Context) error {
				_, err := l.Catalog.ReadJob(ctx, name, parcels[name])
				return err
			})
		}
	}
}
