package broker

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/zeebo/xxh3"
)

const (
	// maxListedJars bounds the keys that a watch lists at its start, which holds up the stream's writers.
	maxListedJars = 50_000
	// maxWatchedJars bounds a watch's memory, at about 10 MB.
	maxWatchedJars = 1 << 20
	// Every worker hears every write, so a watch must pay its way. Hearing a write costs one
	// credit and one more a kilobyte, and a read that is saved earns readCredit.
	firstCredit, readCredit = 10_000, 20
)

// jarWatch knows which of a job's cookie jars exist, by listening to the writes. A new jar is on its
// way to this connection before its writer gives up the site's token (see announceJar), and so arrives
// before the answer to any call made with that token, such as the read of a parcel.
type jarWatch struct {
	// reconnects is the connection's count from before the watch began.
	reconnects uint64
	// started is closed once err is set.
	started chan struct{}
	err     error

	mu sync.Mutex
	// writes is nil until jars is complete.
	writes *nats.Subscription
	// jars has hashes of subjects. It is nil once the watch has stopped, when any jar may exist.
	jars   map[uint32]struct{}
	credit int
}

func newJarWatch(reconnects uint64) *jarWatch {
	return &jarWatch{reconnects: reconnects, started: make(chan struct{}), jars: map[uint32]struct{}{}, credit: firstCredit}
}

func (w *jarWatch) start(ctx context.Context, c *conn, job string) {
	defer close(w.started)
	pattern := c.stateSubject(job, jarPrefix+">")
	// Between the servers of a cluster a write can be late or lost, so there the first one ends the watch.
	clustered := c.nc.ConnectedClusterName() != ""
	hear := func(m *nats.Msg) { w.add(m.Subject, 1+len(m.Data)>>10) }
	if clustered {
		hear = func(*nats.Msg) { w.stop() }
	}
	writes, err := c.nc.Subscribe(pattern, hear)
	if w.err = err; err != nil {
		return
	}
	complete, err := w.list(ctx, c, c.streamOf(stateStream, job), pattern, clustered)
	w.err = err

	w.mu.Lock()
	w.writes = writes
	stopped := w.jars == nil
	w.mu.Unlock()
	if stopped || !complete {
		w.stop()
	}
}

// list adds the jars that were stored before the watch began, and reports whether it could.
func (w *jarWatch) list(ctx context.Context, c *conn, stream, pattern string, clustered bool) (complete bool, err error) {
	if last, err := c.get(ctx, stream, query{Last: pattern}); last == nil || clustered {
		return last == nil && err == nil, err
	}
	if info, err := c.info(ctx, stream); info == nil || err != nil || info.State.NumSubjects > maxListedJars {
		return false, err
	}
	var answer struct {
		apiAnswer
		Total int                   `json:"total"`
		State jetstream.StreamState `json:"state"`
	}
	err = c.api(ctx, "list cookie jars", "STREAM.INFO."+stream, asJSON(map[string]string{"subjects_filter": pattern}), &answer)
	for subject := range answer.State.Subjects {
		w.add(subject, 0)
	}
	if hasCode(err, jetstream.JSErrCodeStreamNotFound) {
		return false, nil
	}
	return err == nil && len(answer.State.Subjects) >= answer.Total, err
}

func jarHash(subject string) uint32 { return uint32(xxh3.HashString(subject)) }

func (w *jarWatch) add(subject string, cost int) {
	w.mu.Lock()
	if w.jars != nil {
		w.jars[jarHash(subject)] = struct{}{}
	}
	w.credit -= cost
	spent := w.credit < 0 || len(w.jars) > maxWatchedJars
	w.mu.Unlock()
	if spent {
		w.stop()
	}
}

// current reports whether jars has every write that has reached the connection. It needs w.mu.
func (w *jarWatch) current() bool {
	if w.writes == nil || w.jars == nil {
		return false
	}
	waiting, _, err := w.writes.Pending() // a write counts until its handler has returned
	dropped, _ := w.writes.Dropped()
	return err == nil && waiting == 0 && dropped == 0
}

func (w *jarWatch) mayHaveAny() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.jars) > 0 || !w.current()
}

func (w *jarWatch) lacks(subject string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, exists := w.jars[jarHash(subject)]; exists || !w.current() {
		return false
	}
	w.credit = min(w.credit+readCredit, firstCredit)
	return true
}

func (w *jarWatch) stop() {
	w.mu.Lock()
	writes := w.writes
	w.jars = nil
	w.mu.Unlock()
	if writes != nil {
		_ = writes.Unsubscribe() // it may have been stopped before
	}
}
