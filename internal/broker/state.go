package broker

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// State holds each job's keys that change by compare-and-set: cookie jars, logins,
// send markers, uploads and validators.
type State struct{ *conn }

func (c *conn) stateSubject(job, key string) string {
	return c.subject(string(stateStream), job, key)
}

// Get returns a key's value and revision, which are nil and zero if it has none.
func (s State) Get(ctx context.Context, job, key string) ([]byte, uint64, error) {
	m, err := s.get(ctx, s.streamOf(stateStream, job), query{Last: s.stateSubject(job, key)})
	if m == nil {
		return nil, 0, err
	}
	return m.Data, m.Seq, nil
}

// Swap stores a value if the key is at a revision, or else returns ErrChanged.
// Storing the value that is already there counts as success.
func (s State) Swap(ctx context.Context, job, key string, value []byte, revision uint64) (uint64, error) {
	msg := expecting(s.stateSubject(job, key), value, revision)
	ack, err := s.publishToJob(ctx, stateStream, job, msg)
	return s.settleSwap(ctx, s.streamOf(stateStream, job), msg, sequenceOf(ack), err)
}

// Put stores a value, whatever was there.
func (s State) Put(ctx context.Context, job, key string, value []byte) error {
	_, err := s.publishToJob(ctx, stateStream, job, &nats.Msg{Subject: s.stateSubject(job, key), Data: value})
	return err
}

// SentKey is the state key that marks a request as sent.
func SentKey(name string) string { return "sent." + name }

// JarKey is the state key of a registrable domain's cookies.
func JarKey(domain string) string { return "jar." + task.EscapeSite(domain) }

// JarWatch knows, without asking, that a job has no cookies at all, which saves a read for each site.
type JarWatch struct {
	conn *conn
	job  string

	mu         sync.Mutex
	writes     *nats.Subscription
	reconnects uint64
	some       bool
}

// WatchJars starts to watch a job's jars when it is first asked.
func (s State) WatchJars(job string) *JarWatch { return &JarWatch{conn: s.conn, job: job} }

// Any reports whether the job may have cookies. A write reaches this connection before its
// writer hears that it is stored, and so before the site's token can move here.
func (w *JarWatch) Any(ctx context.Context) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	subject, reconnects := w.conn.stateSubject(w.job, "jar.>"), w.conn.nc.Stats().Reconnects
	if !w.some && (w.writes == nil || w.reconnects != reconnects) {
		w.unsubscribe()
		writes, err := w.conn.nc.SubscribeSync(subject)
		if err != nil {
			return true, nil
		}
		_ = writes.AutoUnsubscribe(1) // only saves traffic
		m, err := w.conn.get(ctx, w.conn.streamOf(stateStream, w.job), query{Last: subject})
		if w.writes, w.reconnects, w.some = writes, reconnects, m != nil; err != nil {
			w.unsubscribe()
			return false, err
		}
	}
	if !w.some {
		waiting, _, err := w.writes.Pending()
		w.some = waiting > 0 || err != nil
	}
	if w.some {
		w.unsubscribe()
	}
	return w.some, nil
}

// Stop ends the watch.
func (w *JarWatch) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unsubscribe()
}

func (w *JarWatch) unsubscribe() {
	if w.writes != nil {
		_ = w.writes.Unsubscribe() // it may have ended by itself
		w.writes = nil
	}
}
