package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// point is a FetchPoint made of functions, each of which may be nil.
type point struct {
	fetch func(context.Context, *task.Task, *task.FetchResult) (*task.FetchResult, error)
	heard func(string)
}

func (p *point) Fetch(ctx context.Context, t *task.Task, prev *task.FetchResult) (*task.FetchResult, error) {
	if p.fetch == nil {
		return prev, nil
	}
	return p.fetch(ctx, t, prev)
}

func (p *point) OnSuccess(_ context.Context, t *task.Task, r *task.FetchResult) {
	p.tell("success", t, r)
}
func (p *point) OnFailure(_ context.Context, t *task.Task, r *task.FetchResult) {
	p.tell("failure", t, r)
}

func (p *point) tell(hook string, t *task.Task, r *task.FetchResult) {
	if p.heard != nil {
		p.heard(fmt.Sprint(t.ID, " ", hook, " ", r.Outcome))
	}
}

func withPoint(p *point) worker.Config {
	return worker.Config{Points: map[string]plugins.Factory{
		"mine": func(fetcher.Site, fetcher.Options) (plugins.FetchPoint, error) { return p, nil },
	}}
}

type unreadable struct{}

func (unreadable) Open() (io.ReadCloser, error) { return nil, errors.New("the file is gone") }
func (unreadable) Close() error                 { return nil }

func TestAPointsMistakeFailsThatTaskAlone(t *testing.T) {
	cases := []struct {
		result *task.FetchResult
		err    error
		want   string
	}{
		{nil, nil, "ok 200 x1"},
		{&task.FetchResult{Status: 200, Page: task.TextPage("text/plain", "mine")}, nil, "ok 200 x1"},
		{nil, errors.New("no"), "failed/plugin"},
		{nil, context.DeadlineExceeded, "failed/plugin"},
		{nil, task.Errorf("quota", "no"), "failed/quota"},
		{nil, task.Errorf("", "no"), "failed/plugin"},
		{nil, task.Errorf("a b.>", "no"), "failed/plugin"},
		{nil, (*task.Error)(nil), "failed/plugin"},
		{nil, (*plugins.Retry)(nil), "failed/plugin"},
		{nil, &plugins.Retry{}, "failed/plugin 0 x3"},
		{nil, &plugins.Retry{Cause: task.Errorf("stale", "no")}, "failed/stale 0 x3"},
		{&task.FetchResult{Outcome: "fine"}, nil, "failed/plugin"},
		{&task.FetchResult{Outcome: task.Failed}, nil, "failed/plugin"},
		{&task.FetchResult{Outcome: task.OK, Error: task.Errorf("quota", "no")}, nil, "failed/quota"},
		{&task.FetchResult{Status: 200, Page: &task.Page{Size: 9, Source: unreadable{}}}, nil, "failed/plugin"},
		{&task.FetchResult{Status: 200, FinalURL: strings.Repeat("x", 2<<20)}, nil, "ok"},
		{want: "failed/plugin"}, // panics
	}
	f := newFleet(t, 1, nil)
	f.apply("defaults: {plugins: [mine, download]}")
	f.startWorker(withPoint(&point{fetch: func(_ context.Context, t *task.Task, _ *task.FetchResult) (*task.FetchResult, error) {
		var i int
		if _, _ = fmt.Sscan(t.ID, &i); i == len(cases)-1 {
			panic("boom")
		}
		return cases[i].result, cases[i].err
	}}))
	results := f.fetch("j", pages(f.Origins[0], len(cases))...)
	for i, c := range cases {
		f.want(c.want, results[i])
	}
	f.wantMessage("boom", results[len(cases)-1])
	equal(f, "requests", f.asked(0), []string{"/robots.txt", "/0"})
}

