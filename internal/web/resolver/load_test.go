package resolver

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/internal/testenv/nameserver"
)

// gated answers like byPrefix, but holds the names that start with "held" until open is called.
func gated(t *testing.T) (_ *server, open func()) {
	gate := make(chan struct{})
	s := serve(t, func(q query) reply {
		if strings.HasPrefix(q.Name, "held") {
			<-gate
		}
		return byPrefix(q)
	})
	open = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(open)
	return s, open
}

// start begins look-ups that may last until the test ends.
func start(t *testing.T, r *Resolver, prefix string, count int) {
	var lookups sync.WaitGroup
	t.Cleanup(lookups.Wait)
	for i := range count {
		lookups.Go(func() { look(t, r, fmt.Sprint(prefix, i, ".test")) })
	}
	testenv.Eventually(t, "the look-ups have begun", func() bool { return r.waiters() == count })
}

func TestLookupsOfOneNameAreShared(t *testing.T) {
	s, open := gated(t)
	r := newResolver(noIPv6, s)
	ctx, giveUp := context.WithCancel(t.Context())
	var first, others sync.WaitGroup
	first.Go(func() {
		_, err := r.Lookup(ctx, Request{Host: "held.test."})
		equal(t, "the caller that gave up", err, context.Canceled)
	})
	testenv.Eventually(t, "the first waits", func() bool { return r.waiters() == 1 })
	for range 20 {
		others.Go(func() { equal(t, "addresses", look(t, r, "held.test"), "127.0.0.4") })
	}
	testenv.Eventually(t, "all wait", func() bool { return r.waiters() == 21 })
	giveUp()
	first.Wait()
	open()
	others.Wait()
	equal(t, "queries", len(s.asked("held", dnsmessage.TypeA)), 1)
	equal(t, "flights left", r.locked(func() int { return len(r.flights) }), 0)
}

func TestWaitingForASlotUsesNoPatience(t *testing.T) {
	s, open := gated(t)
	r := newResolver(noIPv6, s)
	r.slots = make(chan struct{}, 2)
	start(t, r, "held", 2)
	testenv.Eventually(t, "the slots are taken", func() bool { return len(r.slots) == 2 })
	verdict := make(chan string, 1)
	go func() { verdict <- look(t, r, "silent.test", time.Nanosecond) }()
	testenv.Eventually(t, "it waits", func() bool { return r.waiters() == 3 })
	r.serversAreWell(t.Context()) // a round trip, in which a nanosecond has surely passed
	equal(t, "callers that still wait", r.waiters(), 3)
	equal(t, "queries beyond the bound", len(s.asked("silent", dnsmessage.TypeA)), 0)
	open()
	equal(t, "verdict", <-verdict, "failed")
}

func TestSilentNamesGiveWayToOthers(t *testing.T) {
	r := newResolver(noIPv6, serve(t, byPrefix))
	r.slots, r.timing.slow = make(chan struct{}, 4), brief
	start(t, r, "silent", 40)
	equal(t, "another name", look(t, r, "fine.test"), "127.0.0.4")
	equal(t, "silent names that still wait", r.waiters(), 40)
}

func TestASilentServerIsAskedNoMoreThanTheBound(t *testing.T) {
	s := serve(t, always(nameserver.Silence))
	r := newResolver(noIPv6, s)
	r.slots, r.timing.slow, r.timing.check, r.timing.queue = make(chan struct{}, 4), time.Millisecond, brief, 10*brief
	var lookups sync.WaitGroup
	t.Cleanup(lookups.Wait)
	for i := range 4 {
		f := &flight{question: question{host: fmt.Sprint("n", i, ".test.")}, admitted: make(chan struct{}), done: make(chan struct{})}
		lookups.Go(func() { r.fly(t.Context(), f) })
		<-f.admitted
	}
	equal(t, "one more", look(t, r, "more.test"), "overloaded")
	equal(t, "queries for it", len(s.asked("more", dnsmessage.TypeA)), 0)
}

func TestServersThatFailForAllNamesAreOverloaded(t *testing.T) {
	for _, failure := range []reply{nameserver.Silence, nameserver.Failure, {Code: dnsmessage.RCodeRefused}} {
		var down atomic.Bool
		r := newResolver(noIPv6, serve(t, func(q query) reply {
			if down.Load() {
				return failure
			}
			return byPrefix(q)
		}))
		equal(t, "before", look(t, r, "before.test"), "127.0.0.4")
		down.Store(true)
		r.timing.check, r.timing.slow = brief, brief
		equal(t, "meanwhile", look(t, r, "fine.test", brief), "overloaded")
		down.Store(false)
		equal(t, "afterwards", look(t, r, "fine.test"), "127.0.0.4")
		equal(t, "a denial soon afterwards", look(t, r, "gone.test"), "denied")
		equal(t, "a failure soon afterwards", look(t, r, "broken.test"), "overloaded")
	}
}

func TestAServerThatAnswersOnlySomeIsAskedAgainMoreSlowly(t *testing.T) {
	var queries atomic.Int32
	r := newResolver(noIPv6, serve(t, func(q query) reply {
		if q.Name == "first.test" && queries.Load() == 0 || queries.Add(1) > 20 {
			return only4
		}
		return nameserver.Failure
	}))
	r.timing.lately = time.Hour
	equal(t, "the first name", look(t, r, "first.test"), "127.0.0.4")
	equal(t, "the pause at first", r.pacer.interval(), 0)
	equal(t, "a name that fails for a while", look(t, r, "second.test"), "127.0.0.4")
	if pause := r.pacer.interval(); pause < time.Second/firstPace {
		t.Errorf("look-ups are only %v apart", pause)
	}
	for range int(fastestPace / paceStep) {
		r.pacer.speedUp()
	}
	equal(t, "the pause after many answers", r.pacer.interval(), 0)
}

func TestAServerThatKnowsOnlyItsOwnZonesIsWell(t *testing.T) {
	r := newResolver(noIPv6, serve(t, func(q query) reply {
		if q.Name == "wiki.test" {
			return only4
		}
		return reply{Code: dnsmessage.RCodeRefused}
	}))
	equal(t, "its own name", look(t, r, "wiki.test"), "127.0.0.4")
	equal(t, "another", look(t, r, "other.test"), "failed")
}
