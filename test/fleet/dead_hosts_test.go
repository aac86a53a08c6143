package fleet

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

func TestHostsThatNeverWorkedGetAFewTries(t *testing.T) {
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	f := newFleet(t, 4, routes{robotsOf(0): answer(500, ""), robotsOf(1): answer(503, ""), robotsOf(2): silent, "/down": answer(503, "")})
	f.apply("defaults: {max_slowdown: 0}\nsites: {%s: {timeouts: {header: 200ms}}}", f.Hosts[2])
	f.startWorker(worker.Config{})
	r := f.fetch("j", gets(f.Origins[0], f.Origins[1], f.Origins[2], f.Origins[3]+"/down", "http://gone.test", "http://"+closedAddress(f))...)
	f.want("failed/robots_unavailable", r[0], r[2])
	f.want("failed/throttled", r[1], r[3])
	f.want("failed/dns", r[4])
	f.want("failed/connect", r[5])
	equal(f, "requests", []int{len(f.asked(0)), len(f.asked(1)), len(f.asked(2)), len(f.visitsTo("/down"))}, []int{3, 3, 2, 3})
}

func TestAHostThatWasWorkingIsWaitedFor(t *testing.T) {
	unavailable := answer(503, "")
	f := newFleet(t, 1, routes{"/p": inTurn(unavailable, unavailable, unavailable, unavailable, testenv.ServePage)})
	f.apply("defaults: {max_slowdown: 0, max_pause: 20ms}")
	stop := f.startWorker(worker.Config{})
	f.want("ok", f.get(f.Origins[0]))
	stop()
	f.startWorker(worker.Config{})
	f.want("ok 200 x5", f.get(f.Origins[0]+"/p"))
}

func TestAProbeLeavesTheBacklogAlone(t *testing.T) {
	f := newFleet(t, 1, nil)
	f.apply("defaults: {give_up: {unreachable: 2s}}")
	f.add("j", pages("http://gone.test", 640)...)
	js, err := jetstream.New(f.connect())
	f.must(err)
	stored := func() uint64 {
		stream, err := js.Stream(f.ctx, strings.ToUpper(f.nats.Namespace)+"_TASKS")
		f.must(err)
		return stream.CachedInfo().State.LastSeq
	}
	before := stored()
	f.startWorker(worker.Config{})
	f.want("failed/dns", f.results("j")...)
	equal(f, "parcels stored anew", stored()-before, 0)
}

func TestSilentHostsHoldUpNoOtherJob(t *testing.T) {
	const silentHosts = 600
	held, _ := gate(testenv.ServePage)
	f := newFleet(t, silentHosts+1, routes{"/silent": held})
	f.apply("defaults: {robots: ignore, timeouts: {header: 1h, total: 1h}}")
	f.startWorker(worker.Config{})
	var tasks []task.Task
	for _, origin := range f.Origins[1:] {
		tasks = append(tasks, task.Task{URL: origin + "/silent"})
	}
	f.add("silent", tasks...)
	f.awaitVisits("/silent", silentHosts)
	f.want("ok 200 x1", f.fetch("healthy", pages(f.Origins[0], 50)...)...)
}

// crowd counts the requests that a server has open.
type crowd struct {
	mu         sync.Mutex
	open, most int
}

func (c *crowd) change(by int) (most int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open += by
	c.most = max(c.most, c.open)
	return c.most
}

func (c *crowd) serve(then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c.change(1)
		defer c.change(-1)
		then(w, r)
	}
}

func TestOneMachineIsNotFloodedThroughItsManyNames(t *testing.T) {
	var shared, raised crowd
	held, open := gate(answer(200, ""))
	f := newFleet(t, 3, routes{"/shared": shared.serve(held), "/raised": raised.serve(held)})
	f.apply("defaults: {robots: ignore}\nsites: {%s: {concurrency: 20}}", f.Hosts[2])
	f.startWorkers(2, worker.Config{})
	tasks := slices.Repeat(gets(f.Origins[2]+"/raised"), 20)
	for i := range 150 {
		tasks = append(tasks, task.Task{URL: f.named(0, fmt.Sprint("u", i, ".test")) + "/shared"})
	}
	f.add("j", tasks...)
	f.awaitVisits("/shared", 16)
	f.awaitVisits("/raised", 20)
	f.awaitReason("its server, " + f.Hosts[0] + ", has as many requests as server_concurrency allows")
	f.want("ok 200 x1", f.fetch("elsewhere", pages(f.Origins[1], 5)...)...)
	open()
	results := f.results("j")
	f.want("ok 200 x1", results...)
	equal(f, "results, and the most requests at once", []int{len(results), shared.change(0), raised.change(0)}, []int{170, 16, 20})
}

