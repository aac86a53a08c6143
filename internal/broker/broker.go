// Package broker keeps in NATS all that must last: tasks, results, large bodies, jobs, site
// settings, cookie jars and site pauses. docs/wire-format.md lists its streams and subjects.
//
// A Broker has a small type for each of these, in the files named after it. They share a conn,
// whose calls wait out a server that is away (retry.go).
package broker

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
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
	// Replicas is the number of copies of each stream. Zero gives a new fleet three on a cluster, and
	// leaves an existing one as it is. A higher number than the fleet has adds copies.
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
	Backlog   Backlog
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

// Forever is the retry timeout of a worker, which waits for NATS without limit but not for room; see ErrNoRoom.
const Forever = time.Duration(0)

// Connect dials NATS and makes the fleet's streams if they are not there. Later calls wait
// out a server that is away for up to retryTimeout.
func Connect(ctx context.Context, config Config, retryTimeout time.Duration) (*Broker, error) {
	c, err := dial(ctx, config, retryTimeout)
	if err != nil {
		return nil, err
	}
	b := &Broker{FleetID: c.fleetID, Namespace: c.namespace, Sites: Sites{c}, Fleet: Fleet{c}, conn: c}
	b.Queue = Queue{conn: c, unlimitedAt: new(atomic.Int64)}
	b.Backlog = Backlog{conn: c, queue: b.Queue}
	b.Frontiers = Frontiers{conn: c, queue: b.Queue, seenSets: &seenSetCache{entries: map[seenSetKey]*cachedSeenSet{}}}
	b.State = State{conn: c, jars: new(jarWatches), renewAfter: renewAfter}
	b.Bodies = Bodies{conn: c, state: b.State}
	b.Jobs = Jobs{conn: c, queue: b.Queue, forget: func(name string) { b.forget(func(job string) bool { return job == name }) }}
	b.Runs = Runs{conn: c, queue: b.Queue, jobs: b.Jobs}
	b.Results = Results{
		conn: c, queue: b.Queue, bodies: b.Bodies, jobs: b.Jobs, runs: b.Runs,
		unrecorded: new(unrecordedFailures), turns: new(storeTurns), marks: new(sync.Map),
	}
	return b, nil
}

// forget drops what is kept in memory for the jobs that match.
func (b *Broker) forget(match func(job string) bool) {
	b.State.jars.drop(match)
	b.Frontiers.seenSets.drop(func(key seenSetKey) bool { return match(key.job) })
	deleteKeys(&b.Results.unrecorded.acks, func(key resultKey) bool { return match(key.job) })
	deleteKeys(b.Results.marks, func(key streamKey) bool { return match(key.job) })
	deleteKeys(&b.Results.turns.byJob, match)
}

func deleteKeys[K comparable](from *sync.Map, match func(K) bool) {
	for key := range from.Range {
		if match(key.(K)) {
			from.Delete(key)
		}
	}
}

// Connected reports whether NATS is in reach.
func (b *Broker) Connected() bool { return b.conn.nc.IsConnected() }

// UntilReconnect returns a context that also ends when the connection has been replaced.
func (b *Broker) UntilReconnect(ctx context.Context) (context.Context, context.CancelFunc) {
	return b.conn.untilReconnect(ctx)
}

// Close drops the connection, and waits for the watches to end. Do not call it from one's report.
func (b *Broker) Close() {
	b.conn.close()
	b.forget(func(string) bool { return true })
}