func TestHooksHearOnceOfEachResultOfTheirSite(t *testing.T) {
	f := newFleet(t, 2, routes{
		"/to": redirect(302), "/404": answer(404, ""), "/flaky": inTurn(answer(500, ""), testenv.ServePage),
		"/reset": hangUp, "/robots.txt": answer(200, noSecrets), "/304": answer(304, ""),
	})
	f.apply("sites: {%s: {max_slowdown: 0, plugins: [download, mine]}}", f.Hosts[0])
	var mu sync.Mutex
	var heard []string
	stop := f.startWorker(withPoint(&point{heard: func(what string) {
		mu.Lock()
		defer mu.Unlock()
		heard = append(heard, what)
		panic("a hook's panic changes nothing")
	}}))
	own, other := f.Origins[0], f.Origins[1]
	tasks := gets(own+"/to?/p", own+"/404", own+"/flaky", own+"/reset", own+"/secret", own+"/to?"+other, other+"/to?"+own, own+"/304")
	tasks[7].Since = &task.Validators{ETag: `"1"`}
	f.want("ok", f.fetch("j", tasks...)[0])
	stop()
	slices.Sort(heard)
	equal(f, "hooks", heard, []string{
		"0 success ok", "1 failure http_error", "2 success ok", "3 failure failed", "4 failure blocked", "5 success ok", "7 success not_modified",
	})
}

func TestASiteIsBuiltOnceAndAFailedBuildIsNotKept(t *testing.T) {
	f := newFleet(t, 1, nil)
	f.apply("defaults: {concurrency: 8, plugins: [mine, download]}")
	var builds atomic.Int32
	f.startWorker(worker.Config{Points: map[string]plugins.Factory{"mine": func(fetcher.Site, fetcher.Options) (plugins.FetchPoint, error) {
		if builds.Add(1) == 1 {
			return nil, errors.New("not yet")
		}
		return new(point), nil
	}}})
	f.want("ok", f.fetch("j", pages(f.Origins[0], 40)...)...)
	equal(f, "builds", builds.Load(), 2)
}

func TestARemotePointOverNATS(t *testing.T) {
	f := newFleet(t, 2, routes{"/signed": echoCookies})
	conn := f.connect()
	_, err := conn.Subscribe(f.nats.Namespace+".points.signer", func(m *nats.Msg) {
		var call struct {
			Task   struct{ URL string }
			Result *struct{ Text string }
		}
		var reply string
		switch err := json.Unmarshal(m.Data, &call); {
		case err != nil, strings.HasSuffix(call.Task.URL, "/garbled"):
			reply = "{"
		case strings.HasSuffix(call.Task.URL, "/silent"):
			return
		case strings.HasSuffix(call.Task.URL, "/refused"):
			reply = `{"error": {"kind": "quota", "message": "spent"}, "retry": true}`
		case call.Result == nil:
			reply = fmt.Sprintf(`{"task": {"url": %q, "cookies": {"sign": "1"}}}`, call.Task.URL)
		default:
			reply = fmt.Sprintf(`{"result": {"text": %q}}`, strings.ToUpper(call.Result.Text))
		}
		_ = m.Respond([]byte(reply))
	})
	f.must(errors.Join(err, conn.Flush()))
	f.apply(`sites:
  %s: {plugins: [&signer {remote: {name: signer}}, download, *signer]}
  %s: {plugins: [{remote: {name: nobody}}, download]}
  quiet.test: {plugins: [{remote: {name: signer, timeout: 50ms}}, download]}`, f.Hosts[0], f.Hosts[1])
	f.startWorker(worker.Config{})
	r := f.fetch("j", gets(f.Origins[0]+"/signed", f.Origins[0]+"/garbled", f.Origins[0]+"/refused", "http://quiet.test/silent", f.Origins[1])...)
	equal(f, "text", textOf(r[0]), "[SIGN=1]")
	f.want("failed/plugin", r[1])
	f.want("failed/quota 0 x3", r[2])
	f.want("failed/plugin 0 x3", r[3], r[4])
	f.wantMessage("nothing listens", r[4])
}

// processor is a point with a page stage alone.
type processor struct {
	plugins.PassThrough
	process func(context.Context, *task.Task, *task.FetchResult) error
}

func (p processor) ProcessPage(ctx context.Context, t *task.Task, r *task.FetchResult) error {
	return p.process(ctx, t, r)
}

func withProcessor(process func(context.Context, *task.Task, *task.FetchResult) error) worker.Config {
	return worker.Config{Points: map[string]plugins.Factory{
		"mine": func(fetcher.Site, fetcher.Options) (plugins.FetchPoint, error) {
			return processor{process: process}, nil
		},
	}}
}

