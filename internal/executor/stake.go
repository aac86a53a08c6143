package executor

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/catalog"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// offlineHosts in a row that cannot be reached suggest that it is the worker's own network that is down.
const offlineHosts = 32

// network tells a worker's broken network or resolver from dead hosts.
type network struct {
	// connected is when a new connection last brought an answer, in nanoseconds.
	connected atomic.Int64
	// failures counts the hosts that have been tried in vain for the first time since then.
	failures atomic.Int32
}

func (n *network) worked(now time.Time) {
	n.connected.Store(now.UnixNano())
	n.failures.Store(0)
}

func (n *network) failed(began time.Time) {
	if began.UnixNano() > n.connected.Load() {
		n.failures.Add(1)
	}
}

func (n *network) seemsDown() bool { return n.failures.Load() >= offlineHosts }

// A note in the fleet's cache has the origin at which a site last served a page, and so shows that it was working.
func servedNote(key string) string { return "served " + key }

// noteAnswer remembers that this worker's network works, and that the site does.
func (t *taskRun) noteAnswer(c *call, response *task.FetchResult) {
	if response.Timing.Connect > 0 {
		t.x.network.worked(t.x.Clock.Now())
	}
	if c.purpose == forRobots || response.Status >= http.StatusInternalServerError {
		return
	}
	// Once for a site is enough, but for one in trouble, where it matters which origin works now.
	held := c.healthToken
	if !c.site.served.Swap(true) || held.Health.Troubled() && !t.lease.servedNoted {
		t.lease.servedNoted = true
		t.x.Scheduler.PutNote(servedNote(held.Key), c.URL.Origin())
	}
}

// stake finds out what hangs on a call's site. servedAt is the origin at which it last served a page, if any.
func (t *taskRun) stake(ctx context.Context, c *call) (_ lifecycle.Stake, servedAt string) {
	held := c.healthToken
	servedAt, err := t.x.Scheduler.Note(ctx, servedNote(held.Key))
	// A Redis that has lost data, or does not answer, cannot say that the site never worked.
	forgotten := err != nil || held.RecoveryEnd != 0 && t.x.Scheduler.Now().Sub(held.RecoveryEnd) < c.site.Settings.GiveUp.Unreachable
	stake := lifecycle.Stake{Served: servedAt != "" || forgotten, Backlog: held.Backlog, Offline: t.x.network.seemsDown()}
	stake.Reached = stake.Served
	if !stake.Reached {
		file, known, _ := t.x.sharedRobots(ctx, t.robotsKey(c, robotsURL(c.URL))) // an error would have shown above
		stake.Reached = known && file.movedTo == ""
	}
	return stake, servedAt
}

// holdsWholeSite reports whether an outage of a call's origin leaves the lease's site nothing to do, as far as can be seen.
func (t *taskRun) holdsWholeSite(c *call, servedAt string) bool {
	if c.healthToken != t.token || c.site != t.site || catalog.Shared(t.token.Key) || servedAt != "" && servedAt != c.URL.Origin() {
		return false
	}
	own := t.url
	if lifecycle.FallingBack(&t.Task) {
		own.Scheme = "https"
	}
	return c.URL.SameOrigin(t.url) && !slices.ContainsFunc(t.lease.following, func(encoded []byte) bool {
		_, next, _ := lifecycle.Open(encoded) // an invalid task need not wait either
		return !next.SameOrigin(own)
	})
}
