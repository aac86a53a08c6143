package broker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Backlog holds the segments in which a long list waits; package backlog says what is in them.
// They are in the task stream, where a seeder may write and a batch can swap them for parcels.
//
// While a job has segments it has a marker on one of its task subjects, so that it does not count as done.
type Backlog struct {
	*conn
	queue Queue
}

// backlogToken names the format's version. It has a capital letter, which no escaped name has.
const backlogToken = "Backlog1"

// markerData reads as a task of a later version, so a worker from before segments says that it must be upgraded.
var markerData = []byte(`{"v":2,"backlog":1}`)

// IsMarker reports whether a message on a task subject is a marker, and no parcel.
func IsMarker(m *Message) bool {
	return bytes.Equal(m.Data, markerData) && strings.HasSuffix(m.Subject, "."+backlogToken)
}

// Marker returns the marker of a job.
func Marker(namespace task.Namespace, job string) *nats.Msg {
	return &nats.Msg{Subject: string(namespace) + ".tasks." + job + "." + backlogToken, Data: markerData}
}

func (c *conn) segmentSubject(job, label string) string {
	return c.subject("frontier", job, backlogToken, label)
}

// WorkingSet describes the task stream.
type WorkingSet struct {
	// Target is about how many parcels it should hold. Parcels is about how many it does, and Sites is at least theirs.
	Target, Parcels, Sites int
	// Cramped is set if its limits leave no room to unpack in, and Full while it is at three quarters of them.
	Cramped, Full bool
	MaxMessage    int
}

// SegmentSize bounds a segment.
type SegmentSize struct {
	Parcels int `json:"parcels"`
	Bytes   int `json:"bytes"`
}

// SegmentSize lets a segment be unpacked in one batch, and fit in a message even if it does not compress.
func (w WorkingSet) SegmentSize() SegmentSize {
	return SegmentSize{Parcels: min(max(w.Target/100, 2), MaxBatch), Bytes: w.MaxMessage - 1024}
}

const (
	// workingSetKey, in the task stream's metadata, overrides defaultWorkingSet.
	workingSetKey     = "fetchpoint.working_set"
	defaultWorkingSet = 100_000
)

// WorkingSet asks the task stream.
func (b Backlog) WorkingSet(ctx context.Context) (WorkingSet, error) {
	info, err := b.info(ctx, b.tasksStream())
	if info == nil || err != nil {
		return WorkingSet{}, cmp.Or(err, ErrReplaced)
	}
	target, _ := strconv.Atoi(info.Config.Metadata[workingSetKey])
	limits, state := &info.Config, &info.State
	target, parcels := cmp.Or(max(target, 0), defaultWorkingSet), int(state.Msgs)
	if parcels > target/2 {
		others, err := b.countOthers(ctx, parcels)
		if parcels = max(parcels-others, 0); err != nil {
			return WorkingSet{}, err
		}
	}
	return WorkingSet{
		Target: target, Parcels: parcels, Sites: min(int(state.NumSubjects), parcels), MaxMessage: b.maxMessage(),
		Cramped: limits.MaxMsgs > 0 || limits.MaxBytes > 0 && limits.MaxBytes < 64<<20,
		Full:    limits.MaxBytes > 0 && int64(state.Bytes) > limits.MaxBytes/4*3,
	}, nil
}

// timedCount is a count that is too costly to make for each question.
type timedCount struct {
	count int
	at    time.Time
}

// countOthers returns how many of the task stream's messages are no parcels. Segments and the seen
// sets of crawls can be millions, and unpacking would never begin if it waited for them to go.
func (b Backlog) countOthers(ctx context.Context, all int) (int, error) {
	if known := b.otherMessages.Load(); known != nil && time.Since(known.at) < 2*time.Second {
		return known.count, nil
	}
	first, rest, err := b.batch(ctx, b.tasksStream(), b.subject("tasks", ">"), 1, 1)
	if err != nil {
		return 0, err
	}
	markers, err := b.subjects(ctx, b.tasksStream(), Marker(b.namespace, "*").Subject)
	if err != nil {
		return 0, err
	}
	others := all - len(first) - int(rest)
	for _, count := range markers {
		others += int(count)
	}
	b.otherMessages.Store(&timedCount{max(others, 0), time.Now()})
	return max(others, 0), nil
}

