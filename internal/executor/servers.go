package executor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/catalog"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

const (
	// serverKept is the longest wait through which a lease keeps its place at a server.
	serverKept = 250 * time.Millisecond
	// serverRetry is how soon a waiting lease notices a place that another worker has given back.
	serverRetry = 500 * time.Millisecond
)

// serverPlace is one of the server_concurrency places at an address, which the whole fleet shares.
type serverPlace struct {
	address netip.Addr
	lease   *scheduler.Lease
}

// admitServer gets the lease a place at the machine that a request is about to go to.
func (l *leaseRun) admitServer(ctx context.Context, c *call, address netip.Addr) error {
	address = address.Unmap()
	if l.server.address == address {
		return nil
	}
	l.releaseServer()
	settings, key := c.site.Settings, catalog.ServerKey(address)
	limit, tries := max(settings.ServerConcurrency, settings.Concurrency), 0
	err := l.queueFor(ctx, c, tokenWait{key: key, places: serverPlaces, retry: serverRetry}, func() (bool, ratelimit.Instant, error) {
		lease, err := l.x.Scheduler.Occupy(ctx, key, limit)
		tries++
		if lease != nil {
			l.server = serverPlace{address, lease}
		} else if tries == 1 {
			l.noteServerWait(address, l.x.Scheduler.Now().Add(serverRetry))
		}
		return lease != nil, 0, storageError(err)
	})
	if o, ok := errors.AsType[*obstacle](err); ok && o.Health.PauseUntil != 0 {
		l.noteServerWait(address, o.Health.PauseUntil)
	}
	if err == nil && tries > 1 {
		l.x.Scheduler.PutNote(serverWaitNote(l.token.Key), "")
	}
	// While it waited, the site may have been paused or the lease may have lapsed.
	if err == nil && (c.remaining() > 0 || !l.seat.takeSlot(ctx) || !c.siteToken.Valid()) {
		return errStopped
	}
	return err
}

func (l *leaseRun) releaseServer() {
	if lease := l.server.lease; lease != nil {
		lease.Release(0)
		l.x.queues.release(lease.Key)
		l.server = serverPlace{}
	}
}

// A note in the fleet's cache tells status which server a site waits for, and until about when.
func serverWaitNote(key string) string { return "server " + key }

func (l *leaseRun) noteServerWait(address netip.Addr, until ratelimit.Instant) {
	l.x.Scheduler.PutNote(serverWaitNote(l.token.Key), fmt.Sprint(address, " ", until.Add(queueTimeout)))
}

// AwaitedServer returns the address at which a site is waiting for a place, or "".
func (x *Executor) AwaitedServer(ctx context.Context, key string) string {
	note, _ := x.Scheduler.Note(ctx, serverWaitNote(key)) // it is only for show
	var address string
	var until ratelimit.Instant
	if _, err := fmt.Sscan(note, &address, &until); err != nil || until < x.Scheduler.Now() {
		return ""
	}
	return address
}
