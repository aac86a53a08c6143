package node

import (
	"context"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

// After a power cut NATS gives the sequences of lost parcels to new ones, which the schedule
// would take for the old. So after each connection a worker takes no work, and deletes no
// parcel, until it has seen that the schedule still describes the task stream.

func (n *Node) scheduleValid() bool {
	checked := n.scheduleChecked.Load()
	return checked != nil && (*checked).Err() == nil
}

func (n *Node) checkSchedule() {
	for n.life.Err() == nil {
		connection, cancel := n.Storage.Link.UntilReconnect(n.life)
		wait := 200 * time.Millisecond // the leader is rebuilding it, or a server is away
		if n.scheduleFitsStream(connection) {
			n.scheduleChecked.Store(&connection)
			n.scheduler.Nudge()
			wait = clock.Forever
		}
		_ = clock.Sleep(connection, n.Clock, wait) // a new connection needs a new check
		cancel()
	}
}

func (n *Node) scheduleFitsStream(ctx context.Context) bool {
	cursor, stored, err := n.scheduler.Cursor(ctx)
	if err != nil {
		return false
	}
	rewound, err := n.Storage.Queue.Rewound(ctx, cursor, stored.Time())
	return err == nil && !rewound
}
