package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
)

// share reads as one member of a group.
func (r *reading) share(parent context.Context) error {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	group, err := r.broker.Results.JoinGroup(ctx, r.job, r.options.Group, r.options.filter())
	if err == nil && r.options.Resume != nil {
		_, err = r.options.Resume(r.name) // the group knows the place
	}
	ended, stop := r.watchForEnd(ctx)
	defer stop()
	for err == nil {
		over := len(ended) > 0
		var batch []jetstream.Msg
		if batch, err = group.Fetch(ctx); err != nil {
			break
		} else if len(batch) > 0 {
			err = r.handleBatch(ctx, batch)
			continue
		}
		var drained bool
		if drained, err = group.Drained(ctx); drained && over {
			return <-ended
		}
	}
	return err
}

func (r *reading) handleBatch(ctx context.Context, batch []jetstream.Msg) (err error) {
	working, stop := context.WithCancel(ctx)
	var extending sync.WaitGroup
	defer extending.Wait()
	defer stop()
	extending.Go(func() {
		for clock.Sleep(working, clock.System, broker.GroupAckWait/3) == nil {
			for _, msg := range batch {
				_ = msg.InProgress() // at worst another member gets it too
			}
		}
	})
	handled := 0
	for ; handled < len(batch) && err == nil; handled++ {
		if err = context.Cause(ctx); err == nil {
			err = r.deliver(ctx, batch[handled].Data())
		}
		if err != nil {
			break
		}
	}
	var failure error
	if r.options.Commit != nil {
		failure = r.options.Commit(0)
	}
	if failure == nil {
		failure = r.sync()
	}
	if failure != nil {
		handled, err = 0, errors.Join(err, failure)
	}
	stop()
	for i, msg := range batch {
		switch {
		case i >= handled:
			_ = msg.Nak() // otherwise it comes again after a wait
		case i < handled-1:
			_ = msg.Ack() // a lost one means a repeat
		default:
			confirming, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
			_ = msg.DoubleAck(confirming)
			cancel()
		}
	}
	return err
}
