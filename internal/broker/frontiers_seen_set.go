package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// seenSet keeps this process's copy of a seen set in step with its log. An entry is stored in
// one atomic batch with the tasks that it queues, so that none is queued twice or lost.
type seenSet struct {
	queue                  Queue
	job, subject, version1 string

	// set and seq, which is that of its last entry, belong to the caller that is committing.
	set    *frontier.Set
	seq    uint64
	loaded bool

	mu      sync.Mutex
	waiting []*admission
	// committed is closed when the commit in progress ends, and is nil if there is none.
	committed chan struct{}
}

// admission is one call to admit.
type admission struct {
	// visit is a copy, as another caller may still be planning it when this one has given up.
	visit frontier.Visit
	// stored is closed once all of it is.
	stored chan struct{}
	// withdrawn is set, under the set's lock, once the call has returned.
	withdrawn bool
}

// admit stores a visit. Calls that arrive during a commit share the next.
func (s *seenSet) admit(ctx context.Context, visit *frontier.Visit) error {
	mine := &admission{visit: *visit, stored: make(chan struct{})}
	s.mu.Lock()
	s.waiting = append(s.waiting, mine)
	s.mu.Unlock()
	defer s.withdraw(mine)
	for {
		group, busy := s.claim(mine)
		if group != nil {
			err := s.commitAll(ctx, group)
			s.release(group, err == nil)
			if err != nil {
				return err
			}
		}
		select {
		case <-mine.stored:
			*visit = mine.visit
			return nil
		case <-busy:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// claim returns the admissions that the caller must now commit and release. If there are
// none, it returns what to wait for before trying again, which is nil if mine is stored.
func (s *seenSet) claim(mine *admission) (group []*admission, busy <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.committed != nil || !slices.Contains(s.waiting, mine) {
		return nil, s.committed
	}
	group, s.waiting = s.waiting, nil
	s.committed = make(chan struct{})
	return group, nil
}

// release ends a commit. If it has failed, another of the callers tries.
func (s *seenSet) release(group []*admission, stored bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range group {
		if stored {
			close(a.stored)
		} else if !a.withdrawn {
			s.waiting = append(s.waiting, a)
		}
	}
	close(s.committed)
	s.committed = nil
}

func (s *seenSet) withdraw(mine *admission) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mine.withdrawn = true
	s.waiting = slices.DeleteFunc(s.waiting, func(a *admission) bool { return a == mine })
}

func (s *seenSet) commitAll(ctx context.Context, group []*admission) error {
	for stale := !s.loaded; len(group) > 0; {
		if stale {
			if err := s.catchUp(ctx); err != nil {
				return err
			}
		}
		complete, err := s.commit(ctx, group, stale)
		stale = errors.Is(err, ErrChanged) || errors.Is(err, errSmallerBatch)
		if err == nil {
			group = group[complete:]
		} else if !stale {
			return err
		}
	}
	return nil
}

// commit stores as much of a group as fits in one batch, and returns how many of its admissions are complete.
// fresh says that the set has just caught up.
func (s *seenSet) commit(ctx context.Context, group []*admission, fresh bool) (complete int, _ error) {
	out := &outbox{packer: Packer{Job: s.job}, limit: s.queue.maxMessage(), parcels: s.queue.batchLimit() - 1}
	batch := s.set.Begin(out)
	for complete < len(group) && batch.Add(&group[complete].visit) {
		complete++
	}
	entry := batch.Entry(rand.Uint64())
	if entry == nil && !fresh { // an entry that this copy lacks may make a difference
		batch.Undo()
		return 0, errUnchecked
	}
	if entry != nil {
		seq, err := s.queue.commit(ctx, out.packer.TakeAll(), expecting(s.subject, entry, s.seq))
		if err != nil {
			batch.Undo()
			return 0, err
		}
		s.seq = seq
	}
	batch.Keep(s.seq)
	return complete, nil
}

var errUnchecked = fmt.Errorf("the seen set may have changed: %w", ErrChanged)

func (s *seenSet) catchUp(ctx context.Context) error {
	stream, before := s.queue.tasksStream(), s.seq
	if !s.loaded {
		_, err := s.queue.readAll(ctx, stream, s.version1, 0, func(m *Message) error {
			s.set.ApplyVersion1(m.Data)
			return nil
		})
		if err != nil {
			return err
		}
	}
	_, err := s.queue.readAll(ctx, stream, s.subject, before, func(m *Message) error {
		s.seq = m.Seq
		return s.set.Apply(m.Seq, m.Data)
	})
	s.loaded = s.loaded || err == nil
	if err != nil || s.seq != before || before == 0 {
		return err
	}
	switch last, err := s.queue.get(ctx, stream, query{Last: s.subject}); {
	case last == nil: // the seen set has gone with its job
		return cmp.Or(err, ErrNoJob)
	case last.Seq < before: // NATS has lost its last writes
		s.set, s.seq, s.loaded = frontier.NewSet(), 0, false
		return s.catchUp(ctx)
	}
	return nil
}

// outbox packs the tasks of one atomic batch.
type outbox struct {
	packer Packer
	// limit bounds the bytes of a task, and parcels their number.
	limit, parcels int
}

func (o *outbox) Add(site string, t *task.Task) error { return o.packer.Add(site, t, o.limit) }
func (o *outbox) Full() bool                          { return o.packer.Len() >= o.parcels || o.packer.Bytes() >= MaxBatchBytes }
