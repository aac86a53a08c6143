package broker

import (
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
	_, err := k.conn.publish(ctx, "write to "+k.stream, k.stream, k.ifFull, msg)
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
	seq, err := k.conn.publish(ctx, "write to "+k.stream, k.stream, k.ifFull, msg)
	return k.conn.settleSwap(ctx, k.stream, msg, seq, err)
}

func (k bucket) remove(ctx context.Context, key string) error {
	_, err := k.conn.publish(ctx, "write to "+k.stream, k.stream, k.ifFull, &nats.Msg{Subject: k.prefix + key, Header: nats.Header{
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

// all returns the keys that match a pattern and have a value. It reads in batches, so a key that has
// just been changed can come with its earlier value too, which is then dropped.
func (k bucket) all(ctx context.Context, pattern string) (map[string]*Message, error) {
	found := map[string]*Message{}
	_, err := k.conn.readAll(ctx, k.stream, k.prefix+pattern, 0, func(m *Message) error {
		key := strings.TrimPrefix(m.Subject, k.prefix)
		if found[key] = m; len(m.Data) == 0 {
			delete(found, key)
		}
		return nil
	})
	return found, err
}
