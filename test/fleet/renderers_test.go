package fleet

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/webdriver"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

var scripted = routes{
	"/app":  answer(200, `<body><script>fetch("/data").then(r => r.text()).then(t => document.body.append(t))</script>`, "Content-Type", "text/html"),
	"/data": func(w http.ResponseWriter, r *http.Request) { answer(200, "made with "+r.Header.Get("Cookie"))(w, r) },
	"/set":  answer(200, "", "Set-Cookie", "jar=1"),
	"/to":   redirect(302),
}

func (f *fleet) wantRendered(downloader string, r *task.FetchResult) {
	f.Helper()
	if f.want("ok 200 x1", r); r.Downloader != downloader || !strings.Contains(textOf(r), "made with") {
		f.Errorf("%s: the %s downloader gave %q", downloader, r.Downloader, textOf(r))
	}
}

func TestEachRendererThroughAWorker(t *testing.T) {
	f := newFleet(t, 2, scripted)
	scratch, err := os.MkdirTemp("", "driver") // a test's own folder has too long a path for the browser's socket
	f.must(err)
	t.Cleanup(func() { os.RemoveAll(scratch) })
	port := testenv.FreePort(t)
	driver := &testenv.Process{Path: "chromedriver", Args: []string{"--port=" + strconv.Itoa(port)}, Env: []string{"TMPDIR=" + scratch}}
	driver.Start(t).AwaitPort(port)
	f.apply("defaults: {render: {timeout: 80s}}\nsites: {%s: {downloader: script}}", f.Hosts[1])
	f.startWorker(worker.Config{WebDriver: webdriver.Config{Endpoint: "http://" + testenv.Address(port)}})
	f.want("ok", f.get(f.Origins[0]+"/set"))
	for _, downloader := range []string{fetcher.Script, fetcher.WebDriver} { // the next test has the browser
		r := f.fetch("j", task.Task{URL: f.Origins[0] + "/to?/app", Downloader: downloader})[0]
		f.wantRendered(downloader, r)
		equal(f, "the jar's cookie was sent", strings.Contains(textOf(r), "jar=1"), true)
	}
	f.wantRendered(fetcher.Script, f.get(f.Origins[1]+"/app"))
	equal(f, "loads of the page", len(f.visitsTo("/app")), 3)
}

func TestBrowserTasksWaitForAWorkerWithChromium(t *testing.T) {
	f := newFleet(t, 2, scripted)
	f.apply("defaults: {render: {timeout: 80s}}\nsites: {%s: {downloader: browser}}", f.Hosts[1])
	f.programs.Env = append(f.programs.Env, "PATH=")
	f.programs.StartWorker()
	f.add("render", task.Task{URL: f.Origins[0] + "/app", Downloader: fetcher.Browser}, task.Task{URL: f.Origins[1] + "/app"})
	f.want("ok", f.get(f.Origins[0]+"/plain"))
	f.awaitStatus("the status names the missing downloader", func(s *client.Status) bool {
		return slices.Contains(s.Notices, "2 tasks of job render need the browser downloader, which no worker has")
	})
	equal(f, "loads so far", len(f.visitsTo("/app")), 0)

	config := worker.Config{}
	config.Browser.Tabs = 1
	f.startWorker(config)
	results := f.results("render")
	equal(f, "results", len(results), 2)
	for _, r := range results {
		f.wantRendered(fetcher.Browser, r)
	}
}

func TestAnEmbeddedFetchWithoutChromiumFailsBrowserTasksAtOnce(t *testing.T) {
	f := newFleet(t, 1, scripted)
	input := testenv.WriteFile(t, "tasks.jsonl", `{"url": "`+f.Origins[0]+`/app", "downloader": "browser"}`)
	seeder := testenv.Seeder(t, t.TempDir(), "fetch", "--allow-net", "loopback", input)
	seeder.Env = append(seeder.Env, "PATH=")
	results := testenv.Results(t, seeder.Run(t, 3))
	f.want("failed/settings 0 x0", results...)
	f.wantMessage("Chromium", results[0])
}

// asksFor is a page that shows what the URL in its query answers.
var asksFor = answer(200, `<p id="out"></p><script>
	fetch(location.search.slice(1)).then(r => r.text(), () => 'refused').then(text => { out.textContent = '[' + text + ']' })</script>`, "Content-Type", "text/html")

func TestA429ToASubRequestPausesItsSite(t *testing.T) {
	var refused atomic.Bool
	f := newFleet(t, 3, routes{
		"/app":  asksFor,
		"/busy": answer(429, "", "Retry-After", "5", "Access-Control-Allow-Origin", "*"),
		"/once": func(w http.ResponseWriter, r *http.Request) {
			if refused.Swap(true) {
				answer(200, "price")(w, r)
			} else {
				answer(429, "", "Retry-After", "2")(w, r)
			}
		},
	})
	f.startWorker(worker.Config{})
	render := func(url string) *task.FetchResult {
		return f.fetch("j", task.Task{URL: url, Downloader: fetcher.Auto})[0]
	}

	own := render(f.Origins[0] + "/app?/once")
	f.want("ok 200 x2", own)
	equal(f, "the page is whole", strings.Contains(textOf(own), "[price]"), true)
	f.wantGap(2*time.Second, f.visitsTo("/once")[0], f.visitsTo("/app")[1])

	other := render(f.Origins[0] + "/app?" + f.Origins[1] + "/busy")
	f.want("ok 200 x1", other)
	equal(f, "the errors name the status", strings.Contains(fmt.Sprint(other.ScriptErrors), "answered 429"), true)
	f.want("ok", f.get(f.Origins[1]+"/after"))
	f.wantGap(5*time.Second, f.visitsTo("/busy")[0], f.visitsTo("/after")[0])

	f.must(f.client.PauseSite(f.ctx, f.Hosts[2]))
	f.add("held", task.Task{URL: f.Origins[2] + "/held"})
	f.awaitReason("paused")
	equal(f, "a paused site's answer", strings.Contains(textOf(render(f.Origins[0]+"/app?"+f.Origins[2]+"/data")), "[refused]"), true)
	equal(f, "requests to a paused site", len(f.asked(2)), 0)
}

func TestARenderedCrawlFollowsRoutesAndKeepsWhatWasLoaded(t *testing.T) {
	f := newFleet(t, 1, routes{
		"/old": answer(301, "", "Location", "/app"),
		"/app": answer(200, `<div id="app"></div><script>fetch('/data' + location.hash.slice(1)).then(() => {
			app.attachShadow({mode: 'open'}).innerHTML = '<a href="#/a">a</a><a href="#/b">b</a><a href="#top">top</a><a href="/static#part">c</a>' })</script>`,
			"Content-Type", "text/html"),
	})
	f.startWorker(worker.Config{})
	var got []string
	f.add("j", task.Task{URL: f.Origins[0] + "/old#/a", Downloader: fetcher.Auto, Crawl: &task.Crawl{Depth: 2, Assets: true}})
	for _, r := range f.results("j") {
		f.want("ok", r)
		how := r.Downloader
		if fetcher.Renders(how) { // under the race detector any page is too heavy for script
			how = "rendered"
		}
		got = append(got, strings.TrimPrefix(r.URL, f.Origins[0])+" "+how)
	}
	slices.Sort(got)
	equal(f, "results", got, []string{"/app#/a rendered", "/app#/b rendered", "/data/a http", "/data/b http", "/old#/a http", "/static http"})
}
