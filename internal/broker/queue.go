package broker

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"golang.org/x/sync/errgroup"
)

// Queue is the task stream: the parcels that are not finished.
type Queue struct {
	*conn
	// unlimitedAt is when the stream was last seen to have no limit, in Unix nanoseconds.
	unlimitedAt *atomic.Int64
}

const (
	// MaxBatch is the most parcels that can be stored atomically, with a message to commit them.
	MaxBatch = 999
	// MaxBatchBytes keeps a batch well within what the server buffers for a stream.
	MaxBatchBytes = 8 << 20
	// parcelTasks is the most tasks that Fetchpoint itself puts in a parcel, and parcelBytes the size at which it starts another.
	parcelTasks = 64
	parcelBytes = 64 << 10
	// MaxDeletes bounds concurrent deletes: at 10,000 waiting calls the server drops them all.
	MaxDeletes = 32
)

// Parcel is a message for a task subject.
type Parcel struct {
	Job, Site string
	Data      []byte
	// ID, if set, makes NATS drop a repeat that comes within two minutes.
	ID string
	// Tasks is set by a Packer.
	Tasks int
	// Label, if set, makes this a segment of the job's Backlog, which only an atomic batch may store.
	Label string
}

func isSegment(p Parcel) bool { return p.Label != "" }

// batchRoom is how many of some parcels fit in an atomic batch, beside its last message and any marker.
func (c *conn) batchRoom(parcels []Parcel) int {
	if slices.ContainsFunc(parcels, isSegment) {
		return max(c.batchLimit()-2, 1)
	}
	return c.batchLimit() - 1
}

func (q Queue) parcelMessage(p *Parcel) *nats.Msg {
	if isSegment(*p) {
		return &nats.Msg{Subject: q.segmentSubject(p.Job, p.Label), Data: p.Data}
	}
	return &nats.Msg{Subject: q.namespace.TaskSubject(p.Job, p.Site), Data: p.Data}
}

