package worker

import (
	"context"
	"time"
)

// After a power cut NATS gives the sequences of lost parcels to new ones, which the schedule
// would take for the old. So after each connection a worker takes no work, and deletes no
// parcel, until it has seen that the schedule still describes the task stream.

func (w *Worker) inStep() bool {
	checked := w.stepChecked.Load()
	return checked != nil && (*checked).Err() == nil
}

func (w *Worker) keepInStep() {
	for w.life.Err() == nil {
		connection, cancel := w.broker.UntilReconnect(w.life)
		if w.scheduleFits(connection) {
			w.stepChecked.Store(&connection)
			w.scheduler.Nudge()
			<-connection.Done()
		} else {
			_ = sleep(connection, 200*time.Millisecond) // the leader is rebuilding it, or a server is away
		}
		cancel()
	}
}

func (w *Worker) scheduleFits(ctx context.Context) bool {
	cursor, stored, err := w.scheduler.Position(ctx)
	if err != nil {
		return false
	}
	rewound, err := w.broker.Queue.Rewound(ctx, cursor, stored.Time())
	return err == nil && !rewound
}

// finished passes parcels on for deletion. The schedule offers any that it leaves again.
func (w *Worker) finished(parcels []uint64) {
	if w.inStep() && w.sweeper.unswept.Load() < 8*maxUnswept { // the offers repeat while NATS is slow
		w.sweeper.add(parcels)
	}
}
