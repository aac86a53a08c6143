package broker

import (
	"math"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// ttl returns when a key of the fleet's bucket expires, as NATS was told.
func (f *fixture) ttl(key string) string {
	fleet := f.conn.bucket(fleetBucket)
	stream := must(f.conn.jet.Stream(f.ctx, fleet.stream))
	return must(stream.GetLastMsgForSubject(f.ctx, fleet.prefix+key)).Header.Get(jetstream.MsgTTLHeader)
}

func TestTheLongestOfConcurrentPausesStays(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	now := time.Now()
	throttle := func(wait time.Duration) error { return f.Sites.Throttle(f.ctx, "a.example", now.Add(wait), wait) }
	var throttling errgroup.Group
	for _, wait := range []time.Duration{time.Second, time.Minute, time.Hour, 2 * time.Second, 3 * time.Second} {
		throttling.Go(func() error { return throttle(wait) })
	}
	f.ok(throttling.Wait())
	f.ok(throttle(time.Second))
	var pauses []Pause
	f.ok(f.Sites.WatchPauses(f.ctx, func(changed []Pause) { pauses = changed }))
	equal(t, "pause", pauses[0], Pause{Key: "a.example", Paused: true, Until: time.UnixMicro(now.Add(time.Hour).UnixMicro())})
	equal(t, "expiry", f.ttl("hold.throttled.a.example"), "1h1m1s")
}

func TestACrawlDelayIsKeptForADayBeyondItself(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	equal(t, "at first", must(f.Sites.CrawlDelay(f.ctx, "::1")), 0)
	f.ok(f.Sites.SetCrawlDelay(f.ctx, "::1", time.Hour))
	equal(t, "stored", must(f.Sites.CrawlDelay(f.ctx, "::1")), time.Hour)
	equal(t, "expiry", f.ttl("crawl-delay.=3A=3A1"), "26h0m1s")
	f.ok(f.Sites.SetCrawlDelay(f.ctx, "::1", math.MaxInt64))
	equal(t, "longest", must(f.Sites.CrawlDelay(f.ctx, "::1")), math.MaxInt64)
	f.ok(f.Sites.SetCrawlDelay(f.ctx, "::1", 0))
	equal(t, "removed", must(f.Sites.CrawlDelay(f.ctx, "::1")), 0)
}
