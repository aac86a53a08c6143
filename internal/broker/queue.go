package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"golang.org/x/sync/errgroup"
)

// Queue is the task stream: the parcels that are not finished.
type Queue struct{ *conn }

const (
	// MaxBatch is the most parcels that can be stored atomically, with a message to commit them.
	MaxBatch = 999
	// MaxBatchBytes keeps a batch well within what the server buffers for a stream.
	MaxBatchBytes = 8 << 20
	// ParcelTasks is the most tasks that Fetchpoint itself puts in a parcel, and ParcelBytes the size at which it starts another.
	ParcelTasks = 64
	ParcelBytes = 64 << 10
	// MaxDeletes bounds concurrent deletes: at 10,000 waiting calls the server drops them all.
	MaxDeletes = 32
)

// Parcel is a message for a task subject.
type Parcel struct {
	Job, Site string
	Data      []byte
	// ID, if set, makes NATS drop a repeat that comes within two minutes.
	ID string
}

func (c *conn) parcelMessage(p *Parcel) *nats.Msg {
	return &nats.Msg{Subject: c.namespace.TaskSubject(p.Job, p.Site), Data: p.Data}
}

// Publish stores parcels, each on its own.
func (q Queue) Publish(ctx context.Context, parcels ...Parcel) error {
	publish := func(ctx context.Context, p *Parcel) error {
		msg, id := q.parcelMessage(p), p.ID
		if id == "" {
			id = rand.Text() // a lost answer must not queue the parcel twice
		}
		msg.Header = nats.Header{jetstream.MsgIDHeader: {id}}
		_, err := q.publish(ctx, "queue tasks", waitForRoom, msg)
		return err
	}
	if len(parcels) == 1 {
		return publish(ctx, &parcels[0])
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for i := range parcels {
		group.Go(func() error { return publish(ctx, &parcels[i]) })
	}
	return group.Wait()
}

// commit stores parcels and a last message atomically, if what that message expects holds.
func (c *conn) commit(ctx context.Context, parcels []Parcel, last *nats.Msg) (seq uint64, err error) {
	messages := make([]*nats.Msg, 0, len(parcels)+1)
	for i := range parcels {
		messages = append(messages, c.parcelMessage(&parcels[i]))
	}
	messages = append(messages, last)
	err = c.retry(ctx, "queue tasks", func(ctx context.Context) error {
		ack, err := jetstreamext.PublishMsgBatch(ctx, c.jet, messages)
		if err == nil {
			seq = ack.Sequence
		}
		return err
	})
	return c.settleSwap(ctx, c.tasksStream(), last, seq, err)
}

// Read returns nil if the parcel is finished.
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

// Delete marks a parcel as finished.
func (q Queue) Delete(ctx context.Context, seq uint64) error {
	return q.delete(ctx, q.tasksStream(), seq)
}

// followBytes ends a batch of Follow.
const followBytes = 4 << 20

// Follow hands the parcels after a sequence to handle in order, in batches of what is ready, of
// at most limit. It reads the next batch while handle runs, and waits for more. It returns nil
// when ctx ends, and otherwise the error of handle or one that waiting cannot cure.
func (q Queue) Follow(ctx context.Context, after uint64, limit int, handle func([]Message) error) error {
	reading, stop := context.WithCancel(ctx)
	tail := q.tail(reading, q.tasksStream(), []string{q.subject("tasks", ">")}, after, false)
	batches := make(chan []Message)
	go gather(tail.Messages, max(limit, 1), batches)
	var err error
	for batch := range batches {
		if reading.Err() != nil {
			continue // until gather has ended
		}
		if err = handle(batch); err != nil {
			stop()
		}
	}
	stop()
	if ctx.Err() != nil {
		return nil
	}
	return cmp.Or(err, tail.Err())
}

// gather fills a batch for as long as nobody takes it. It closes batches once deliveries is closed.
func gather(deliveries <-chan Delivery, limit int, batches chan<- []Message) {
	defer close(batches)
	var batch []Message
	for bytes := 0; ; {
		in, out := deliveries, batches
		if len(batch) >= limit || bytes >= followBytes {
			in = nil
		} else if len(batch) == 0 || len(deliveries) > 0 {
			out = nil
		}
		select {
		case d, ok := <-in:
			if !ok {
				return
			}
			batch = append(batch, Message{Subject: d.Subject(), Seq: d.Seq, Data: d.Data(), Time: d.Stored})
			bytes += len(d.Data())
		case out <- batch:
			batch, bytes = nil, 0
		}
	}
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
	if _, err := q.publish(ctx, "queue tasks", waitForRoom, &nats.Msg{Subject: m.Subject, Data: m.Data}); err != nil {
		return err
	}
	return q.Delete(ctx, m.Seq)
}

// deleteAll empties a subject of the task stream one message at a time, as a purge would stall every publisher.
func (q Queue) deleteAll(ctx context.Context, subject string) error {
	for {
		last, err := q.get(ctx, q.tasksStream(), query{Last: subject})
		if last == nil {
			return err
		}
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(MaxDeletes)
		tail := q.tail(ctx, q.tasksStream(), []string{subject}, 0, true)
		for more := true; more; {
			d, ok := tail.within(attemptTimeout / 10) // workers delete these too, so the last may never come
			if more = ok && d.Pending > 0; ok {
				group.Go(func() error { return q.Delete(ctx, d.Seq) })
			}
		}
		tail.Stop()
		group.Go(func() error { return q.Delete(ctx, last.Seq) })
		if err := group.Wait(); err != nil {
			return err
		}
	}
}

// MaxMessage is the most bytes in one parcel.
func (q Queue) MaxMessage() int { return q.maxMessage() }
