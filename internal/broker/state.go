package broker

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// A job's state is a set of keys that are changed by compare-and-set: cookie jars, logins,
// marks of requests that must not be repeated, uploads and validators.

func (b *Broker) stateSubject(job, key string) string {
	return b.subject(string(stateStream), job, key)
}

// State returns a key's value and revision, which are nil and zero if it has none.
func (b *Broker) State(ctx context.Context, job, key string) ([]byte, uint64, error) {
	m, err := b.get(ctx, b.streamOf(stateStream, job), query{Last: b.stateSubject(job, key)})
	if m == nil {
		return nil, 0, err
	}
	return m.Data, m.Seq, nil
}

// SwapState stores a value if the key is at a revision, or else returns ErrChanged.
// Storing the value that is already there counts as success.
func (b *Broker) SwapState(ctx context.Context, job, key string, value []byte, revision uint64) (uint64, error) {
	msg := expecting(b.stateSubject(job, key), value, revision)
	ack, err := b.publishToJob(ctx, stateStream, job, msg)
	return b.settleSwap(ctx, b.streamOf(stateStream, job), msg, sequenceOf(ack), err)
}

// PutState stores a value, whatever was there.
func (b *Broker) PutState(ctx context.Context, job, key string, value []byte) error {
	_, err := b.publishToJob(ctx, stateStream, job, &nats.Msg{Subject: b.stateSubject(job, key), Data: value})
	return err
}

// SentKey is the state key that marks a request as sent.
func SentKey(name string) string { return "sent." + name }

// JarKey is the state key of a registrable domain's cookies.
func JarKey(domain string) string { return "jar." + task.EscapeSite(domain) }

// JarWatch knows, without asking, that a job has no cookies at all, which saves a read for each site.
type JarWatch struct {
	b   *Broker
	job string

	mu         sync.Mutex
	writes     *nats.Subscription
	reconnects uint64
	some       bool
}

// WatchJars starts to watch a job's jars when it is first asked.
func (b *Broker) WatchJars(job string) *JarWatch { return &JarWatch{b: b, job: job} }

// Any reports whether the job may have cookies. A write reaches this connection before its
// writer hears that it is stored, and so before the site's token can move here.
func (w *JarWatch) Any(ctx context.Context) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	subject, reconnects := w.b.stateSubject(w.job, "jar.>"), w.b.conn.Stats().Reconnects
	if !w.some && (w.writes == nil || w.reconnects != reconnects) {
		w.unsubscribe()
		writes, err := w.b.conn.SubscribeSync(subject)
		if err != nil {
			return true, nil
		}
		_ = writes.AutoUnsubscribe(1) // only saves traffic
		m, err := w.b.get(ctx, w.b.streamOf(stateStream, w.job), query{Last: subject})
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
