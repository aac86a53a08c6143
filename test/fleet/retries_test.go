package fleet

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

func TestRetriesAreCountedExactlyAndKeepTheLastCause(t *testing.T) {
	cut, stalled := answer(200, "half", "Content-Length", "8"), func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	cases := []struct {
		path, settings string
		serve          http.HandlerFunc
		want           string
		requests       int
	}{
		{"/always", "{retry: {attempts: 4, wait: 200ms}}", answer(500, "oops"), "http_error/status 500 x4", 4},
		{"/mends", "{}", inTurn(answer(502, ""), cut, testenv.ServePage), "ok 200 x3", 3},
		{"/changes", "{}", inTurn(answer(500, ""), answer(504, ""), cut), "failed/truncated 200 x3", 3},
		{"/reset", "{}", hangUp, "failed/reset 0 x3", 3},
		{"/silent", "{timeouts: {header: 1s}, retry: {attempts: 2}}", stalled, "failed/timeout 0 x2", 2},
		{"/missing", "{}", answer(404, ""), "http_error/status 404 x1", 1},
		{"/listed", "{retry: {statuses: [404]}}", answer(404, ""), "http_error/status 404 x3", 3},
		{"/unlisted", "{retry: {kinds: []}}", cut, "failed/truncated 200 x1", 1},
		{"/single", "{retry: {attempts: 1}}", answer(500, ""), "http_error/status 500 x1", 1},
		{"/accepted", "{accept_status: [500]}", answer(500, ""), "ok 500 x1", 1},
		{"/large", "{max_size: 2B}", answer(200, "abc"), "failed/too_large 200 x1", 1},
		{"/unasked", "{}", answer(304, ""), "http_error/status 304 x1", 1},
	}
	handlers := routes{}
	for _, c := range cases {
		handlers[c.path] = c.serve
	}
	f := newFleet(t, len(cases), handlers)
	f.apply("defaults: {robots: ignore, max_slowdown: 0}")
	var tasks []task.Task
	for i, c := range cases {
		f.apply("sites: {%s: %s}", f.Hosts[i], c.settings)
		tasks = append(tasks, task.Task{URL: f.Origins[i] + c.path})
	}
	f.startWorkers(2, worker.Config{})
	results := f.fetch("j", tasks...)
	for i, c := range cases {
		f.want(c.want, results[i])
		equal(f, "requests for "+c.path, len(f.asked(i)), c.requests)
	}
	equal(f, "the last body", textOf(results[0]), "oops")
	for i, tries := 1, f.visitsTo("/always"); i < len(tries); i++ {
		f.wantGap(50*time.Millisecond<<i, tries[i-1], tries[i])
	}
}

func post(url string) task.Task { return task.Task{URL: url, Payload: task.Payload{Body: "order"}} }

func TestAPOSTIsSentOnceUnlessItIsIdempotent(t *testing.T) {
	f := newFleet(t, 12, routes{
		"/reset": hangUp, "/500": answer(500, ""), "/307": redirect(307), "/303": redirect(303),
		"/429": inTurn(answer(429, ""), answer(429, ""), testenv.ServePage), "/banned": answer(403, ""),
	})
	f.apply("defaults: {robots: ignore, max_slowdown: 0, max_pause: 50ms, plugins: [download, {ban: {status: 403}}]}")
	f.startWorkers(2, worker.Config{})
	for i, c := range []struct {
		path       string
		idempotent bool
		want       string
		methods    string
	}{
		{"/reset", false, "failed/reset 0 x1", "P"},
		{"/reset", true, "failed/reset 0 x3", "PPP"},
		{"/500", false, "http_error/status 500 x1", "P"},
		{"/500", true, "http_error/status 500 x3", "PPP"},
		{"/429", false, "http_error/status 429 x1", "P"},
		{"/429", true, "ok 200 x2", "PP"},
		{"/307?/500", false, "http_error/status 500 x1", "PP"},
		{"/307?" + f.Origins[11] + "/reset", false, "failed/reset 0 x1", "PP"},
		{"/303?/500", false, "http_error/status 500 x3", "PGGG"},
		{"/banned", false, "failed/banned 403 x1", "P"},
	} {
		order, before := post(f.Origins[i]+c.path), len(f.Visits())
		order.Idempotent = c.idempotent
		f.want(c.want, f.fetch("j", order)...)
		methods := ""
		for _, v := range f.Visits()[before:] {
			methods += v.Method[:1]
		}
		equal(f, "the requests of "+c.path, methods, c.methods)
	}
}

// Only the first worker logs in, so the POST is its second request and the next worker's first.
func TestAPOSTWhoseWorkerStoppedIsInterrupted(t *testing.T) {
	held, _ := gate(testenv.ServePage)
	f := newFleet(t, 1, routes{"/order": inTurn(held, testenv.ServePage)})
	f.apply("sites: {%s: {plugins: [{login: {url: '%s/session', logged_out: {status: 401}}}, download]}}", f.Hosts[0], f.Origins[0])
	stop := f.startWorker(worker.Config{Grace: time.Nanosecond})
	f.add("j", post(f.Origins[0]+"/order"))
	f.awaitVisits("/order", 1)
	stop()
	f.startWorker(worker.Config{})
	f.want("failed/interrupted 0 x1", f.results("j")...)
	equal(f, "requests", f.asked(0), []string{"/session", "/robots.txt", "/order"})
}

// overloaded is a downloader that runs out of descriptors a few times.
type overloaded struct{ left int }

func (o *overloaded) Open(fetcher.Site) (fetcher.PageFetcher, error) { return o, nil }
func (o *overloaded) Close() error                                   { return nil }

func (o *overloaded) Fetch(context.Context, *fetcher.Request) (*task.FetchResult, error) {
	if o.left--; o.left >= 0 {
		return nil, fetcher.ErrOverloaded
	}
	return &task.FetchResult{Status: 200}, nil
}

func TestAWorkersOwnShortageUsesNoAttempt(t *testing.T) {
	f := newFleet(t, 1, nil)
	f.apply("defaults: {downloader: short, retry: {attempts: 1}}")
	f.startWorker(worker.Config{Downloaders: map[string]fetcher.Downloader{"short": &overloaded{left: 2}}})
	f.want("ok 200 x1", f.get(f.Origins[0]))
}
