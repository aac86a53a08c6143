package fleet

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

func TestPagesThatAreAlwaysRefusedCostNoOtherPage(t *testing.T) {
	f := newFleet(t, 2, routes{"*": func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/broken/") {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}})
	f.apply("defaults: {max_pause: 100ms, max_slowdown: 0, give_up: {throttled: 1s}}")
	f.startWorkers(2, worker.Config{})
	one := slices.Concat(pages(f.Origins[0], 9), pages(f.Origins[0]+"/broken", 1), pages(f.Origins[0]+"/rest", 190))
	section := slices.Concat(pages(f.Origins[1]+"/broken", 20), pages(f.Origins[1], 300))
	for _, r := range f.fetch("j", slices.Concat(one, section)...) {
		f.want(map[bool]string{true: "failed/throttled", false: "ok 200 x1"}[strings.Contains(r.URL, "/broken/")], r)
	}
}

func TestRetryAfterCountsOnAnyStatusButSuccess(t *testing.T) {
	waitFirst := func(status int, headers ...string) http.HandlerFunc {
		return inTurn(answer(status, "", append(headers, "Retry-After", "1")...), testenv.ServePage)
	}
	f := newFleet(t, 4, routes{
		"/quota": waitFirst(403), "/large": waitFirst(413), "/moved": waitFirst(302, "Location", "/new"), robotsOf(3): waitFirst(403),
	})
	f.apply("defaults: {robots: ignore}\nsites: {%s: {robots: obey}}", f.Hosts[3])
	f.startWorkers(2, worker.Config{})
	results := f.fetch("j", gets(f.Origins[0]+"/quota", f.Origins[1]+"/large", f.Origins[2]+"/moved", f.Origins[3])...)
	f.want("ok 200 x2", results[:2]...)
	f.want("ok 200 x1", results[2:]...)
	for _, host := range f.Hosts {
		visits := slices.DeleteFunc(f.Visits(), func(v testenv.Visit) bool { return v.Host != host })
		f.wantGap(time.Second, visits[0], visits[1])
	}
	equal(f, "requests after a quota's answer for robots.txt", f.asked(3), []string{"/robots.txt", "/robots.txt", "/"})
}

func TestWhatATasksProxyForgesHoldsUpItsOwnJobAlone(t *testing.T) {
	for name, forgery := range map[string]struct {
		robots, page http.HandlerFunc
		reason       string
	}{
		"429":         {answer(404, ""), answer(429, "", "Retry-After", "3000"), "asked for a pause"},
		"Crawl-delay": {answer(200, "User-agent: *\nCrawl-delay: 3000"), answer(200, ""), "Crawl-delay of 50m"},
		"outage":      {answer(500, ""), answer(200, ""), "unreachable"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 1, nil)
			forger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				map[bool]http.HandlerFunc{true: forgery.robots, false: forgery.page}[r.URL.Path == "/robots.txt"](w, r)
			}))
			defer forger.Close()
			f.startWorkers(2, worker.Config{})
			f.add("forged", task.Task{URL: f.Origins[0] + "/1", Proxy: forger.URL}, task.Task{URL: f.Origins[0] + "/2", Proxy: forger.URL})
			f.awaitReason(forgery.reason)
			f.want("ok 200 x1", f.fetch("direct", pages(f.Origins[0], 3)...)...)
			f.want("ok 200 x1", f.fetch("proxied", task.Task{URL: f.Origins[0], Proxy: f.startProxy("p")})...)
		})
	}
}

func TestJobsWithAndWithoutProxiesShareTheSitesDelay(t *testing.T) {
	f := newFleet(t, 1, nil)
	f.apply("defaults: {delay: 30ms}")
	f.startWorkers(2, worker.Config{})
	proxy, proxied := f.startProxy("p"), pages(f.Origins[0]+"/proxied", 20)
	for i := range proxied {
		proxied[i].Proxy = proxy
	}
	f.add("a", proxied...)
	f.add("b", append(pages(f.Origins[0], 20), proxied[:5]...)...)
	f.want("ok 200 x1", append(f.results("a"), f.results("b")...)...)
	equal(f, "requests", len(f.Pages()), 45)
	f.wantPolite(30 * time.Millisecond)
}

