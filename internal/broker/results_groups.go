package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// GroupAckWait is how long a silent member keeps the results that it was given.
const GroupAckWait = 15 * time.Second

// GroupBatch is the most results that a member takes at once.
const GroupBatch = 512

// Group is a durable consumer of a job's results, which several programs can share.
type Group struct {
	conn     *conn
	consumer jetstream.Consumer
}

// JoinGroup finds a group, or makes it.
func (rs Results) JoinGroup(ctx context.Context, job, name string, filter ResultFilter) (*Group, error) {
	if !task.ValidName(name) {
		return nil, fmt.Errorf("%.80q cannot name a group: use %s", name, task.NameRule)
	}
	g := &Group{conn: rs.conn}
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
		return nil, fmt.Errorf("group %s needs a consumer, and the account's max_consumers allows no more: raise it, or read without a group", name)
	} else if err != nil {
		return nil, err
	}
	if theirs := g.consumer.CachedInfo().Config.FilterSubjects; !slices.Equal(theirs, subjects) {
		return nil, fmt.Errorf("group %s was made with other filters (%v): give the same, or use a new group", name, theirs)
	}
	return g, nil
}

// Fetch takes the results that are ready, or else waits a little for one.
func (g *Group) Fetch(ctx context.Context) (messages []jetstream.Msg, err error) {
	for _, fetch := range []func() (jetstream.MessageBatch, error){
		func() (jetstream.MessageBatch, error) {
			return g.consumer.FetchNoWait(pullLimit(g.consumer, GroupBatch))
		},
		func() (jetstream.MessageBatch, error) {
			return g.consumer.Fetch(1, jetstream.FetchMaxWait(250*time.Millisecond))
		},
	} {
		batch, err := fetch()
		if err != nil { // NATS is away, which Drained waits out or reports
			return nil, ctx.Err()
		}
		for msg := range batch.Messages() {
			messages = append(messages, msg)
		}
		if len(messages) > 0 {
			break
		}
	}
	return messages, nil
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