// Shelves has the labels of the segments of each job that has a marker.
type Shelves map[string][]string

// Shelves reads no segment.
func (b Backlog) Shelves(ctx context.Context) (Shelves, error) {
	markers, err := b.subjects(ctx, b.tasksStream(), Marker(b.namespace, "*").Subject)
	shelves := Shelves{}
	for marker := range markers {
		job, _ := b.namespace.SplitTaskSubject(marker)
		counts, err := b.subjects(ctx, b.tasksStream(), b.segmentSubject(job, ">"))
		if err != nil {
			return nil, err
		}
		shelves[job] = nil
		for subject := range counts {
			shelves[job] = append(shelves[job], strings.TrimPrefix(subject, b.segmentSubject(job, "")))
		}
	}
	return shelves, err
}

// Progress says how far a job's segments have been unpacked.
type Progress struct {
	// Segment is the last one begun. Size and Now decide the messages that take its place, of which so many are Stored.
	Segment uint64      `json:"segment"`
	Size    SegmentSize `json:"size"`
	Now     time.Time   `json:"now"`
	Stored  int         `json:"stored"`
	// Tasks counts all that have been unpacked.
	Tasks int64 `json:"tasks"`
	// Nonce lets a leader tell its own write from another's.
	Nonce uint64 `json:"nonce"`
	// Seq is the record's own.
	Seq uint64 `json:"-"`
}

// After returns the progress once some more messages are stored.
func (p Progress) After(messages []Parcel) Progress {
	for i := range messages {
		if p.Stored++; messages[i].Label == "" {
			p.Tasks += int64(messages[i].Tasks)
		}
	}
	return p
}

func (c *conn) progressSubject(job string) string { return c.subject("checkpoints", job, backlogToken) }

// Progress is zero for a job that has unpacked nothing.
func (b Backlog) Progress(ctx context.Context, job string) (p Progress, _ error) {
	m, err := b.get(ctx, b.tasksStream(), query{Last: b.progressSubject(job)})
	if m == nil {
		return p, err
	}
	p.Seq = m.Seq
	return p, json.Unmarshal(m.Data, &p)
}

// Segment returns nil for one that has been deleted.
func (b Backlog) Segment(ctx context.Context, seq uint64) (*Message, error) {
	return b.get(ctx, b.tasksStream(), query{Seq: seq})
}

// FirstSegment returns nil if a label has none.
func (b Backlog) FirstSegment(ctx context.Context, job, label string) (*Message, error) {
	return b.get(ctx, b.tasksStream(), query{Seq: 1, Next: b.segmentSubject(job, label)})
}

// Commit stores the first of some messages, as many as fit in a batch, and returns the new progress.
// It returns ErrChanged if the stored progress is not the one given.
func (b Backlog) Commit(ctx context.Context, job string, messages []Parcel, from Progress) (to Progress, err error) {
	for err = errSmallerBatch; errors.Is(err, errSmallerBatch); {
		batch := messages[:min(len(messages), b.batchRoom(messages))]
		to = from.After(batch)
		to.Nonce = rand.Uint64()
		to.Seq, err = b.queue.commit(ctx, batch, expecting(b.progressSubject(job), asJSON(to), from.Seq))
	}
	if err == nil && from.Seq != 0 {
		err = b.delete(ctx, b.tasksStream(), from.Seq)
	}
	return to, err
}

// DeleteSegment is for one that has been unpacked.
func (b Backlog) DeleteSegment(ctx context.Context, seq uint64) error {
	return b.delete(ctx, b.tasksStream(), seq)
}

// Close deletes the markers of a job that has no segment left. One that a seeder adds meanwhile brings a later marker, which stays.
func (b Backlog) Close(ctx context.Context, job string) error {
	subject := Marker(b.namespace, job).Subject
	marker, err := b.get(ctx, b.tasksStream(), query{Last: subject})
	if marker == nil {
		return err
	}
	if segment, err := b.get(ctx, b.tasksStream(), query{Last: b.segmentSubject(job, ">")}); segment != nil || err != nil {
		return err
	}
	return b.each(ctx, b.tasksStream(), subject, 1, func(m *Message) error {
		if m.Seq > marker.Seq || !IsMarker(m) {
			return nil
		}
		return b.delete(ctx, b.tasksStream(), m.Seq)
	})
}