func TestAHardCapHoldsThroughDelays(t *testing.T) {
	var all crowd
	f := newFleet(t, 12, routes{"*": all.serve(answer(200, ""))})
	f.apply("defaults: {delay: 20ms}")
	f.startWorker(worker.Config{Fetches: 2})
	f.want("ok 200 x1", f.fetch("j", gets(f.URLs(5)...)...)...)
	if most := all.change(0); most > 2 {
		t.Errorf("%d requests were open at once", most)
	}
}

func TestParkedHostsHoldUpNoSiteThatIsListedAfterThem(t *testing.T) {
	const parked = 100
	var f *fleet
	park := func(w http.ResponseWriter, r *http.Request) {
		if host, _, _ := net.SplitHostPort(r.Host); host == f.Hosts[0] || host == f.Hosts[1] {
			testenv.ServePage(w, r)
		} else {
			answer(302, "", "Location", f.Origins[0]+"/for-sale/"+host+r.URL.Path)(w, r)
		}
	}
	f = newFleet(t, parked+2, routes{"*": park, "/robots.txt": park})
	f.apply("sites: {%s: {delay: 10ms}}", f.Hosts[0])
	f.startWorkers(2, worker.Config{Fetches: 4})
	f.add("j", append(gets(f.Origins[2:]...), task.Task{URL: f.Origins[1] + "/healthy"})...)
	results := f.results("j")
	f.want("ok 200 x1", results...)
	if at := slices.IndexFunc(results, func(r *task.FetchResult) bool { return strings.HasSuffix(r.URL, "/healthy") }); at < 0 || at > parked*3/4 {
		t.Errorf("the healthy site's result is number %d", at)
	}
	equal(f, "requests for robots.txt, and for what they lead to", []int{len(f.visitsTo("/robots.txt")), len(f.visitsTo("/for-sale"))}, []int{parked + 2, 2 * parked})
}

func TestARedirectsTargetGoesBeforeTasksThatHaveNotBegun(t *testing.T) {
	const sites = 60
	f := newFleet(t, sites+1, routes{"/to": redirect(302)})
	f.apply("defaults: {robots: ignore}")
	first := append(gets(f.Origins[0]+"/to?"+f.Origins[sites]+"/target"), pages(f.Origins[0], 1)...) // a task follows, so the target is queued
	f.add("j", append(first, gets(f.Origins[1:sites]...)...)...)
	f.startWorker(worker.Config{Fetches: 1, RequestsPerSecond: 40})
	f.want("ok", f.results("j")...)
	if at := slices.IndexFunc(f.Visits(), func(v testenv.Visit) bool { return v.Target == "/target" }); at > sites-5 {
		t.Errorf("the target was request number %d", at)
	}
}

func TestABareNameFallsBackToHTTP(t *testing.T) {
	f := newFleet(t, 2, routes{"/to": redirect(302)})
	secure := httptest.NewUnstartedServer(http.NotFoundHandler())
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	f.apply("sites: {%s: {cookies: {session: secret}}}", f.Hosts[1])
	f.startWorker(worker.Config{})
	bare := func(url string) task.Task { // these servers speak plain HTTP, so a handshake with them fails
		t := task.Task{URL: strings.Replace(url, "http:", "https:", 1)}
		t.MarkSchemeGuessed()
		return t
	}
	plain, stated := bare(f.Origins[0]+"/p"), task.Task{URL: bare(f.Origins[0]).URL}
	r := f.fetch("j", plain, bare(f.Origins[0]+"/to?/end"), stated, bare(secure.URL), bare(f.Origins[1]))
	f.want("ok 200 x1", r[0], r[1])
	equal(f, "URLs", []string{r[0].URL, r[0].FinalURL}, []string{plain.URL, f.Origins[0] + "/p"})
	equal(f, "redirects", []int{len(r[0].Redirects), len(r[1].Redirects)}, []int{0, 1})
	f.want("failed/tls", r[2:]...)
	equal(f, "requests to the site with credentials", f.asked(1), nil)
}
