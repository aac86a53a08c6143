package backlog

import (
	"context"
	"errors"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Store is where segments are. broker.Backlog describes its methods.
type Store interface {
	Progress(ctx context.Context, job string) (broker.Progress, error)
	Segment(ctx context.Context, seq uint64) (*broker.Message, error)
	FirstSegment(ctx context.Context, job, label string) (*broker.Message, error)
	Commit(ctx context.Context, job string, parcels []broker.Parcel, from broker.Progress) (broker.Progress, error)
	DeleteSegment(ctx context.Context, seq uint64) error
}

// Unpacked is what has joined the working set.
type Unpacked struct {
	Sites, Parcels, Tasks int
	// LastParcel is the sequence of the last, or zero.
	LastParcel uint64
}

// horizon is how long before they are due tasks may join the working set.
const horizon = 10 * time.Minute

// Unpack turns the first segment under a label into parcels, or returns nil if there is none.
//
// Each parcel is stored once, whatever crashes and however many leaders there are. A job's progress
// is swapped in one atomic batch with the parcels, and names a new segment only once the last is deleted.
func Unpack(ctx context.Context, store Store, job, label string, size broker.SegmentSize, now time.Time) (*Unpacked, error) {
	for {
		unpacked, err := unpack(ctx, store, job, label, size, now)
		if !errors.Is(err, broker.ErrChanged) {
			return unpacked, err
		}
	}
}

func unpack(ctx context.Context, store Store, job, label string, size broker.SegmentSize, now time.Time) (*Unpacked, error) {
	at, err := store.Progress(ctx, job)
	if err != nil {
		return nil, err
	}
	var segment *broker.Message
	if at.Segment != 0 {
		if segment, err = store.Segment(ctx, at.Segment); err != nil {
			return nil, err
		}
	}
	if segment == nil {
		if segment, err = store.FirstSegment(ctx, job, label); segment == nil {
			return nil, err
		}
		at.Segment, at.Stored, at.Size, at.Now = segment.Seq, 0, size, now
	}
	messages, unpacked := split(job, segment.Data, at.Size, at.Now)
	for at.Stored < len(messages) {
		if at, err = store.Commit(ctx, job, messages[at.Stored:], at); err != nil {
			return nil, err
		}
	}
	if unpacked.Parcels > 0 {
		unpacked.LastParcel = at.Seq - 1
	}
	return unpacked, store.DeleteSegment(ctx, segment.Seq)
}

// split returns what takes a segment's place: new segments for what is not yet due, and then parcels.
func split(job string, segment []byte, size broker.SegmentSize, now time.Time) (messages []broker.Parcel, _ *Unpacked) {
	parcels, err := decodeSegment(job, segment)
	if err != nil { // a worker answers it with an invalid result
		parcels = []broker.Parcel{{Job: job, Site: task.NoSite, Tasks: 1, Data: segment}}
	}
	later := NewPacker(size, func(p broker.Parcel) error { messages = append(messages, p); return nil })
	later.now = now
	due, unpacked := parcels[:0], new(Unpacked)
	for _, p := range parcels {
		if firstTask(&p).NotBefore.After(now.Add(horizon)) {
			_ = later.Add(p) // its emit cannot fail
			continue
		}
		if len(due) == 0 || due[len(due)-1].Site != p.Site {
			unpacked.Sites++
		}
		due, unpacked.Tasks = append(due, p), unpacked.Tasks+p.Tasks
	}
	_ = later.Flush() // likewise
	unpacked.Parcels = len(due)
	return append(messages, due...), unpacked
}
