package broker

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

// A server with sync_interval: always syncs its disk for each publish, but only once for an atomic
// batch. So messages that arrive while their stream is being written to go together in the next write.
// The server first stages a batch in a file of its own, so this pays only where writes are slow.
const smallestGroup = 8

// groupCommits has the messages that wait for each stream. A stream is listed while a write to it is in progress.
type groupCommits struct {
	mu      sync.Mutex
	waiting map[string][]*groupedWrite
	// refusedAt is when a stream, such as one made by the first release, last refused to take batches.
	refusedAt time.Time
	// quickWrites is set once the server is known not to sync each write.
	quickWrites atomic.Bool
}

type groupedWrite struct {
	msg *nats.Msg
	// stored gets the message's sequence, or zero if it must be sent by itself.
	stored chan uint64
}

// send publishes a message once. After an error, the connection may still be reading the message.
func (c *conn) send(ctx context.Context, stream string, msg *nats.Msg) (*jetstream.PubAck, error) {
	// Only a message with an id can be sent again after a batch whose fate is unknown.
	if !c.groups.quickWrites.Load() && len(msg.Header) == 1 && msg.Header.Get(jetstream.MsgIDHeader) != "" {
		switch write, leads := c.groups.join(stream, msg); {
		case leads:
			defer c.passOn(stream)
		case write != nil:
			select {
			case seq := <-write.stored:
				if seq != 0 {
					return &jetstream.PubAck{Stream: stream, Sequence: seq}, nil
				}
			case <-ctx.Done():
				c.groups.leave(stream, write)
				return nil, ctx.Err()
			}
		}
	}
	return c.replies.publish(ctx, stream, msg)
}

// join queues a message, unless its stream is idle and the caller leads, or batches are refused.
func (g *groupCommits) join(stream string, msg *nats.Msg) (write *groupedWrite, leads bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	waiting, busy := g.waiting[stream]
	switch {
	case time.Since(g.refusedAt) < 10*time.Second:
		return nil, false
	case busy:
		write = &groupedWrite{msg: msg, stored: make(chan uint64, 1)}
		waiting = append(waiting, write)
	}
	g.waiting[stream] = waiting
	return write, !busy
}

func (g *groupCommits) leave(stream string, write *groupedWrite) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := slices.Index(g.waiting[stream], write); i >= 0 {
		g.waiting[stream] = slices.Delete(g.waiting[stream], i, i+1)
	}
}

// next takes the next batch of a stream. If too few wait, it lets them go by themselves and the stream becomes idle.
func (g *groupCommits) next(stream string, most int) []*groupedWrite {
	g.mu.Lock()
	defer g.mu.Unlock()
	waiting := g.waiting[stream]
	if len(waiting) < smallestGroup || most < smallestGroup {
		for _, write := range waiting {
			write.stored <- 0
		}
		delete(g.waiting, stream)
		return nil
	}
	count := 0
	for size := 0; count < min(len(waiting), most) && size < MaxBatchBytes; count++ {
		size += len(waiting[count].msg.Data)
	}
	g.waiting[stream] = slices.Clone(waiting[count:])
	return waiting[:count]
}

func (g *groupCommits) noteRefusal() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refusedAt = time.Now()
}

// passOn stores, in the background, what has come to wait for a stream.
func (c *conn) passOn(stream string) {
	group := c.groups.next(stream, c.batchLimit())
	if group == nil {
		return
	}
	c.inBackground(context.Background(), func(ctx context.Context) {
		for ; group != nil; group = c.groups.next(stream, c.batchLimit()) {
			c.commitGroup(ctx, group)
		}
	})
}

// commitGroup leaves every kind of failure, such as a duplicate among the messages, to their own senders.
func (c *conn) commitGroup(ctx context.Context, group []*groupedWrite) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout/2)
	defer cancel()
	messages := make([]*nats.Msg, len(group))
	for i, write := range group {
		messages[i] = write.msg
	}
	last, err := c.sendBatch(ctx, messages, jetstreamext.BatchFlowControl{AckFirst: false})
	if hasCode(err, jetstreamext.JSErrCodeBatchPublishNotEnabled) {
		c.groups.noteRefusal()
	}
	for i, write := range group {
		if err != nil {
			write.stored <- 0
		} else {
			write.stored <- last - uint64(len(group)-1-i)
		}
	}
}

// sendBatch publishes messages once, all or none, and returns the sequence of the last.
func (c *conn) sendBatch(ctx context.Context, messages []*nats.Msg, flow jetstreamext.BatchFlowControl) (uint64, error) {
	ack, err := jetstreamext.PublishMsgBatch(ctx, c.jet, messages, flow)
	if err != nil {
		return 0, c.noteBatchLimit(asWriteError(err), len(messages))
	}
	return ack.Sequence, nil
}
