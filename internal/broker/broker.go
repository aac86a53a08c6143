// Package broker keeps in NATS all that must last: tasks, results, large bodies, jobs, site
// settings, cookie jars and long pauses. docs/wire-format.md lists its streams and subjects.
package broker

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Config says how to reach NATS.
type Config struct {
	// URL is one server, or several with commas between. It may hold a user and password.
	URL string
	// Credentials is the path of a .creds file.
	Credentials string
	Token       string
	// CA verifies the server, and Cert and Key identify the client. All are paths of PEM files.
	CA, Cert, Key string
	// InProcess, if set, is a server in this process, used in place of URL.
	InProcess nats.InProcessConnProvider

	// Namespace keeps fleets that share servers apart. It defaults to "fetchpoint".
	Namespace string
	// Replicas is the number of copies of each stream. It counts only for whoever connects first.
	Replicas int
	// Log hears of trouble that is being waited out. It defaults to slog.Default.
	Log *slog.Logger
}

// Broker is a connection to one fleet, with a part for each kind of thing that it stores.
type Broker struct {
	// FleetID is made up when the task stream is, and so identifies its sequence numbers.
	FleetID   string
	Namespace task.Namespace

	Queue     Queue
	Frontiers Frontiers
	Results   Results
	Bodies    Bodies
	Jobs      Jobs
	Runs      Runs
	State     State
	Sites     Sites
	Fleet     Fleet

	conn *conn
}

// Forever is the retry timeout of a worker.
const Forever = time.Duration(0)

// Connect dials NATS and makes the fleet's streams if they are not there. Later calls wait
// out a server that is away for up to retryTimeout.
func Connect(ctx context.Context, config Config, retryTimeout time.Duration) (*Broker, error) {
	c, err := dial(ctx, config, retryTimeout)
	if err != nil {
		return nil, err
	}
	return &Broker{
		FleetID: c.fleetID, Namespace: c.namespace, conn: c,
		Queue: Queue{c}, Frontiers: Frontiers{c}, Results: Results{c}, Bodies: Bodies{c}, Jobs: Jobs{c},
		Runs: Runs{c}, State: State{c}, Sites: Sites{c}, Fleet: Fleet{c},
	}, nil
}

// Connected reports whether NATS is in reach.
func (b *Broker) Connected() bool { return b.conn.nc.IsConnected() }

// UntilReconnect returns a context that also ends when the connection has been replaced.
func (b *Broker) UntilReconnect(ctx context.Context) (context.Context, context.CancelFunc) {
	return b.conn.untilReconnect(ctx)
}

// Close drops the connection.
func (b *Broker) Close() {
	if b.Connected() {
		_ = b.conn.nc.FlushTimeout(time.Second) // acknowledgements and farewells; losing them is safe
	}
	b.conn.nc.Close()
	b.conn.jars.drop(func(string) bool { return true })
	b.conn.seenSets.drop(func(seenSetKey) bool { return true })
}
