package broker

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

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
	k.conn.inBackground(ctx, func(ctx context.Context) {
		for ctx.Err() == nil {
			w.follow(ctx)
			if ctx.Err() == nil && w.reload(ctx) != nil {
				_ = clock.Sleep(ctx, clock.System, time.Second) // the loop looks at ctx
			}
		}
	})
	return nil
}

// watcher follows some keys of a bucket. It reloads them whenever NATS has been away.
type watcher struct {
	bucket
	subject, trim string
	report        func(Changes)
	known         Changes
	seq           uint64
}

// reload reads every key. Reading on from w.seq could miss a deletion, whose tombstone expires.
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
		w.apply(changes, strings.TrimPrefix(d.Subject, w.trim), d.Data)
		if len(changes) > 0 && len(tail.Messages) == 0 {
			w.report(changes)
			changes = Changes{}
		}
	}
	if len(changes) > 0 {
		w.report(changes)
	}
	if ctx.Err() == nil {
		w.conn.warn("cannot follow changes; will try again", "read "+w.stream, tail.Err())
		_ = clock.Sleep(ctx, clock.System, time.Second) // the caller looks at ctx
	}
}
