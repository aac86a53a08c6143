package node

import (
	"context"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/executor"
)

// A NATS that does not sync loses its last writes in a power cut, and gives the sequences of lost parcels
// to new ones. So after each connection, and each delete that got no answer, a worker takes no work
// and deletes no parcel until it has seen that the schedule still describes the task stream.

func (n *Node) scheduleValid() bool {
	trust := n.trust.Load()
	return trust != nil && trust.Err() == nil
}

func (n *Node) checkSchedule() {
	for n.life.Err() == nil {
		connection, cancel := n.Storage.Link.UntilReconnect(n.life)
		wait := 200 * time.Millisecond // the leader is rebuilding it, or a server is away
		if n.scheduleFitsStream(connection) {
			n.trust.Store(&executor.Trust{Context: connection, End: cancel})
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
