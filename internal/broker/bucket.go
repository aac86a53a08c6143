package broker

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// bucket is a key-value bucket whose reads all go to its leader.
type bucket struct {
	conn           *conn
	stream, prefix string
	ifFull         whenFull
}

func (c *conn) bucket(name string) bucket {
	return bucket{conn: c, stream: "KV_" + c.prefix + name, prefix: "$KV." + c.prefix + name + "."}
}

// get returns a nil value for a key that is absent or deleted, and in any case the revision to swap on.
func (k bucket) get(ctx context.Context, key string) (value []byte, revision uint64, err error) {
	m, err := k.conn.get(ctx, k.stream, query{Last: k.prefix + key})
	if m == nil {
		return nil, 0, err
	}
	return m.Data, m.Seq, nil
}

// put stores a value, which expires after ttl if that is not zero.
func (k bucket) put(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	msg := &nats.Msg{Subject: k.prefix + key, Data: value, Header: nats.Header{}}
	setTTL(msg, ttl)
	_, err := k.conn.publish(ctx, "write to "+k.stream, k.ifFull, msg)
	return err
}

// setTTL rounds up to the whole seconds that NATS takes.
func setTTL(msg *nats.Msg, ttl time.Duration) {
	if ttl > 0 {
		msg.Header.Set(jetstream.MsgTTLHeader, (min(ttl, longestTTL) + time.Second).Round(time.Second).String())
	}
}

// longestTTL keeps the time of expiry from overflowing.
const longestTTL = 100 * 365 * 24 * time.Hour

// swap is put if the key is at a revision, or else returns ErrChanged.
func (k bucket) swap(ctx context.Context, key string, value []byte, ttl time.Duration, revision uint64) (uint64, error) {
	msg := expecting(k.prefix+key, value, revision)
	setTTL(msg, ttl)
	seq, err := k.conn.publish(ctx, "write to "+k.stream, k.ifFull, msg)
	return k.conn.settleSwap(ctx, k.stream, msg, seq, err)
}

func (k bucket) remove(ctx context.Context, key string) error {
	_, err := k.conn.publish(ctx, "write to "+k.stream, k.ifFull, &nats.Msg{Subject: k.prefix + key, Header: nats.Header{
		"KV-Operation": {"DEL"}, jetstream.MsgTTLHeader: {"1m"},
	}})
	return err
}

// each visits the keys that match a pattern and have a value.
func (k bucket) each(ctx context.Context, pattern string, visit func(key string, m *Message) error) error {
	return k.conn.each(ctx, k.stream, k.prefix+pattern, 1, func(m *Message) error {
		if len(m.Data) == 0 {
			return nil
		}
		return visit(strings.TrimPrefix(m.Subject, k.prefix), m)
	})
}

// Changes maps keys to their new values, which are nil for those deleted.
type Changes map[string][]byte

// watch reports all keys that match a pattern, then their changes until ctx ends. The first
// report is made before it returns. Keys lose the pattern's fixed prefix.
func (k bucket) watch(ctx context.Context, pattern string, report func(Changes)) error {
	w := &watcher{bucket: k, subject: k.prefix + pattern, report: report, known: Changes{}}
	w.trim = strings.TrimSuffix(w.subject, ">")
	if err := w.reload(ctx); err != nil {
		return err
	}
	go func() {
		for ctx.Err() == nil {
			w.follow(ctx)
			if ctx.Err() == nil && w.reload(ctx) != nil {
				time.Sleep(time.Second)
			}
		}
	}()
	return nil
}

type watcher struct {
	bucket
	subject, trim string
	report        func(Changes)
	known         Changes
	seq           uint64
}

// reload reads every key, as the marks that deleted ones leave behind expire.
func (w *watcher) reload(ctx context.Context) error {
	current, changes := Changes{}, Changes{}
	var err error
	w.seq, err = w.conn.readAll(ctx, w.stream, w.subject, 0, func(m *Message) error {
		current[strings.TrimPrefix(m.Subject, w.trim)] = m.Data
		return nil
	})
	if err != nil {
		return err
	}
	for key := range w.known {
		w.apply(changes, key, current[key])
	}
	for key, value := range current {
		w.apply(changes, key, value)
	}
	w.report(changes)
	return nil
}

func (w *watcher) apply(changes Changes, key string, value []byte) {
	switch {
	case bytes.Equal(w.known[key], value):
	case len(value) == 0:
		changes[key] = nil
		delete(w.known, key)
	default:
		changes[key], w.known[key] = value, value
	}
}

func (w *watcher) follow(ctx context.Context) {
	ctx, cancel := w.conn.untilReconnect(ctx)
	defer cancel()
	tail := w.conn.tail(ctx, w.stream, []string{w.subject}, w.seq, false)
	defer tail.Stop()
	changes := Changes{}
	for d := range tail.Messages {
		w.apply(changes, strings.TrimPrefix(d.Subject(), w.trim), d.Data())
		if len(changes) > 0 && len(tail.Messages) == 0 {
			w.report(changes)
			changes = Changes{}
		}
	}
	if len(changes) > 0 {
		w.report(changes)
	}
}
