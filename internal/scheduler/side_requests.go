package scheduler

import (
	"context"
	"strconv"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

// sideRequests are the parts of a request that change no record.
type sideRequests struct {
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

// fill adds them to a request, and reports whether there are any.
func (side *sideRequests) fill(r *Request) bool {
	for _, l := range side.reads {
		r.Reads = append(r.Reads, l.key)
	}
	for _, l := range side.notes {
		r.Notes = append(r.Notes, l.key)
	}
	for _, p := range side.peeks {
		r.Peeks = append(r.Peeks, p.peek)
	}
	r.NewNotes, r.Drops, r.Reset = side.newNotes, side.drops, side.reset
	return side.reset || len(side.reads)+len(side.notes)+len(side.peeks)+len(side.newNotes)+len(side.drops) > 0
}

func (side *sideRequests) answer(r *Reply) {
	for i, l := range side.reads {
		l.answer(r.Reads[i], nil)
	}
	for i, l := range side.notes {
		l.answer(r.Notes[i], nil)
	}
	for i, p := range side.peeks {
		p.answer(r.Peeks[i], nil)
	}
}

func (side *sideRequests) fail(err error) {
	for _, l := range append(side.reads, side.notes...) {
		l.answer("", err)
	}
	for _, p := range side.peeks {
		p.answer(peeked{}, err)
	}
	*side = sideRequests{}
}

// ask calls add count times on the scheduler's goroutine, and waits for all answers or the first error.
func ask[T any](ctx context.Context, s *Scheduler, count int, add func(i int, answer func(T, error))) ([]T, error) {
	if count == 0 {
		return nil, nil
	}
	values, left, answered := make([]T, count), count, make(chan struct{})
	var failure error
	s.post(func() {
		for i := range count {
			add(i, func(value T, err error) {
				if left == 0 {
					return
				}
				values[i], failure, left = value, err, left-1
				if err != nil || left == 0 {
					left = 0
					close(answered)
				}
			})
		}
		if s.stopped {
			s.side.fail(ErrStopped)
		}
	})
	if _, err := s.clock.Wait(ctx, answered, clock.Forever); err != nil {
		return nil, err
	}
	return values, failure
}

func (s *Scheduler) read(ctx context.Context, keys ...string) ([]string, error) {
	return ask(ctx, s, len(keys), func(i int, answer func(string, error)) {
		s.side.reads = append(s.side.reads, lookup{keys[i], answer})
	})
}

// Note returns a note that some worker has stored, or "".
func (s *Scheduler) Note(ctx context.Context, key string) (string, error) {
	notes, err := ask(ctx, s, 1, func(_ int, answer func(string, error)) {
		s.side.notes = append(s.side.notes, lookup{key, answer})
	})
	if err != nil {
		return "", err
	}
	return notes[0], nil
}

// PutNote stores a note in a cache of bounded size that all workers share. It does not wait.
func (s *Scheduler) PutNote(key, note string) {
	s.post(func() { s.side.newNotes = append(s.side.newNotes, entry{key, note}) })
}

// Deleted says that finished parcels are gone from the task stream.
func (s *Scheduler) Deleted(parcels ...uint64) {
	s.post(func() {
		for _, seq := range parcels {
			s.side.drops = append(s.side.drops, member{Set: sweepSet, Name: strconv.FormatUint(seq, 10)})
		}
	})
}
