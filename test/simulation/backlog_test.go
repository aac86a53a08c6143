package simulation

import (
	"context"
	"maps"
	"slices"

	"github.com/fetchpoint/fetchpoint/internal/backlog"
	"github.com/fetchpoint/fetchpoint/internal/broker"
)

// workingSet is so small that a few tasks fill it.
const workingSet = 10

// segment is a message of a job's backlog. It has a sequence of the task stream.
type segment struct {
	broker.Message
	job string
}

// pack stores parcels in segments, as a seeder does once the working set is full.
func (n *nats) pack(parcels []broker.Parcel) {
	var segments []broker.Parcel
	packer := backlog.NewPacker(n.workingSet().SegmentSize(), func(p broker.Parcel) error { segments = append(segments, p); return nil })
	for _, p := range parcels {
		_ = packer.Add(p) // its emit cannot fail
	}
	_ = packer.Flush() // likewise
	n.commit(segments)
}

func (n *nats) commit(messages []broker.Parcel) {
	for i, p := range messages {
		if p.Label == "" {
			n.append(namespace.TaskSubject(p.Job, p.Site), p.Data)
			continue
		}
		if i == 0 {
			marker := broker.Marker(namespace, p.Job)
			n.append(marker.Subject, marker.Data)
		}
		n.lastSeq++
		n.segments = append(n.segments, segment{broker.Message{Subject: p.Label, Seq: n.lastSeq, Data: p.Data}, p.Job})
	}
}

func (n *nats) workingSet() broker.WorkingSet {
	return broker.WorkingSet{Target: workingSet, Parcels: len(n.parcels), Sites: min(len(n.parcels), 10), MaxMessage: 1 << 20}
}

func (n *nats) segment(match func(segment) bool) *broker.Message {
	if i := slices.IndexFunc(n.segments, match); i >= 0 {
		return new(n.segments[i].Message)
	}
	return nil
}

// segments is leader.Backlog on a conn.
type segments struct{ *conn }

func (s segments) WorkingSet(ctx context.Context) (broker.WorkingSet, error) {
	return ask(ctx, s.conn, s.nats.workingSet)
}

func (s segments) Shelves(ctx context.Context) (broker.Shelves, error) {
	return ask(ctx, s.conn, func() broker.Shelves {
		shelves := broker.Shelves{}
		for _, m := range s.nats.parcels {
			if broker.IsMarker(&m) {
				shelves[jobOf(&m)] = nil
			}
		}
		for _, one := range s.nats.segments {
			if labels, marked := shelves[one.job]; marked && !slices.Contains(labels, one.Subject) {
				shelves[one.job] = append(labels, one.Subject)
			}
		}
		return shelves
	})
}

func (s segments) Progress(ctx context.Context, job string) (broker.Progress, error) {
	return ask(ctx, s.conn, func() broker.Progress { return s.nats.progress[job] })
}

func (s segments) Segment(ctx context.Context, seq uint64) (*broker.Message, error) {
	return ask(ctx, s.conn, func() *broker.Message { return s.nats.segment(func(one segment) bool { return one.Seq == seq }) })
}

func (s segments) FirstSegment(ctx context.Context, job, label string) (*broker.Message, error) {
	return ask(ctx, s.conn, func() *broker.Message {
		return s.nats.segment(func(one segment) bool { return one.job == job && one.Subject == label })
	})
}

// Commit takes one message at a time, so that a leader can die in the middle of a segment.
func (s segments) Commit(ctx context.Context, job string, messages []broker.Parcel, from broker.Progress) (broker.Progress, error) {
	to := from.After(messages[:1])
	err := s.call(ctx, queueing, job, func() error {
		if s.nats.progress[job].Seq != from.Seq {
			return broker.ErrChanged
		}
		s.nats.commit(messages[:1])
		s.nats.lastSeq++
		to.Seq = s.nats.lastSeq
		s.nats.progress[job] = to
		if p := messages[0]; p.Label == "" && s.nats.stored[job] != nil {
			s.nats.unpacked[string(p.Data)]++
		}
		return nil
	})
	return to, err
}

func (s segments) DeleteSegment(ctx context.Context, seq uint64) error {
	return s.tell(ctx, func() {
		s.nats.segments = slices.DeleteFunc(s.nats.segments, func(one segment) bool { return one.Seq == seq })
	})
}

func (s segments) Close(ctx context.Context, job string) error {
	return s.tell(ctx, func() {
		if s.nats.segment(func(one segment) bool { return one.job == job }) == nil {
			s.nats.parcels = slices.DeleteFunc(s.nats.parcels, func(m broker.Message) bool { return broker.IsMarker(&m) && jobOf(&m) == job })
		}
	})
}

// judgeBacklog checks that no parcel came out of a segment twice.
func (w *world) judgeBacklog() {
	for _, parcel := range slices.Sorted(maps.Keys(w.nats.unpacked)) {
		if count := w.nats.unpacked[parcel]; count > 1 {
			w.fail("the parcel %.60q was unpacked %d times", parcel, count)
		}
	}
}
