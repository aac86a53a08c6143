package fleet

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// closedAddress returns an address at which the test has just stopped listening.
func closedAddress(f *fleet) string {
	listener, err := net.Listen("tcp", "127.0.99.1:0")
	f.must(err)
	defer listener.Close()
	return listener.Addr().String()
}

func TestAShortOutageFailsNothing(t *testing.T) {
	f := newFleet(t, 1, nil)
	var up atomic.Bool
	f.apply("defaults: {retry: {attempts: 1}}")
	f.startWorkers(2, worker.Config{Resolver: resolver(func(host string) (netip.Addr, bool) {
		addr, _ := bySiteNumber(host)
		return addr, up.Load()
	})})
	f.add("j", append(pages(f.named(0, "test"), 100), post(f.named(0, "test")+"/order"))...)
	f.awaitReason("no such host")
	up.Store(true)
	results := f.results("j")
	f.want("ok 200 x1", results...)
	equal(f, "results and requests", []int{len(results), len(f.Pages())}, []int{101, 101})
}

func TestALongOutageEndsAllTasksWithItsCause(t *testing.T) {
	f := newFleet(t, 1, nil)
	var lookups atomic.Int32
	f.apply("defaults: {give_up: {unreachable: 2s}}")
	f.startWorker(worker.Config{Resolver: resolver(func(string) (netip.Addr, bool) {
		lookups.Add(1)
		return netip.Addr{}, false
	})})
	results := f.fetch("j", slices.Concat(pages("http://gone.test", 2000), pages("http://"+closedAddress(f), 10), pages(f.Origins[0], 10))...)
	f.want("failed/dns 0", results[:2000]...)
	f.wantMessage("no such host", results[1999])
	f.want("failed/connect 0", results[2000:2010]...)
	f.want("ok", results[2010:]...)
	if probes := lookups.Load(); probes < 2 || probes > 20 {
		t.Errorf("the host was probed %d times", probes)
	}
}

func TestTwoWorkersAgreeOnAnOutageAndAnotherPortGoesOn(t *testing.T) {
	f := newFleet(t, 1, nil)
	f.apply("defaults: {give_up: {unreachable: 1s}}")
	f.startWorkers(2, worker.Config{})
	listener, err := net.Listen("tcp", f.Hosts[0]+":0")
	f.must(err)
	f.must(listener.Close())
	results := f.fetch("j", append(pages("http://"+listener.Addr().String(), 10), pages(f.Origins[0], 10)...)...)
	f.want("failed/connect", results[:10]...)
	f.want("ok", results[10:]...)
}

func TestOneWorkersBrokenResolverFailsNoTask(t *testing.T) {
	f := newFleet(t, 20, nil)
	var failures atomic.Int32
	f.apply("defaults: {give_up: {unreachable: 1s}, retry: {attempts: 1}}")
	f.startWorker(worker.Config{Resolver: resolver(func(string) (netip.Addr, bool) {
		failures.Add(1)
		return netip.Addr{}, false
	})})
	f.startWorker(worker.Config{Fetches: 2})
	f.awaitStatus("the workers have met", func(s *client.Status) bool { return len(s.Workers) == 2 })
	for round := 0; round == 0 || failures.Load() == 0; round++ {
		var tasks []task.Task
		for site := range f.Origins {
			tasks = append(tasks, pages(f.named(site, "test"), 3)...)
		}
		f.want("ok 200 x1", f.fetch("j", tasks...)...)
	}
}

