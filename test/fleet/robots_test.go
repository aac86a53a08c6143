package fleet

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/web/robots"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

const noSecrets = "User-agent: *\nDisallow: /secret\n"

func robotsOf(site int) string { return fmt.Sprintf("127.0.1.%d/robots.txt", site+1) }

func TestASlowRobotsFileIsFetchedOnceAndBeforeAnyPage(t *testing.T) {
	slow, open := gate(answer(200, "\xEF\xBB\xBF"+noSecrets+"# caf\xE9\n"))
	f := newFleet(t, 1, routes{"/robots.txt": slow})
	f.apply("defaults: {concurrency: 9}")
	f.startWorkers(3, worker.Config{Fetches: 1})
	f.add("j", append(pages(f.Origins[0]+"/secret", 20), pages(f.Origins[0]+"/p", 20)...)...)
	f.awaitStatus("several workers hold the site's tokens", func(s *client.Status) bool {
		return len(slices.DeleteFunc(s.Workers, func(w client.Worker) bool { return w.Tokens == 0 })) > 1
	})
	f.awaitVisits("/robots.txt", 1)
	equal(f, "requests so far", f.asked(0), []string{"/robots.txt"})
	open()
	outcomes := map[string]int{}
	for _, r := range f.results("j") {
		outcomes[summary(r)]++
	}
	equal(f, "outcomes", outcomes, map[string]int{"ok 200 x1": 20, "blocked/robots 0 x0": 20})
	equal(f, "requests", len(f.Visits()), 21)
}

func TestWhatEachAnswerForRobotsMeans(t *testing.T) {
	const open, closed = "ok 200 x1", "blocked/robots 0 x0"
	padding := strings.Repeat("# padding\n", robots.MaxBytes/10-10)
	cases := []struct {
		settings string
		serve    http.HandlerFunc
		want     string
	}{
		{"{}", answer(404, noSecrets), open},
		{"{}", answer(401, noSecrets), open},
		{"{}", answer(403, noSecrets), open},
		{"{}", answer(404, "cut", "Content-Length", "9"), open},
		{"{}", answer(204, ""), open},
		{"{}", answer(301, ""), open},
		{"{}", answer(302, "", "Location", "/robots.txt"), open},
		{"{}", answer(302, "", "Location", "/to?/to?/to?/to?/rules"), closed},
		{"{redirects: {follow: false}}", answer(302, "", "Location", "/rules"), closed},
		{"{}", answer(200, padding+noSecrets+padding), closed},
		{"{}", answer(200, padding+padding+noSecrets), open},
		{"{max_size: 100B}", answer(200, padding+noSecrets), closed},
		{"{robots: ignore}", answer(200, noSecrets), open},
		{"{}", answer(200, "User-agent: fetchpoint\nDisallow: /\nUser-agent: *\nAllow: /"), closed},
		{"{user_agent: Other/2}", answer(200, "User-agent: fetchpoint\nDisallow: /\nUser-agent: *\nAllow: /"), open},
		{"{}", inTurn(answer(500, ""), answer(200, noSecrets)), closed},
		{"{}", inTurn(answer(503, ""), answer(200, noSecrets)), closed},
		{"{}", inTurn(answer(429, ""), answer(200, noSecrets)), closed},
		{"{}", inTurn(answer(200, "User-agent: *\n", "Content-Length", "99"), answer(200, noSecrets)), closed},
		{"{give_up: {unreachable: 1s}}", answer(500, ""), "failed/robots_unavailable"},
		{"{give_up: {unreachable: 1s}}", hangUp, "failed/robots_unavailable"},
		{"{give_up: {throttled: 1s}}", answer(429, ""), "failed/throttled"},
	}
	handlers := routes{"/to": redirect(307), "/rules": answer(200, noSecrets)}
	for i, c := range cases {
		handlers[robotsOf(i)] = c.serve
	}
	f := newFleet(t, len(cases), handlers)
	var tasks []task.Task
	for i, c := range cases {
		f.apply("sites: {%s: %s}", f.Hosts[i], c.settings)
		tasks = append(tasks, task.Task{URL: f.Origins[i] + "/secret"})
	}
	f.startWorker(worker.Config{})
	for i, r := range f.fetch("j", tasks...) {
		f.want(cases[i].want, r)
		equal(f, r.URL+" was requested", slices.Contains(f.asked(i), "/secret"), cases[i].want == open)
	}
}

