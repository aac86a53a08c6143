package broker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

// Tail reads a stream in order, and carries on after the server has been away.
//
// It does not use nats.go's ordered consumer, which replaces a lost consumer without heeding a
// context or Stop: while NATS is frozen, a reader could not be stopped for up to ten seconds
// (BenchmarkStopWhileNATSIsFrozen).
type Tail struct {
	// Messages is closed when the tail ends. Err then says why.
	Messages <-chan Delivery
	err      error
	ended    chan struct{}
	cancel   context.CancelFunc
}

// Delivery is a message from a Tail.
type Delivery struct {
	Message
	// pending counts the messages that were stored after this one when it was sent.
	pending uint64
}

// Err returns what ended the tail, once Messages is closed.
func (t *Tail) Err() error { return t.err }

// failure returns what has ended the tail, or nil while it runs.
func (t *Tail) failure() error {
	select {
	case <-t.ended:
		return t.err
	default:
		return nil
	}
}

// within returns the next message, unless it takes too long.
func (t *Tail) within(wait time.Duration) (d Delivery, ok bool) {
	select {
	case d, ok = <-t.Messages:
	case <-time.After(wait):
	}
	return d, ok
}

// Stop ends the tail, and waits for that.
func (t *Tail) Stop() {
	t.cancel()
	for range t.Messages {
	}
}

func (c *conn) tail(ctx context.Context, stream string, subjects []string, after uint64, headersOnly bool) *Tail {
	ctx, cancel := context.WithCancel(ctx)
	messages := make(chan Delivery, 32)
	t := &Tail{Messages: messages, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(messages)
		defer close(t.ended)
		for t.err == nil {
			t.err = c.pull(ctx, stream, jetstream.ConsumerConfig{
				FilterSubjects: subjects, HeadersOnly: headersOnly,
				DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
				AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
			}, func(d Delivery) {
				select {
				case messages <- d:
					after = d.Seq
				case <-ctx.Done():
				}
			})
		}
	}()
	return t
}

// pull delivers messages from a new consumer. It returns nil when it needs another: after a
// gap, a reconnection or a silence.
func (c *conn) pull(ctx context.Context, stream string, config jetstream.ConsumerConfig, deliver func(Delivery)) error {
	subjects := config.FilterSubjects
	if len(subjects) == 1 {
		config.FilterSubject, config.FilterSubjects = config.FilterSubjects[0], nil
	}
	connected, cancel := c.untilReconnect(ctx)
	defer cancel()
	var consumer jetstream.Consumer
	err := c.retry(ctx, "read "+stream, func(ctx context.Context) (err error) {
		consumer, err = c.jet.CreateConsumer(ctx, stream, config)
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) && stream != c.tasksStream() {
		return ErrNoJob
	} else if hasCode(err, codeMaxConsumers) {
		return c.poll(ctx, stream, subjects, config.OptStartSeq, deliver)
	} else if err != nil {
		return err
	}
	// Nobody need wait for this: an idle consumer is removed anyway.
	defer c.nc.PublishRequest("$JS.API.CONSUMER.DELETE."+stream+"."+consumer.CachedInfo().Name, c.nc.NewInbox(), nil) //nolint:errcheck // as above

	size := jetstream.PullMaxMessagesWithBytesLimit(pullLimit(consumer, pullMessages), pullBytes)
	messages, err := consumer.Messages(size, jetstream.PullExpiry(20*time.Second), jetstream.PullHeartbeat(2*time.Second))
	if err != nil {
		return c.pause(ctx, connected, stream, err)
	}
	defer messages.Stop()
	defer context.AfterFunc(connected, messages.Stop)()
	for expected := uint64(1); connected.Err() == nil; expected++ {
		msg, err := messages.Next()
		if err != nil {
			return c.pause(ctx, connected, stream, err)
		}
		meta, err := msg.Metadata()
		if err != nil || meta.Sequence.Consumer != expected {
			break
		}
		deliver(Delivery{pending: meta.NumPending, Message: Message{
			Subject: msg.Subject(), Seq: meta.Sequence.Stream, Data: msg.Data(), Time: meta.Timestamp, ID: msg.Headers().Get(jetstream.MsgIDHeader),
		}})
	}
	return ctx.Err()
}

// A pull has both limits: given only one of bytes, nats.go sets 30 MB aside for a million messages.
const (
	pullMessages = 4096
	pullBytes    = 8 << 20
)

// pullLimit lowers a number of messages to the server's max_request_batch.
func pullLimit(consumer jetstream.Consumer, wanted int) int {
	return min(wanted, cmp.Or(consumer.CachedInfo().Config.MaxRequestBatch, wanted))
}

// pause keeps a consumer that fails at once from being made again and again.
func (c *conn) pause(ctx, connected context.Context, stream string, cause error) error {
	usual := errors.Is(cause, jetstream.ErrNoHeartbeat) || errors.Is(cause, jetstream.ErrConsumerDeleted)
	if connected.Err() == nil && c.nc.IsConnected() && !usual {
		c.warn("NATS has ended a read; trying again", "read "+stream, cause)
		_ = clock.Sleep(connected, clock.System, 250*time.Millisecond) // a new connection is worth trying at once
	}
	return ctx.Err()
}

// skim visits the headers of the stored messages that come after one sequence, up to another.
func (c *conn) skim(ctx context.Context, stream string, subjects []string, after, upTo uint64, visit func(Delivery)) error {
	tail := c.tail(ctx, stream, subjects, after, true)
	defer tail.Stop()
	for { // the last message may be deleted before it is reached
		last, err := c.last(ctx, stream, subjects)
		if err != nil || after >= min(last, upTo) {
			return err
		}
		for d, ok := tail.within(time.Second); ok; d, ok = tail.within(time.Second) {
			after = d.Seq
			if after <= upTo {
				visit(d)
			}
			if after >= min(last, upTo) {
				return nil
			}
		}
		if err := tail.failure(); err != nil {
			return err
		}
	}
}
