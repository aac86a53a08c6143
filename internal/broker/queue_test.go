package broker

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

var errEnough = errors.New("enough")

func TestFollowHandsOverEachParcelOnceAndInOrder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok(f.Queue.Publish(f.ctx, parcels(50, 1)...))
	next := uint64(11)
	err := f.Queue.Follow(f.ctx, 10, 7, func(batch []Message) error {
		if len(batch) == 0 || len(batch) > 7 {
			t.Errorf("a batch of %d", len(batch))
		}
		for _, m := range batch {
			equal(t, "sequence", m.Seq, next)
			equal(t, "subject", m.Subject, "fetchpoint.tasks.j.a.example")
			equal(t, "time", m.Time, must(f.conn.get(f.ctx, f.conn.tasksStream(), query{Seq: m.Seq})).Time.Local())
			next++
		}
		switch next {
		case 51:
			f.server.Kill()
			f.server.Restart(t)
			return f.Queue.Publish(f.ctx, parcels(10, 1)...)
		case 61:
			return errEnough
		}
		return nil
	})
	f.fails(err, errEnough)
}

func TestFollowEndsQuietlyWithItsContext(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok(f.Queue.Publish(f.ctx, parcels(100, 1)...))
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	calls := 0
	f.ok(f.Queue.Follow(ctx, 0, 1, func([]Message) error {
		calls++
		cancel()
		return ctx.Err()
	}))
	equal(t, "calls", calls, 1)
}

func TestABatchEndsAtItsCountOrItsBytes(t *testing.T) {
	for size, want := range map[int]int{1: 6, followBytes / 4: 4} {
		deliveries, batches := make(chan Delivery, 10), make(chan []Message)
		for range 10 {
			deliveries <- Delivery{Message: Message{Data: make([]byte, size)}}
		}
		go gather(deliveries, 6, batches)
		equal(t, "first batch", len(<-batches), want)
		close(deliveries)
		for range batches {
		}
	}
}

func TestWorkersMayUseTheRoomThatNewTasksLeave(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.changeStream(f.conn.tasksStream(), func(c *jetstream.StreamConfig) { c.MaxMsgs = 10 })
	var warnings testenv.Output
	seeder := f.connect(time.Minute, &warnings)
	published := make(chan error, 1)
	go func() { published <- seeder.Queue.PublishNew(f.ctx, parcels(8, 1)...) }()
	testenv.Eventually(t, "the client waits", func() bool { return strings.Contains(warnings.String(), "no room") })
	equal(t, "parcels", must(f.Queue.State(f.ctx)).Msgs, 6)
	f.ok(f.Queue.Publish(f.ctx, parcels(1, 1)...))
	for seq := range uint64(3) {
		f.ok(f.Queue.Delete(f.ctx, seq+1))
	}
	f.ok(<-published)
	equal(t, "parcels ever", must(f.Queue.State(f.ctx)).LastSeq, 9)
}
