package scheduler

import (
	"context"
	"slices"
)

// maxWrites bounds the time for which one exchange blocks the store.
const maxWrites = 500

// operation is a change to one record. It is applied again after each conflict.
type operation struct {
	apply func(*edit)
	// done, if set, hears that the change is stored or never will be.
	done func(error)
	// fence, if set, is the only session in which the change may be made.
	fence *session
	// guarded operations are dropped when a member that the write requires is gone.
	guarded bool
}

// transaction is the operations that wait for one record.
type transaction struct {
	key string
	// stored is the best guess at the record. A wrong one costs a round trip.
	stored     string
	pages      map[string]string
	operations []operation
}

func (t *transaction) fail(err error, which func(operation) bool) {
	t.operations = slices.DeleteFunc(t.operations, func(op operation) bool {
		if which(op) && op.done != nil {
			op.done(err)
		}
		return which(op)
	})
}

// enlist queues an operation. stored is the record as its caller last saw it.
func (s *Scheduler) enlist(key, stored string, op operation) {
	t := s.pending[key]
	if t == nil {
		t = &transaction{key: key, stored: stored}
		s.pending[key], s.waiting = t, append(s.waiting, t)
	}
	t.operations = append(t.operations, op)
	if s.stopped {
		t.fail(ErrStopped, func(operation) bool { return true })
	}
}

// await applies an operation and waits until it is stored.
func (s *Scheduler) await(ctx context.Context, key, stored string, op operation) error {
	_, err := ask(ctx, s, 1, func(_ int, answer func(struct{}, error)) {
		op.done = func(err error) { answer(struct{}{}, err) }
		s.enlist(key, stored, op)
	})
	return err
}

// batch is a request, and who waits for each part of its reply.
type batch struct {
	Request
	edits []*edit
	side  sideRequests
	// onPick has one function for each of Picks.
	onPick []func(picked)
}

// prepare gathers all that there is to say to the store, or returns nil if there is nothing.
func (s *Scheduler) prepare() *batch {
	b := &batch{Request: Request{Lease: s.config.Lease.Microseconds()}}
	s.waiting = slices.DeleteFunc(s.waiting, func(t *transaction) bool { return s.pending[t.key] != t })
	b.Writes = slices.Grow(b.Writes, min(len(s.waiting), maxWrites))
	for _, t := range s.waiting {
		if len(b.Writes) == maxWrites {
			break
		}
		s.attempt(b, t)
	}
	now := s.clock.Now()
	polling := !s.leaving && (s.woken.Swap(false) || !now.Before(s.nextPoll))
	if polling {
		s.nextPoll = now.Add(s.config.Lease / 40)
		s.lanes.poll(s.config.Job)
		b.Horizon = b.Lease / 40
		b.List = now.Sub(s.listed) >= s.config.Lease/10
	}
	if !s.leaving {
		if s.config.Electable() {
			b.LeaderLease = b.Lease * 3 / 10
		}
		s.addPicks(b)
	}
	b.side, s.side = s.side, sideRequests{}
	if !b.side.fill(&b.Request) && !polling && len(b.Writes)+len(b.Picks) == 0 {
		return nil
	}
	return b
}

// attempt applies a transaction to its best guess at the record, and adds the outcome to the batch.
func (s *Scheduler) attempt(b *batch, t *transaction) {
	key := t.key
	t.fail(ErrLapsed, func(op operation) bool { return op.fence != nil && op.fence != s.session })
	e, err := s.beginEdit(key, t.stored, t.pages)
	if err != nil {
		s.config.Log.Error("skipping a site", "site", key, "error", err)
		t.fail(err, func(operation) bool { return true })
	}
	if len(t.operations) == 0 {
		delete(s.pending, key)
		return
	}
	for _, op := range t.operations {
		op.apply(e)
	}
	if page := e.wantedPage; page != "" {
		s.undo(e)
		s.side.reads = append(s.side.reads, lookup{page, func(value string, err error) {
			if t.pages == nil {
				t.pages = map[string]string{}
			}
			if err == nil {
				t.pages[page] = value
			}
		}})
		return
	}
	w := e.finish()
	b.Writes, b.edits = append(b.Writes, w), append(b.edits, e)
	s.lanes.expect(w.Places)
}

func (s *Scheduler) undo(e *edit) {
	for _, l := range e.granted {
		s.held.add(l, -1)
	}
}

// abandon forgets a batch whose fate is unknown. Its transactions are safe to repeat.
func (s *Scheduler) abandon(b *batch) {
	for _, e := range b.edits {
		s.undo(e)
	}
	b.side.fail(ErrLapsed)
}

func (s *Scheduler) absorb(b *batch, answer *Reply) {
	var finished []uint64
	for i, e := range b.edits {
		t := s.pending[e.key]
		if answer.Verdicts[i] == written {
			s.commit(e, t)
			finished = append(finished, e.finished...)
			continue
		}
		s.undo(e)
		t.stored, t.pages, answer.Current = answer.Current[0], nil, answer.Current[1:]
		if answer.Verdicts[i] == missing {
			t.fail(nil, func(op operation) bool { return op.guarded })
		}
	}
	if len(finished) > 0 {
		s.config.Finished(finished)
	}
	b.side.answer(answer)
	s.lanes.lookAt(answer.Agenda...) // first, as a pick in the same exchange knows more
	for i, found := range answer.Picks {
		b.onPick[i](found)
	}
	s.claimPicked()
}

func (s *Scheduler) commit(e *edit, t *transaction) {
	delete(s.pending, e.key)
	s.leases += len(e.granted)
	for _, l := range e.granted {
		l.stored = e.write.Entries[len(e.write.Entries)-1].Value
		if len(l.Spans) > 0 {
			s.config.Granted(l)
		}
	}
	for _, op := range t.operations {
		if op.done != nil {
			op.done(nil)
		}
	}
}
