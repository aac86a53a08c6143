package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
)

// member is a reading in a group.
type member struct {
	*reading
	// mu guards receipts, which are those of the results in hand. The first handled of them wait only to be safe.
	mu       sync.Mutex
	receipts []string
	handled  int
}

// share reads as one member of a group.
func (r *reading) share(parent context.Context) (err error) {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	group, err := r.broker.Results.JoinGroup(ctx, r.job, r.options.Group, r.options.filter())
	if err == nil && r.options.Resume != nil {
		_, err = r.options.Resume(r.name) // the group knows the place
	}
	if err != nil {
		return err
	}
	m := &member{reading: r}
	defer m.keepWorking(context.WithoutCancel(ctx))()
	ended, stop := r.watchForEnd(ctx)
	defer stop()
	for err == nil {
		over := len(ended) > 0
		var batch []broker.Leased
		if batch, err = group.Fetch(ctx, broker.GroupBatch); err == nil {
			err = m.handleBatch(ctx, batch)
		}
		if err = errors.Join(err, m.acknowledge(ctx, err != nil || over && len(batch) == 0)); err != nil || len(batch) > 0 {
			continue
		}
		var drained bool
		if drained, err = group.Drained(ctx); drained && over {
			return <-ended
		}
	}
	m.settle(ctx, m.take(len(m.receipts)), broker.Returned) // otherwise they come again after a wait
	return err
}

// keepWorking keeps the results in hand from going to another member, until stop is called.
func (m *member) keepWorking(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var extending sync.WaitGroup
	extending.Go(func() {
		for clock.Sleep(ctx, clock.System, broker.GroupAckWait/3) == nil {
			m.mu.Lock()
			receipts := slices.Clone(m.receipts)
			m.mu.Unlock()
			m.settle(ctx, receipts, broker.Working)
		}
	})
	return func() { cancel(); extending.Wait() }
}

func (m *member) handleBatch(ctx context.Context, batch []broker.Leased) (err error) {
	m.mu.Lock()
	for _, result := range batch {
		m.receipts = append(m.receipts, result.Receipt)
	}
	m.mu.Unlock()
	for i := 0; i < len(batch) && err == nil; i++ {
		if err = context.Cause(ctx); err == nil {
			err = m.deliver(ctx, batch[i].Data)
		}
		if err == nil {
			m.handled++
		}
	}
	if m.options.Commit != nil && len(batch) > 0 {
		if failure := m.options.Commit(0); failure != nil {
			m.handled, err = 0, errors.Join(err, failure)
		}
	}
	return cmp.Or(err, context.Cause(ctx))
}

// acknowledge does so for the results that are handled, if they are safe.
func (m *member) acknowledge(ctx context.Context, final bool) error {
	if m.handled == 0 {
		return nil
	}
	held, err := m.hold(final)
	if held >= m.handled || err != nil {
		return err
	}
	if err := m.sync(); err != nil {
		return err
	}
	m.settle(ctx, m.take(m.handled-held), broker.Stored)
	return nil
}

func (m *member) take(count int) (receipts []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	receipts, m.receipts, m.handled = m.receipts[:count], m.receipts[count:], max(m.handled-count, 0)
	return receipts
}

func (m *member) settle(ctx context.Context, receipts []string, how broker.Settlement) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = m.broker.Results.Settle(ctx, m.job, m.options.Group, receipts, how) // a word that is lost means a repeat
}
