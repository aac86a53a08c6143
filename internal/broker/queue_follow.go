package broker

import (
	"cmp"
	"context"
)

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
			batch = append(batch, d.Message)
			bytes += len(d.Data)
		case out <- batch:
			batch, bytes = nil, 0
		}
	}
}
