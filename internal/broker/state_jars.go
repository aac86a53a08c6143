package broker

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// JarKey is the state key of a registrable domain's cookies.
func JarKey(domain string) string { return "jar." + task.EscapeSite(domain) }

// HasCookies reports whether a job may have cookies. After the first call it mostly knows
// without asking NATS, which saves a job that has none a read for each site.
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
		case w.err == nil && (w.reconnects >= reconnects || w.found.Load()):
			return w.mayHaveCookies(), nil
		case w.err != nil && isNew:
			s.jars.remove(job, w)
			return false, w.err
		}
		// Another caller's start has failed, or writes may have been missed while NATS was away.
		s.jars.remove(job, w)
	}
}

// jarWatch listens for the first write to a job's cookie jars. A write reaches this connection
// before its writer hears that it is stored, and so before the site's token can move here.
type jarWatch struct {
	// reconnects is the connection's count from before the watch began.
	reconnects uint64
	writes     atomic.Pointer[nats.Subscription]
	found      atomic.Bool
	stopped    atomic.Bool

	// started is closed once err is set.
	started chan struct{}
	err     error
}

func (w *jarWatch) start(ctx context.Context, c *conn, job string) {
	defer close(w.started)
	subject := c.stateSubject(job, "jar.>")
	writes, err := c.nc.SubscribeSync(subject)
	if err != nil {
		w.err = err
		return
	}
	_ = writes.AutoUnsubscribe(1) // only saves traffic
	w.writes.Store(writes)
	last, err := c.get(ctx, c.streamOf(stateStream, job), query{Last: subject})
	w.err = err
	w.found.Store(last != nil)
	if last != nil || w.stopped.Load() {
		w.stop()
	}
}

// mayHaveCookies is true of a watch that has been stopped, which can no longer tell.
func (w *jarWatch) mayHaveCookies() bool {
	if w.found.Load() {
		return true
	}
	if waiting, _, err := w.writes.Load().Pending(); waiting == 0 && err == nil {
		return false
	}
	w.found.Store(true)
	w.stop()
	return true
}

func (w *jarWatch) stop() {
	w.stopped.Store(true)
	if writes := w.writes.Load(); writes != nil {
		_ = writes.Unsubscribe() // it may have ended by itself
	}
}

// jarWatches has one watch for each job.
type jarWatches struct{ byJob sync.Map }

// get reports whether it has made the watch, which the caller must then start.
func (ws *jarWatches) get(job string, reconnects uint64) (*jarWatch, bool) {
	w, found := ws.byJob.Load(job)
	if !found {
		w, found = ws.byJob.LoadOrStore(job, &jarWatch{reconnects: reconnects, started: make(chan struct{})})
	}
	return w.(*jarWatch), !found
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
