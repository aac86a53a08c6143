package worker

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fetchpoint/fetchpoint/internal/broker"
)

// sweeper holds the finished parcels that this worker is to delete. The schedule keeps them
// listed until then, so the leader sees to any that are left behind.
type sweeper struct {
	mu      sync.Mutex
	parcels map[uint64]bool
	busy    bool
	wake    chan struct{}
}

func (s *sweeper) add(parcels []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parcels == nil {
		s.parcels = map[uint64]bool{}
	}
	for _, seq := range parcels {
		s.parcels[seq] = true
	}
	s.busy = true
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *sweeper) take() (parcels map[uint64]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	parcels, s.parcels, s.busy = s.parcels, nil, len(s.parcels) > 0
	return parcels
}

// finish waits briefly for the last deletes.
func (s *sweeper) finish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for busy := true; busy; {
		s.mu.Lock()
		busy = s.busy
		s.mu.Unlock()
		busy = busy && sleep(ctx, time.Millisecond) == nil
	}
}

func (w *Worker) sweep() {
	for w.life.Err() == nil {
		parcels := w.sweeper.take()
		if len(parcels) == 0 {
			select {
			case <-w.sweeper.wake:
			case <-w.life.Done():
			}
			continue
		}
		var group errgroup.Group
		group.SetLimit(broker.MaxDeletes)
		var swept []uint64
		for seq := range parcels {
			swept = append(swept, seq)
			group.Go(func() error { return w.broker.DeleteParcel(w.life, seq) })
		}
		if err := group.Wait(); err == nil {
			w.scheduler.Swept(swept...)
			w.broker.Progressed()
		} else if w.life.Err() == nil {
			w.config.Log.Warn("cannot delete finished tasks; will try again", "error", err)
		}
	}
}
