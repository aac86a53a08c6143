package broker

import (
	"context"
	"strings"
	"sync"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const jarPrefix = "jar."

// JarKey is the state key of a registrable domain's cookies.
func JarKey(domain string) string { return jarPrefix + task.EscapeSite(domain) }

// HasCookies reports whether a job may have cookies. After the first call it mostly knows
// without asking NATS, and so does Get that a domain has none.
func (s State) HasCookies(ctx context.Context, job string) (bool, error) {
	for {
		reconnects := s.nc.Stats().Reconnects
		w, isNew := s.jars.get(job, reconnects)
		if isNew {
			w.start(ctx, s.conn, job)
		}
		select {
		case <-w.started:
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
		switch {
		case w.err == nil && w.reconnects >= reconnects:
			return w.mayHaveAny(), nil
		case w.err != nil && isNew:
			s.jars.remove(job, w)
			return false, w.err
		}
		// Another caller's start has failed, or writes may have been missed while NATS was away.
		s.jars.remove(job, w)
	}
}

// surelyNoJar reports whether a key is that of a jar which is known not to exist.
func (s State) surelyNoJar(job, key string) bool {
	w := s.jars.watching(job, key)
	return w != nil && s.nc.IsConnected() && w.reconnects == s.nc.Stats().Reconnects && w.lacks(s.stateSubject(job, key))
}

// noteJar comes before a write, whose echo may be late or which may show that another worker was first.
func (s State) noteJar(job, key string) {
	if w := s.jars.watching(job, key); w != nil {
		w.add(s.stateSubject(job, key), 0)
	}
}

// announceJar waits until the server has passed a new jar on to every watch. Its stream can
// acknowledge a write before that, but the answer to a ping cannot come sooner.
func (s State) announceJar(key string) {
	if strings.HasPrefix(key, jarPrefix) {
		_ = s.nc.FlushTimeout(attemptTimeout) // a server that has gone away ends every watch
	}
}

// jarWatches has one watch for each job.
type jarWatches struct{ byJob sync.Map }

// get reports whether it has made the watch, which the caller must then start.
func (ws *jarWatches) get(job string, reconnects uint64) (*jarWatch, bool) {
	w, found := ws.byJob.Load(job)
	if !found {
		w, found = ws.byJob.LoadOrStore(job, newJarWatch(reconnects))
	}
	return w.(*jarWatch), !found
}

// watching returns the job's watch, if it has one and the key is a jar's.
func (ws *jarWatches) watching(job, key string) *jarWatch {
	if w, found := ws.byJob.Load(job); found && strings.HasPrefix(key, jarPrefix) {
		return w.(*jarWatch)
	}
	return nil
}

func (ws *jarWatches) remove(job string, w *jarWatch) {
	ws.byJob.CompareAndDelete(job, w)
	w.stop()
}

func (ws *jarWatches) drop(match func(job string) bool) {
	for job, w := range ws.byJob.Range {
		if match(job.(string)) {
			ws.remove(job.(string), w.(*jarWatch))
		}
	}
}
