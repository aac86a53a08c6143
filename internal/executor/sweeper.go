package executor

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
)

const (
	sweepBatch = 1000
	// manyFinished parcels are worth a look at whether they are the stream's first.
	manyFinished = 32
	// maxUnswept stops a worker from finishing parcels faster than NATS deletes them.
	maxUnswept = 8 * sweepBatch
)

// Sweeper acknowledges finished parcels, by deleting them from the task stream. The schedule keeps
// them listed until then, and offers any that are left behind to the leader.
type Sweeper struct {
	x     *Executor
	added clock.Signal

	mu      sync.Mutex
	parcels []uint64
	// trust covers all of parcels.
	trust *Trust
	// deleting counts those of the batch in progress.
	deleting int
}

// Trust lasts for as long as the schedule's sequence numbers are known to be those of the task stream.
type Trust struct {
	context.Context
	End context.CancelFunc
}

// NewSweeper returns the sweeper of an executor's worker. Call Run next.
func NewSweeper(x *Executor) *Sweeper { return &Sweeper{x: x, added: clock.NewSignal()} }

// Add takes parcels to delete, unless it is far behind: the schedule's offers repeat while NATS is slow.
func (s *Sweeper) Add(trust *Trust, parcels []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if trust != s.trust {
		s.trust, s.parcels = trust, nil
	}
	if len(s.parcels) < 8*maxUnswept {
		s.parcels = append(s.parcels, parcels...)
		s.added.Raise()
	}
}

// Behind reports whether the worker should take no more work for now.
func (s *Sweeper) Behind() bool { return s.unswept() > maxUnswept }

func (s *Sweeper) unswept() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.parcels) + s.deleting
}

// Flush waits briefly for the last deletes.
func (s *Sweeper) Flush() {
	ctx, cancel := clock.WithTimeout(s.x.Life, s.x.Clock, 2*time.Second)
	defer cancel()
	for s.unswept() > 0 && clock.Sleep(ctx, s.x.Clock, time.Millisecond) == nil {
	}
}

// Run deletes parcels until the worker's life ends.
func (s *Sweeper) Run() {
	for s.x.Life.Err() == nil {
		if trust, batch := s.nextBatch(); len(batch) > 0 {
			s.delete(trust, batch)
		} else {
			s.x.Scheduler.Nudge()                                   // in case the worker was waiting for this
			_, _ = s.x.Clock.Wait(s.x.Life, s.added, clock.Forever) // the loop looks at that context
		}
	}
}

func (s *Sweeper) nextBatch() (*Trust, []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trust != nil && s.trust.Err() != nil {
		s.parcels = nil
	}
	s.deleting = min(len(s.parcels), sweepBatch)
	batch := s.parcels[:s.deleting:s.deleting]
	s.parcels = s.parcels[s.deleting:]
	return s.trust, batch
}

// delete ends the trust if NATS does not answer, as it may come back without its last writes.
func (s *Sweeper) delete(trust *Trust, parcels []uint64) {
	slices.Sort(parcels) // NATS loads a whole block to delete from it
	parcels = slices.Compact(parcels)
	var next atomic.Int64
	if len(parcels) >= manyFinished {
		front, err := s.x.Queue.DeleteFront(trust.Context, parcels)
		if next.Store(int64(front)); err != nil {
			trust.End()
		}
	}
	errs, group := make([]error, min(len(parcels), broker.MaxDeletes)), clock.NewGroup(s.x.Clock)
	for lane := range errs {
		group.Go(func() {
			for i := next.Add(1); int(i) <= len(parcels) && trust.Err() == nil; i = next.Add(1) {
				if errs[lane] = s.x.Queue.Delete(trust.Context, parcels[i-1]); errs[lane] != nil {
					trust.End()
				}
			}
		})
	}
	group.Wait()
	if err := cmp.Or(errs...); trust.Err() == nil {
		s.x.Scheduler.Deleted(parcels...)
		s.x.Fleet.Progressed()
	} else if err != nil && s.x.Life.Err() == nil {
		s.x.warn("cannot delete finished tasks; will try again", err)
	}
}
