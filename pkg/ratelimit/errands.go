package ratelimit

import (
	"context"
	"strconv"
)

// errands are the parts of a request that change no record.
type errands struct {
	reads, notes []lookup
	peeks        []peeking
	newNotes     []entry
	drops        []member
	reset        bool
}

type lookup struct {
	key    string
	answer func(value string, err error)
}

type peeking struct {
	peek
	answer func(peeked, error)
}

// fill adds the errands to a request, and reports whether there are any.
func (e *errands) fill(r *request) bool {
	for _, l := range e.reads {
		r.Reads = append(r.Reads, l.key)
	}
	for _, l := range e.notes {
		r.Notes = append(r.Notes, l.key)
	}
	for _, p := range e.peeks {
		r.Peeks = append(r.Peeks, p.peek)
	}
	r.NewNotes, r.Drops, r.Reset = e.newNotes, e.drops, e.reset
	return e.reset || len(e.reads)+len(e.notes)+len(e.peeks)+len(e.newNotes)+len(e.drops) > 0
}

func (e *errands) answer(r *reply) {
	for i, l := range e.reads {
		l.answer(r.Reads[i], nil)
	}
	for i, l := range e.notes {
		l.answer(r.Notes[i], nil)
	}
	for i, p := range e.peeks {
		p.answer(r.Peeks[i], nil)
	}
}

func (e *errands) fail(err error) {
	for _, l := range append(e.reads, e.notes...) {
		l.answer("", err)
	}
	for _, p := range e.peeks {
		p.answer(peeked{}, err)
	}
	*e = errands{}
}

// ask posts count errands, which add gives the function to answer with, and waits for all answers.
func ask[T any](ctx context.Context, s *Scheduler, count int, add func(i int, answer func(T, error))) ([]T, error) {
	values, answered := make([]T, count), make(chan error, count)
	s.post(func() {
		for i := range count {
			add(i, func(value T, err error) {
				values[i] = value
				answered <- err
			})
		}
		if s.stopped {
			s.errands.fail(ErrStopped)
		}
	})
	for range count {
		select {
		case err := <-answered:
			if err != nil {
				return nil, err
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return values, nil
}

func (s *Scheduler) read(ctx context.Context, keys ...string) ([]string, error) {
	return ask(ctx, s, len(keys), func(i int, answer func(string, error)) {
		s.errands.reads = append(s.errands.reads, lookup{keys[i], answer})
	})
}

// Recall returns a note that some worker has stored, or "".
func (s *Scheduler) Recall(ctx context.Context, key string) (string, error) {
	notes, err := ask(ctx, s, 1, func(_ int, answer func(string, error)) {
		s.errands.notes = append(s.errands.notes, lookup{key, answer})
	})
	if err != nil {
		return "", err
	}
	return notes[0], nil
}

// Remember stores a note in a cache of bounded size that all workers share. It does not wait.
func (s *Scheduler) Remember(key, note string) {
	s.post(func() { s.errands.newNotes = append(s.errands.newNotes, entry{key, note}) })
}

// Swept says that finished parcels are gone from the task stream.
func (s *Scheduler) Swept(parcels ...uint64) {
	s.post(func() {
		for _, seq := range parcels {
			s.errands.drops = append(s.errands.drops, member{Set: sweepSet, Name: strconv.FormatUint(seq, 10)})
		}
	})
}
