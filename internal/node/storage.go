package node

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/catalog"
	"github.com/fetchpoint/fetchpoint/internal/executor"
	"github.com/fetchpoint/fetchpoint/internal/leader"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Storage is all that a worker needs of NATS. The parts of a broker.Broker provide it.
type Storage struct {
	Namespace task.Namespace
	Link      Link
	Queue     Queue
	Backlog   leader.Backlog
	Results   Results
	Bodies    leader.Bodies
	Frontiers executor.Frontiers
	State     executor.State
	Jobs      Jobs
	Sites     Sites
	Fleet     Fleet
}

// Link is the connection.
type Link interface {
	Connected() bool
	// UntilReconnect returns a context that also ends when the connection has been replaced.
	UntilReconnect(context.Context) (context.Context, context.CancelFunc)
}

// Queue is the task stream.
type Queue interface {
	executor.Queue
	leader.Queue
	// State returns broker.ErrReplaced if the stream is not the one that the worker started with.
	State(ctx context.Context) (jetstream.StreamState, error)
}

// Results are the jobs' results.
type Results interface {
	executor.Results
	leader.Results
}

// Jobs holds the records of jobs.
type Jobs interface {
	executor.Jobs
	catalog.JobStore
	Watch(ctx context.Context, report func(map[string]*broker.Job)) error
}

// Sites holds site settings and pauses.
type Sites interface {
	executor.Sites
	Watch(ctx context.Context, report func(broker.Changes)) error
	WatchPauses(ctx context.Context, report func([]broker.Pause)) error
}

// Fleet is how workers talk to each other.
type Fleet interface {
	executor.Fleet
	Join(broker.FleetHandlers) error
	Announce(broker.WorkerInfo)
	Activities(ctx context.Context, query broker.Query, workers int) []broker.Activity
	Wake()
	Offer()
	TokenStore(ctx context.Context) (string, error)
	SetTokenStore(ctx context.Context, identity string) error
}

// StorageOf returns a broker's parts.
func StorageOf(b *broker.Broker) Storage {
	return Storage{
		Namespace: b.Namespace, Link: b, Queue: b.Queue, Backlog: b.Backlog, Results: b.Results, Bodies: b.Bodies, Frontiers: b.Frontiers,
		State: b.State, Jobs: b.Jobs, Sites: b.Sites, Fleet: b.Fleet,
	}
}

func (s *Storage) forExecutor() executor.Storage {
	return executor.Storage{
		Namespace: s.Namespace, Connected: s.Link.Connected, Queue: s.Queue, Results: s.Results, Frontiers: s.Frontiers,
		State: s.State, Jobs: s.Jobs, Sites: s.Sites, Fleet: s.Fleet,
	}
}