func TestThePageStageHoldsNoToken(t *testing.T) {
	f := newFleet(t, 1, routes{"/to": redirect(302)})
	f.apply("defaults: {plugins: [download, mine]}")
	goOn := make(chan struct{})
	f.startWorker(withProcessor(func(ctx context.Context, _ *task.Task, r *task.FetchResult) error {
		select {
		case <-goOn:
		case <-ctx.Done():
		}
		r.Page = task.TextPage("text/plain", "processed")
		return ctx.Err()
	}))
	f.add("first", append(pages(f.Origins[0], 3), gets(f.Origins[0]+"/to?/end")...)...)
	f.awaitVisits("/end", 1)
	f.add("second", gets(f.Origins[0]+"/other")...)
	f.awaitVisits("/other", 1)
	close(goOn)
	results := append(f.results("first"), f.results("second")...)
	f.want("ok 200 x1", results...)
	for _, r := range results {
		equal(f, "text", textOf(r), "processed")
	}
	equal(f, "results and repeats", []int{len(results), f.Repeats()}, []int{5, 0})
}

func TestWhatThePageStageCanDo(t *testing.T) {
	f := newFleet(t, 1, nil)
	f.apply("defaults: {plugins: [download, mine]}")
	f.startWorker(withProcessor(func(ctx context.Context, t *task.Task, _ *task.FetchResult) error {
		switch strings.TrimPrefix(t.URL, f.Origins[0]) {
		case "/retries":
			return &plugins.Retry{Cause: task.Errorf("empty", "no text")}
		case "/visits":
			_, err := plugins.RuntimeOf(ctx).Visit(ctx, t)
			return err
		case "/panics":
			panic("boom")
		case "/discovers":
			return plugins.RuntimeOf(ctx).Discover(ctx, []*task.Task{{URL: f.Origins[0] + "/found"}})
		}
		return nil
	}))
	f.add("j", gets(f.Origins[0]+"/retries", f.Origins[0]+"/visits", f.Origins[0]+"/panics", f.Origins[0]+"/discovers")...)
	got := map[string]string{}
	for _, r := range f.results("j") {
		got[strings.TrimPrefix(r.URL, f.Origins[0])] = summary(r)
	}
	equal(f, "results", got, map[string]string{
		"/retries": "failed/empty 200 x3", "/visits": "failed/plugin 200 x1", "/panics": "failed/plugin 200 x1", "/discovers": "ok 200 x1", "/found": "ok 200 x1",
	})
}

func TestAPointAddsDataAndKeepsItsCrawlGoing(t *testing.T) {
	f := newFleet(t, 1, routes{"/start": func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<html><a href="/linked">`, strings.Repeat("<!-- too large to hold in memory -->", 100_000))
	}})
	f.startWorker(withPoint(&point{fetch: func(_ context.Context, _ *task.Task, r *task.FetchResult) (_ *task.FetchResult, err error) {
		r.Page = task.TextPage("application/json", `{"price": 3}`)
		r.Meta, err = task.ValueOf("mine")
		r.AddData("status", r.Meta)
		return r, err
	}}))
	service, err := f.connect().Subscribe(f.nats.Namespace+".points.finder", func(m *nats.Msg) {
		_ = m.Respond(fmt.Appendf(nil, `{"result": {"data": {"remote": [1]}}, "tasks": [{"url": "%s/found"}]}`, f.Origins[0]))
	})
	f.must(err)
	defer service.Drain() //nolint:errcheck // the test is over
	f.apply("defaults: {plugins: [download, mine, remote: {name: finder}], select: {price: price}}")
	f.add("job", task.Task{URL: f.Origins[0] + "/start", Crawl: &task.Crawl{Depth: 1}})
	var paths []string
	for _, r := range f.results("job") {
		paths = append(paths, strings.TrimPrefix(r.URL, f.Origins[0]))
		if line, _ := r.MarshalJSON(); !strings.Contains(string(line), `"extracted":{"fields":{"price":3},"data":{"remote":[1],"status":"mine"}}`) ||
			!strings.Contains(string(line), `"meta":"mine"`) {
			t.Errorf("%s", line)
		}
	}
	if slices.Sort(paths); !slices.Equal(paths, []string{"/found", "/linked", "/start"}) {
		t.Errorf("fetched %v", paths)
	}
}
