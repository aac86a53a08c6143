package worker

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fetchpoint/fetchpoint/internal/broker"
)

const (
	sweepBatch = 1000
	// maxUnswept stops a worker from finishing parcels faster than NATS deletes them.
	maxUnswept = 8 * sweepBatch
)

// sweeper holds the finished parcels that this worker is to delete. The schedule keeps them
// listed until then, so the leader sees to any that are left behind.
type sweeper struct {
	mu      sync.Mutex
	parcels []uint64
	// unswept also counts the batch that is being deleted.
	unswept atomic.Int64
	wake    chan struct{}
}

func (s *sweeper) add(parcels []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parcels = append(s.parcels, parcels...)
	s.unswept.Add(int64(len(parcels)))
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *sweeper) take() []uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := min(len(s.parcels), sweepBatch)
	batch := s.parcels[:n:n]
	s.parcels = s.parcels[n:]
	return batch
}

func (s *sweeper) behind() bool { return s.unswept.Load() > maxUnswept }

// finish waits briefly for the last deletes.
func (s *sweeper) finish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for s.unswept.Load() > 0 && sleep(ctx, time.Millisecond) == nil {
	}
}

func (w *Worker) sweep() {
	for w.life.Err() == nil {
		batch := w.sweeper.take()
		if len(batch) == 0 {
			select {
			case <-w.sweeper.wake:
			case <-w.life.Done():
			}
			continue
		}
		w.deleteParcels(batch)
		w.sweeper.unswept.Add(-int64(len(batch)))
		w.scheduler.Nudge()
	}
}

func (w *Worker) deleteParcels(parcels []uint64) {
	slices.Sort(parcels) // NATS loads a whole block to delete from it
	parcels = slices.Compact(parcels)
	var next atomic.Int64
	var group errgroup.Group
	for range min(len(parcels), broker.MaxDeletes) {
		group.Go(func() (err error) {
			for i := next.Add(1); int(i) <= len(parcels) && err == nil; i = next.Add(1) {
				err = w.broker.Queue.Delete(w.life, parcels[i-1])
			}
			return err
		})
	}
	if err := group.Wait(); err == nil {
		w.scheduler.Swept(parcels...)
		w.broker.Fleet.Progressed()
	} else if w.life.Err() == nil {
		w.config.Log.Warn("cannot delete finished tasks; will try again", "error", err)
	}
}