func TestARefusalPausesTheSiteForTheWholeFleet(t *testing.T) {
	now := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	cases := []struct {
		refusal http.HandlerFunc
		pause   time.Duration
	}{
		{answer(429, "", "Retry-After", "2"), 2 * time.Second},
		{answer(503, "", "Retry-After", "2"), 2 * time.Second},
		{answer(429, "", "Date", now.Format(http.TimeFormat), "Retry-After", now.Add(2*time.Second).Format(http.TimeFormat)), 2 * time.Second},
		{answer(429, "", "Retry-After", "99999999999999999999"), 3 * time.Second},
		{answer(429, "cut", "Retry-After", "2", "Content-Length", "9"), 2 * time.Second},
		{answer(429, ""), time.Second},
		{answer(503, "", "Retry-After", "soon"), time.Second},
	}
	handlers := routes{}
	for i, c := range cases {
		handlers[netip.AddrFrom4([4]byte{127, 0, 1, byte(i + 1)}).String()+"/p/0"] = inTurn(c.refusal, testenv.ServePage)
	}
	f := newFleet(t, len(cases), handlers)
	f.apply("defaults: {max_pause: 3s, robots: ignore, retry: {attempts: 1}}")
	f.startWorkers(3, worker.Config{})
	for i, r := range f.fetch("j", gets(f.URLs(3)...)...) {
		f.want(map[bool]string{true: "ok 200 x2", false: "ok 200 x1"}[i%3 == 0], r)
	}
	for i, c := range cases {
		visits := slices.DeleteFunc(f.Visits(), func(v testenv.Visit) bool { return v.Host != f.Hosts[i] })
		f.wantGap(c.pause, visits[0], visits[1])
	}
}

func TestALongPauseStopsEveryTokenAndNoOtherSite(t *testing.T) {
	f := newFleet(t, 2, routes{"/busy": answer(429, "", "Retry-After", "3000")})
	f.apply("defaults: {concurrency: 4, robots: ignore}")
	f.startWorkers(2, worker.Config{Fetches: 1})
	f.add("first", gets(f.Origins[0]+"/busy")...)
	f.awaitReason("asked for a pause")
	f.add("second", pages(f.Origins[0], 20)...)
	f.want("ok", f.fetch("j", pages(f.Origins[1], 20)...)...)
	equal(f, "requests", f.asked(0), []string{"/busy"})
}

func TestASiteThatThrottlesForAWhileLosesNoTask(t *testing.T) {
	refuse := answer(429, "")
	f := newFleet(t, 1, routes{"*": inTurn(append(slices.Repeat([]http.HandlerFunc{refuse}, 12), testenv.ServePage)...)})
	f.apply("defaults: {max_pause: 50ms, max_slowdown: 20ms, concurrency: 2, retry: {attempts: 1}}")
	f.startWorkers(2, worker.Config{})
	f.want("ok", f.fetch("j", pages(f.Origins[0], 4)...)...)
	equal(f, "requests", len(f.Pages()), 16)
}

func TestEndlessRefusalsEndAsThrottled(t *testing.T) {
	f := newFleet(t, 2, routes{"/busy": answer(503, "later")})
	f.apply("defaults: {max_pause: 100ms, max_slowdown: 0, give_up: {throttled: 1s}}")
	f.startWorker(worker.Config{})
	everyPage := slices.Repeat(gets(f.Origins[0]+"/busy"), 200)
	results := f.fetch("j", slices.Concat(everyPage, gets(f.Origins[1]+"/busy"), pages(f.Origins[1], 10))...)
	f.want("failed/throttled", results[:201]...)
	f.want("ok 200 x1", results[201:]...)
	if asked := len(f.asked(0)); asked > 100 {
		t.Errorf("a site that refuses everything got %d requests", asked)
	}
}

func TestErrorsWidenTheDelayAndSuccessesNarrowIt(t *testing.T) {
	held, open := gate(testenv.ServePage)
	f := newFleet(t, 1, routes{"/bad": answer(501, ""), "/held": held})
	f.apply("defaults: {robots: ignore}")
	f.startWorkers(2, worker.Config{})
	f.want("http_error", f.fetch("j", slices.Repeat(gets(f.Origins[0]+"/bad"), 4)...)...)
	f.add("j2", slices.Concat(gets(f.Origins[0]+"/held"), pages(f.Origins[0], 20))...)
	f.awaitReason("slowed by errors to a delay of 400ms")
	open()
	f.want("ok", f.results("j2")...)
	visits := f.Visits()
	for i, least := range []time.Duration{0, 100, 200, 400, 300, 225} {
		f.wantGap(least*time.Millisecond, visits[i], visits[i+1])
	}
	f.apply("defaults: {robots: ignore, delay: 1h}")
	f.add("j3", pages(f.Origins[0], 200)...)
	f.awaitReason("delay 1h0m0s, concurrency 1")
}