func TestRobotsFilesThatRedirectToEachOthersSite(t *testing.T) {
	var f *fleet
	crosswise := func(other int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			f.awaitVisits("/robots.txt", 2) // so that each turn holds the token that the other needs
			answer(301, "", "Location", f.Origins[other]+"/rules")(w, r)
		}
	}
	f = newFleet(t, 2, routes{
		robotsOf(0): crosswise(1), "127.0.1.2/rules": answer(200, "User-agent: *\nDisallow: /a"),
		robotsOf(1): crosswise(0), "127.0.1.1/rules": answer(200, "User-agent: *\nDisallow: /b"),
	})
	f.apply("defaults: {delay: 50ms}")
	f.startWorkers(2, worker.Config{})
	r := f.fetch("j", gets(f.Origins[0]+"/a", f.Origins[0]+"/b", f.Origins[1]+"/a", f.Origins[1]+"/b")...)
	f.want("blocked/robots", r[0], r[3])
	f.want("ok", r[1], r[2])
	f.wantPolite(50 * time.Millisecond)
}

func TestARobotsFileThatRedirectsOutOfReachIsNotAskedForByEachTask(t *testing.T) {
	var f *fleet
	f = newFleet(t, 3, routes{
		robotsOf(0): answer(301, "", "Location", "http://gone.test/robots.txt"),
		robotsOf(1): func(w http.ResponseWriter, r *http.Request) { answer(301, "", "Location", f.Origins[2])(w, r) },
	})
	f.apply("sites: {%s: &soon {give_up: {unreachable: 1s}}, %s: *soon}", f.Hosts[0], f.Hosts[1])
	f.startWorker(worker.Config{AllowNets: f.Hosts[:2]})
	results := f.fetch("j", append(pages(f.Origins[0], 50), pages(f.Origins[1], 50)...)...)
	f.want("failed/robots_unavailable", results...)
	f.wantMessage("gone.test", results[49])
	f.wantMessage("--allow-net", results[99])
	if asked := len(f.Visits()); asked > 12 || len(f.Pages()) > 0 {
		t.Errorf("%d requests, %d of them for pages", asked, len(f.Pages()))
	}
}

func TestCrawlDelayHoldsForAllTokens(t *testing.T) {
	f := newFleet(t, 6, routes{"/robots.txt": answer(200, "User-agent: *\nCrawl-delay: 0.3")})
	f.apply("defaults: {concurrency: 6}")
	f.startWorkers(3, worker.Config{Fetches: 2})
	f.want("ok 200 x1", f.fetch("j", gets(f.URLs(6)...)...)...)
	f.wantPolite(300 * time.Millisecond)
	equal(f, "requests for robots.txt", len(f.visitsTo("/robots.txt")), 6)
}

func TestALongCrawlDelayTiesUpNoWorkerAndIsCapped(t *testing.T) {
	long := answer(200, "User-agent: *\nCrawl-delay: 3000")
	f := newFleet(t, 3, routes{robotsOf(0): long, robotsOf(1): long})
	f.apply("sites: {%s: {max_pause: 1500ms}}", f.Hosts[1])
	f.startWorker(worker.Config{Fetches: 1})
	f.add("slow", pages(f.Origins[0], 20)...)
	f.awaitReason("Crawl-delay of 50m")
	f.want("ok", f.fetch("j", gets(f.Origins[1], f.Origins[2])...)...)
	equal(f, "requests to the slow site", f.asked(0), []string{"/robots.txt"})
	f.awaitStatus("the worker holds no token", func(s *client.Status) bool { return s.Workers[0].Tokens == 0 })
}