// Publish stores a worker's parcels, each on its own. New tasks go through PublishNew.
func (q Queue) Publish(ctx context.Context, parcels ...Parcel) error {
	publish := func(ctx context.Context, p *Parcel) error {
		msg, id := q.parcelMessage(p), p.ID
		if id == "" {
			id = rand.Text() // a lost answer must not queue the parcel twice
		}
		msg.Header = nats.Header{jetstream.MsgIDHeader: {id}}
		_, err := q.publish(ctx, "queue tasks", q.tasksStream(), waitForRoom, msg)
		return err
	}
	if len(parcels) == 1 {
		return publish(ctx, &parcels[0])
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(256)
	for i := range parcels {
		group.Go(func() error { return publish(ctx, &parcels[i]) })
	}
	return group.Wait()
}

// commit stores parcels and a last message atomically, if what that message expects holds.
// After errSmallerBatch, nothing is stored.
func (q Queue) commit(ctx context.Context, parcels []Parcel, last *nats.Msg) (seq uint64, err error) {
	messages := make([]*nats.Msg, 0, len(parcels)+2)
	if slices.ContainsFunc(parcels, isSegment) {
		messages = append(messages, Marker(q.namespace, parcels[0].Job))
	}
	for i := range parcels {
		messages = append(messages, q.parcelMessage(&parcels[i]))
	}
	messages = append(messages, last)
	err = q.retry(ctx, "queue tasks", func(ctx context.Context) (err error) {
		seq, err = q.sendBatch(ctx, messages, jetstreamext.BatchFlowControl{AckFirst: true, AckTimeout: attemptTimeout})
		return err
	})
	return q.settleSwap(ctx, q.tasksStream(), last, seq, err)
}

// Read returns the parcel at a sequence, or nil if it is finished.
func (q Queue) Read(ctx context.Context, seq uint64) (*Message, error) {
	request := strconv.AppendUint([]byte(`{"seq":`), seq, 10)
	reply, err := q.nc.Request("$JS.API.DIRECT.GET."+q.tasksStream(), append(request, '}'), attemptTimeout)
	if err == nil {
		if subject := reply.Header.Get(jetstream.SubjectHeader); subject != "" {
			return &Message{Subject: subject, Seq: seq, Data: reply.Data}, nil
		}
	}
	m, err := q.get(ctx, q.tasksStream(), query{Seq: seq})
	if m == nil && err == nil {
		// A stream that is not there, as while a server starts, has not finished its parcels.
		_, err = q.State(ctx)
	}
	return m, err
}

// Delete removes a parcel that is finished. It tries only once: if NATS has been away, the sequence may be another parcel's.
func (q Queue) Delete(ctx context.Context, seq uint64) error {
	return q.attempt(ctx, func(ctx context.Context) error { return q.deleteOnce(ctx, q.tasksStream(), seq) })
}

// Rewound reports whether the task stream has lost its last writes since it stored the message
// at seq, as it can in a power cut. It then gives their sequences to other messages.
func (q Queue) Rewound(ctx context.Context, seq uint64, stored time.Time) (bool, error) {
	state, err := q.State(ctx)
	if err != nil || state.LastSeq < seq {
		return err == nil, err
	}
	since := stored.Add(time.Millisecond)
	m, err := q.get(ctx, q.tasksStream(), query{Since: &since, Next: ">"})
	return m != nil && m.Seq <= seq && m.Time.After(since), err
}

// Oldest returns a job's first parcel, or nil.
func (q Queue) Oldest(ctx context.Context, job string) (oldest *Message, err error) {
	for _, subject := range q.taskSubjects(job) {
		m, err := q.get(ctx, q.tasksStream(), query{Seq: 1, Next: subject})
		if err != nil {
			return nil, err
		}
		if m != nil && (oldest == nil || m.Seq < oldest.Seq) {
			oldest = m
		}
	}
	return oldest, nil
}

// Requeue moves a parcel to the end of the stream.
func (q Queue) Requeue(ctx context.Context, m *Message) error {
	if _, err := q.publish(ctx, "queue tasks", q.tasksStream(), waitForRoom, &nats.Msg{Subject: m.Subject, Data: m.Data}); err != nil {
		return err
	}
	return q.delete(ctx, q.tasksStream(), m.Seq)
}

// MaxMessage is the most bytes in one parcel.
func (q Queue) MaxMessage() int { return q.maxMessage() }

// HasTasks reports whether any task of a job is unfinished.
func (q Queue) HasTasks(ctx context.Context, job string) (bool, error) {
	for _, subject := range q.taskSubjects(job) {
		if m, err := q.get(ctx, q.tasksStream(), query{Last: subject}); m != nil || err != nil {
			return m != nil, err
		}
	}
	return false, nil
}

// taskSubjects includes that of a parcel whose publisher has left the site out.
func (q Queue) taskSubjects(job string) []string {
	return []string{q.subject("tasks", job, ">"), q.subject("tasks", job)}
}

// State returns the state of the task stream, or ErrReplaced.
func (q Queue) State(ctx context.Context) (jetstream.StreamState, error) {
	info, err := q.info(ctx, q.tasksStream())
	switch {
	case err != nil:
		return jetstream.StreamState{}, err
	case info == nil || info.Config.Metadata[fleetKey] != q.fleetID:
		return jetstream.StreamState{}, ErrReplaced
	}
	return info.State, nil
}

// RequeueSite moves those of a job's parcels on one site that match to the end of the stream, where the leader sees them anew.
func (q Queue) RequeueSite(ctx context.Context, job, site string, match func(*Message) bool) error {
	var matching []*Message
	_, err := q.readAll(ctx, q.tasksStream(), q.namespace.TaskSubject(job, site), 0, func(m *Message) error {
		if match(m) {
			matching = append(matching, m)
		}
		return nil
	})
	for i := 0; i < len(matching) && err == nil; i++ {
		err = q.Requeue(ctx, matching[i])
	}
	return err
}

// SitelessJobs lists the jobs that have a parcel whose publisher left the site out.
func (q Queue) SitelessJobs(ctx context.Context) (map[string]bool, error) {
	counts, err := q.subjects(ctx, q.tasksStream(), q.subject("tasks", "*"))
	jobs := map[string]bool{}
	for subject := range counts {
		job, _ := q.namespace.SplitTaskSubject(subject)
		jobs[job] = true
	}
	return jobs, err
}

// HasSiteTasks is HasTasks for a job that SitelessJobs does not list.
func (q Queue) HasSiteTasks(ctx context.Context, job string) (bool, error) {
	m, err := q.get(ctx, q.tasksStream(), query{Last: q.taskSubjects(job)[0]})
	return m != nil, err
}