func TestARetryDuringRemovalDoesNotBringTheJobBack(t *testing.T) {
	failing, fail := gate(answer(500, ""))
	linking, link := gate(answer(200, "<a href=/more>", "Content-Type", "text/html", "Set-Cookie", "k=1"))
	f := newFleet(t, 3, routes{"/failing": failing, "/linking": linking})
	f.startWorker(worker.Config{})
	f.add("j", task.Task{URL: f.Origins[0] + "/failing"}, task.Task{URL: f.Origins[1] + "/linking", Crawl: &task.Crawl{Depth: 1}})
	f.awaitVisits("/failing", 1)
	f.awaitVisits("/linking", 1)
	f.must(f.client.Remove(f.ctx, "j"))
	fail()
	link()
	f.awaitStatus("the worker has let go of the tasks", func(s *client.Status) bool { return s.Workers[0].Tokens == 0 })
	f.want("ok", f.fetch("later", gets(f.Origins...)...)...) // which the leader indexes after anything of the removed job
	equal(f, "jobs", len(f.status().Jobs), 1)
	equal(f, "requests", len(f.Pages()), 5)
}

// blockStream takes the subjects of one of a job's streams, so that NATS refuses to make that, until unblock is called.
func (f *fleet) blockStream(kind, job string) (unblock func()) {
	js, err := jetstream.New(f.connect())
	f.must(err)
	name := fmt.Sprint("BLOCK_", f.nats.Namespace, "_", kind)
	_, err = js.CreateStream(f.ctx, jetstream.StreamConfig{Name: name, Subjects: []string{f.nats.Namespace + "." + kind + "." + job + ".taken"}})
	f.must(err)
	return func() { f.must(js.DeleteStream(f.ctx, name)) }
}

func (f *fleet) awaitNotice(text string) {
	f.Helper()
	f.awaitStatus("a notice says "+text, func(s *client.Status) bool { return strings.Contains(strings.Join(s.Notices, "\n"), text) })
}

func TestAJobThatCannotBeMadeHoldsUpNoOther(t *testing.T) {
	f := newFleet(t, 1, nil)
	unblock := f.blockStream("results", "broken")
	f.startWorker(worker.Config{})
	_, err := f.connect().RequestWithContext(f.ctx, f.nats.Namespace+".tasks.broken.a", fmt.Appendf(nil, `{"url": %q}`, f.Origins[0]+"/broken"))
	f.must(err)
	f.awaitNotice("job broken is held up")
	f.want("ok", f.fetch("j", pages(f.Origins[0], 3)...)...)
	equal(f, "requests for the broken job", len(f.visitsTo("/broken")), 0)
	unblock()
	f.awaitVisits("/broken", 1)
}

func TestAResultThatCannotBeStoredIsKeptInHand(t *testing.T) {
	f := newFleet(t, 1, routes{"/missing": answer(404, "")})
	unblock := f.blockStream("failed", "j")
	f.startWorker(worker.Config{Fetches: 1})
	f.add("j", append(gets(f.Origins[0]+"/missing"), pages(f.Origins[0]+"/next", 3)...)...)
	f.awaitNotice("job j is held up")
	f.want("ok", f.fetch("other", pages(f.Origins[0], 3)...)...)
	equal(f, "requests for the job's other pages", len(f.visitsTo("/next")), 0)
	unblock()
	equal(f, "results and repeats", []int{len(f.results("j")), f.Repeats()}, []int{4, 0})
}

func TestManySitesThatRedirectToOneCostItOneRobotsRequest(t *testing.T) {
	var f *fleet
	toFirst := func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Host, f.Hosts[0]+":") {
			testenv.ServePage(w, r)
		} else {
			answer(301, "", "Location", f.Origins[0]+r.URL.Path)(w, r)
		}
	}
	f = newFleet(t, 30, routes{"*": toFirst, "/robots.txt": toFirst})
	f.apply("defaults: {concurrency: 3}")
	f.startWorkers(2, worker.Config{})
	f.want("ok 200 x1", f.fetch("j", gets(f.Origins...)...)...)
	equal(f, "requests for robots.txt", len(f.visitsTo("/robots.txt")), 30)
}
