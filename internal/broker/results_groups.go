package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// GroupAckWait is how long a silent member keeps the results that it was given.
const GroupAckWait = 15 * time.Second

// GroupBatch is the most results that a member takes at once. It takes fewer at first, and if they are large.
const GroupBatch, firstGroupBatch = 512, 32

// Group is a durable consumer of a job's results, which several programs can share.
type Group struct {
	conn     *conn
	consumer jetstream.Consumer
	// fitting is how many results, of the size last seen, to take at once.
	fitting int
	// pending counts the results that waited behind the last one taken.
	pending uint64
}

// JoinGroup finds a group, or makes it.
func (rs Results) JoinGroup(ctx context.Context, job, name string, filter ResultFilter) (*Group, error) {
	if !task.ValidName(name) {
		return nil, Refusef("%.80q cannot name a group: use %s", name, task.NameRule)
	}
	g := &Group{conn: rs.conn, fitting: firstGroupBatch}
	stream, subjects := rs.streamOf(resultsStream, job), rs.resultSubjects(job, filter)
	slices.Sort(subjects)
	err := rs.retry(ctx, "join a group", func(ctx context.Context) (err error) {
		if g.consumer, err = rs.jet.Consumer(ctx, stream, name); errors.Is(err, jetstream.ErrConsumerNotFound) {
			config := jetstream.ConsumerConfig{
				Durable: name, FilterSubjects: subjects, AckPolicy: jetstream.AckExplicitPolicy,
				AckWait: GroupAckWait, MaxAckPending: 20_000,
			}
			if g.consumer, err = rs.jet.CreateConsumer(ctx, stream, config); hasCode(err, codeMaxAckPending) {
				config.MaxAckPending = 0 // the server then picks one within its limit
				g.consumer, err = rs.jet.CreateConsumer(ctx, stream, config)
			}
		}
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, ErrNoJob
	} else if hasCode(err, codeMaxConsumers) {
		return nil, Refusef("group %s needs a consumer, and the account's max_consumers allows no more: raise it, or read without a group", name)
	} else if err != nil {
		return nil, err
	}
	if theirs := g.consumer.CachedInfo().Config.FilterSubjects; !slices.Equal(theirs, subjects) {
		return nil, Refusef("group %s was made with other filters (%v): give the same, or use a new group", name, theirs)
	}
	return g, nil
}

// Leased is a result that a member has been given, and must acknowledge.
type Leased struct {
	Seq  uint64
	Data []byte
	// Receipt is what to settle it with.
	Receipt string
}

// Fetch takes up to limit of the results that are ready, or else waits a little for one.
func (g *Group) Fetch(ctx context.Context, limit int) (leased []Leased, err error) {
	for _, fetch := range []func() (jetstream.MessageBatch, error){
		func() (jetstream.MessageBatch, error) {
			return g.consumer.FetchNoWait(pullLimit(g.consumer, min(limit, g.fitting)))
		},
		func() (jetstream.MessageBatch, error) {
			return g.consumer.Fetch(1, jetstream.FetchMaxWait(250*time.Millisecond))
		},
	} {
		batch, err := fetch()
		if err != nil { // NATS is away, which Drained waits out or reports
			return nil, ctx.Err()
		}
		bytes := 1
		for msg := range batch.Messages() {
			if meta, err := msg.Metadata(); err == nil {
				leased, bytes = append(leased, Leased{meta.Sequence.Stream, msg.Data(), msg.Reply()}), bytes+len(msg.Data())
				g.pending = meta.NumPending
			}
		}
		if len(leased) > 0 {
			g.fitting = min(max(pullBytes*len(leased)/bytes, firstGroupBatch), GroupBatch)
			break
		}
	}
	return leased, nil
}

// MayHaveMore reports whether more results were ready when the last was taken.
func (g *Group) MayHaveMore() bool { return g.pending > 0 }

// Settlement is what a member says of the results that it was given.
type Settlement string

// The values of Settlement.
const (
	Stored   Settlement = "+ACK"
	Working  Settlement = "+WPI"
	Returned Settlement = "-NAK"
)

// ErrReceipt means that a receipt is not one of the group's.
var ErrReceipt = errors.New("not a receipt of this group")

// Settle tells a group what has become of some results. It waits for NATS to confirm only that the last is Stored.
// If a word is lost, its result comes again.
func (rs Results) Settle(ctx context.Context, job, group string, receipts []string, how Settlement) error {
	for _, receipt := range receipts {
		if !isReceipt(receipt, rs.streamOf(resultsStream, job), group) {
			return fmt.Errorf("%.80q is %w", receipt, ErrReceipt)
		}
	}
	for i, receipt := range receipts {
		if how == Stored && i == len(receipts)-1 {
			_, err := rs.nc.RequestWithContext(ctx, receipt, []byte(how))
			return err
		}
		if err := rs.nc.Publish(receipt, []byte(how)); err != nil {
			return err
		}
	}
	return nil
}

// isReceipt knows both forms of JetStream's subject for acknowledgements. The longer has a domain and an account in front.
func isReceipt(subject, stream, group string) bool {
	rest, isAck := strings.CutPrefix(subject, "$JS.ACK.")
	tokens := strings.Split(rest, ".")
	if len(tokens) >= 9 {
		tokens = tokens[2:]
	}
	return isAck && len(tokens) >= 7 && tokens[0] == stream && tokens[1] == group && len(subject) < 512 &&
		!strings.ContainsFunc(subject, func(c rune) bool { return c <= ' ' || c > '~' || c == '*' || c == '>' })
}

// Drained reports whether the group has acknowledged every stored result.
func (g *Group) Drained(ctx context.Context) (drained bool, err error) {
	err = g.conn.retry(ctx, "read a group", func(ctx context.Context) error {
		info, err := g.consumer.Info(ctx)
		drained = err == nil && info.NumPending == 0 && info.NumAckPending == 0
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = ErrNoJob
	}
	return drained, err
}
