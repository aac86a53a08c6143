package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
)

// A seen set is a series of entries in the task stream. Each is a nonce and the hashes of URLs
// whose tasks were queued in the same atomic batch, so that none is queued twice or lost.
const (
	nonceBytes  = 8
	entryHashes = 50_000
)

func seenSetEntry(hashes []uint64) []byte {
	entry := make([]byte, nonceBytes, nonceBytes+8*len(hashes))
	rand.Read(entry)
	for _, hash := range hashes {
		entry = binary.LittleEndian.AppendUint64(entry, hash)
	}
	return entry
}

// seenSet is this process's copy of the URLs that one frontier has queued.
type seenSet struct {
	queue        Queue
	job, subject string

	mu   sync.Mutex
	seen map[uint64]struct{}
	// seq is that of the last entry in seen.
	seq     uint64
	waiting []*admission
	// committed is closed when the commit in progress ends, and is nil if there is none.
	committed chan struct{}
}

// admission is one call to admit.
type admission struct {
	found []Found
	// stored is closed once its tasks are.
	stored chan struct{}
	// withdrawn is set, under the set's lock, once the call has returned.
	withdrawn bool
}

// admit queues the tasks whose URLs are new. Calls that arrive during a commit share the next.
func (s *seenSet) admit(ctx context.Context, found []Found) error {
	mine := s.enqueue(found)
	if mine == nil {
		return nil
	}
	defer s.withdraw(mine)
	for {
		group, busy := s.claim(mine)
		if group != nil {
			err := s.commitAll(ctx, group)
			s.release(group, err == nil)
			return err
		}
		select {
		case <-mine.stored:
			return nil
		case <-busy:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// enqueue returns nil if there is nothing new.
func (s *seenSet) enqueue(found []Found) *admission {
	s.mu.Lock()
	defer s.mu.Unlock()
	var fresh []Found
	for _, one := range found {
		if s.admits(one, 0) {
			fresh = append(fresh, one)
		}
	}
	if fresh == nil {
		return nil
	}
	a := &admission{found: fresh, stored: make(chan struct{})}
	s.waiting = append(s.waiting, a)
	return a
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

// admits needs the lock.
func (s *seenSet) admits(one Found, alsoAdmitted int) bool {
	_, seen := s.seen[one.Hash]
	return !seen && len(s.seen)+alsoAdmitted < one.Budget
}

func (s *seenSet) commitAll(ctx context.Context, group []*admission) error {
	var found []Found
	for _, a := range group {
		found = append(found, a.found...)
	}
	for stale := s.lastEntry() == 0; len(found) > 0; {
		if stale {
			if err := s.catchUp(ctx); err != nil {
				return err
			}
		}
		taken, err := s.commit(ctx, found)
		stale = errors.Is(err, ErrChanged)
		if err == nil {
			found = found[taken:]
		} else if !stale {
			return err
		}
	}
	return nil
}

// commit queues as many of found as fit in one batch, and returns how many it has dealt with.
func (s *seenSet) commit(ctx context.Context, found []Found) (taken int, err error) {
	packer, admitted, limit := Packer{Job: s.job}, map[uint64]bool{}, s.queue.maxMessage()
	var hashes []uint64
	for ; taken < len(found) && packer.Len() < MaxBatch && packer.Bytes() < MaxBatchBytes && len(hashes) < entryHashes; taken++ {
		one := found[taken]
		s.mu.Lock()
		fresh := !admitted[one.Hash] && s.admits(one, len(hashes))
		s.mu.Unlock()
		if !fresh {
			continue
		}
		admitted[one.Hash] = true
		hashes = append(hashes, one.Hash)
		if one.Task != nil {
			if err := packer.Add(one.Site, one.Task, limit); err != nil {
				return 0, err
			}
		}
	}
	if len(hashes) == 0 {
		return taken, nil
	}
	entry := seenSetEntry(hashes)
	seq, err := s.queue.commit(ctx, packer.TakeAll(), expecting(s.subject, entry, s.lastEntry()))
	if err != nil {
		return 0, err
	}
	return taken, s.absorb(&Message{Seq: seq, Data: entry})
}

func (s *seenSet) catchUp(ctx context.Context) error {
	before := s.lastEntry()
	seq, err := s.queue.readAll(ctx, s.queue.tasksStream(), s.subject, before, s.absorb)
	if err == nil && seq == before && seq != 0 {
		// Nothing new, yet a commit lost: the seen set has gone with its job.
		if last, failure := s.queue.get(ctx, s.queue.tasksStream(), query{Last: s.subject}); last == nil {
			return cmp.Or(failure, ErrNoJob)
		}
	}
	return err
}

func (s *seenSet) lastEntry() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seq
}

func (s *seenSet) absorb(m *Message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for rest := m.Data[min(nonceBytes, len(m.Data)):]; len(rest) >= 8; rest = rest[8:] {
		s.seen[binary.LittleEndian.Uint64(rest)] = struct{}{}
	}
	s.seq = m.Seq
	return nil
}
