package plugins_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

type pointFunc func(t *task.Task, prev *task.FetchResult) (*task.FetchResult, error)

func (f pointFunc) Fetch(_ context.Context, t *task.Task, prev *task.FetchResult) (*task.FetchResult, error) {
	return f(t, prev)
}

// withMine returns a registry in which point has the name "mine".
func withMine(t *testing.T, point plugins.FetchPoint) *plugins.Registry {
	t.Helper()
	registry := plugins.NewRegistry()
	if err := registry.Register("mine", func(fetcher.Site, fetcher.Options) (plugins.FetchPoint, error) { return point, nil }); err != nil {
		t.Fatal(err)
	}
	return registry
}

func TestEarlyPointChangesOrAnswersTheTask(t *testing.T) {
	registry := withMine(t, pointFunc(func(t *task.Task, _ *task.FetchResult) (*task.FetchResult, error) {
		if t.ID == "cached" {
			return html(200, "from the cache"), nil
		}
		t.Headers.Set("X-Signed", "yes")
		return nil, nil
	}))
	w := newWorker(t, registry, "plugins: [mine, download]", func(t *task.Task) *task.FetchResult { return html(200, t.Headers.Get("X-Signed")) })
	for id, want := range map[string]string{"cached": "from the cache", "new": "yes"} {
		if result, err := w.run(task.Task{ID: id}); textOf(t, result, err) != want || result.FinalURL != "http://a.example/" {
			t.Errorf("%s: got %+v", id, result)
		}
	}
}

func TestChainFreesThePagesThatPointsDrop(t *testing.T) {
	for name, c := range map[string]struct {
		point  pointFunc
		text   string
		kind   task.Kind
		closed int
	}{
		"nothing": {func(*task.Task, *task.FetchResult) (*task.FetchResult, error) { return nil, nil }, "large", "", 0},
		"copy": {func(_ *task.Task, prev *task.FetchResult) (*task.FetchResult, error) {
			return &task.FetchResult{Page: new(*prev.Page)}, nil
		}, "large", "", 0},
		"replace": {func(_ *task.Task, prev *task.FetchResult) (*task.FetchResult, error) {
			prev.Page = task.TextPage("text/plain", "new")
			return prev, nil
		}, "new", "", 1},
		"error": {func(*task.Task, *task.FetchResult) (*task.FetchResult, error) {
			return nil, task.Errorf(task.KindCorrupt, "no")
		}, "", task.KindCorrupt, 1},
		"panic": {func(*task.Task, *task.FetchResult) (*task.FetchResult, error) { panic("boom") }, "", task.KindPlugin, 1},
	} {
		large := new(file)
		result, err := newWorker(t, withMine(t, c.point), "plugins: [download, mine]", func(*task.Task) *task.FetchResult {
			return &task.FetchResult{Status: 200, Page: &task.Page{Source: large}}
		}).run(task.Task{})
		if textOf(t, result, nil) != c.text || kindOf(err) != c.kind || large.closed != c.closed {
			t.Errorf("%s: got %v, closed %d times", name, err, large.closed)
		}
		if err != nil && (result.Status != 200 || result.Outcome != "" || !strings.HasPrefix(err.Error(), "mine: ")) {
			t.Errorf("%s: got %+v with %v", name, result, err)
		}
	}
}

type listener struct {
	pointFunc
	heard []string
}

func (l *listener) OnSuccess(_ context.Context, t *task.Task, _ *task.FetchResult) {
	l.heard = append(l.heard, "+"+t.ID)
}

func (l *listener) OnFailure(_ context.Context, t *task.Task, result *task.FetchResult) {
	if l.heard = append(l.heard, "-"+t.ID); result.Outcome == task.Invalid {
		panic("boom")
	}
}

func (l *listener) Close() error { l.heard = append(l.heard, "closed"); return nil }

func TestHooksAndClose(t *testing.T) {
	l := new(listener)
	w := newWorker(t, withMine(t, l), "plugins: [download, mine]", nil)
	for _, outcome := range task.Outcomes {
		err := w.Notify(t.Context(), &task.Task{ID: string(outcome)}, &task.FetchResult{Outcome: outcome})
		if (err != nil) != (outcome == task.Invalid) {
			t.Errorf("%s: got %v", outcome, err)
		}
	}
	w.Close()
	if got := strings.Join(l.heard, " "); got != "closed +ok +not_modified -http_error -blocked -failed -invalid closed" {
		t.Errorf("heard %s", got)
	}
}

func TestFailedBuildClosesWhatItOpened(t *testing.T) {
	l := new(listener)
	registry := withMine(t, l)
	if err := registry.Register("broken", func(fetcher.Site, fetcher.Options) (plugins.FetchPoint, error) { panic("boom") }); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"broken", "absent"} {
		l.heard = nil
		_, err := registry.Build(fetcher.Site{Settings: &fetcher.Settings{Plugins: []fetcher.Plugin{{Name: "mine"}, {Name: name}}}})
		if kindOf(err) != task.KindSettings || !strings.Contains(err.Error(), name) || len(l.heard) != 1 {
			t.Errorf("%s: got %v, heard %v", name, err, l.heard)
		}
	}
}

func TestRegistry(t *testing.T) {
	registry := withMine(t, new(listener))
	factory := func(fetcher.Site, fetcher.Options) (plugins.FetchPoint, error) { return nil, errors.New("unused") }
	if registry.Register("download", factory) == nil || registry.Register("a.b", factory) == nil || registry.Register("x", nil) == nil {
		t.Error("a bad registration was accepted")
	}
	if got := registry.Names(); !slices.Equal(got, []string{"ban", "download", "login", "mine", "remote"}) {
		t.Errorf("got %v", got)
	}
	for _, c := range [][3]string{
		{"download", "x: 1", "unknown key"}, {"ban", "", "needs a status"}, {"ban", "body: '('", "missing closing"},
		{"ban", "body: 'a|'", "matches anything"}, {"login", "", "needs the url"}, {"login", "url: http://a/", "logged_out needs"},
		{"login", "{url: 'http://a/', body: x, json: 1}", "at most one"}, {"remote", "name: a.>", "needs the name"},
	} {
		options, _ := fetcher.ParseOptions(c[1])
		if err := registry.Check(c[0], options); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s with %q: got %v", c[0], c[1], err)
		}
	}
}

func TestDefaultChainIsNearlyFree(t *testing.T) {
	registry, answer := plugins.NewRegistry(), html(200, "")
	w := newWorker(t, registry, "", func(*task.Task) *task.FetchResult { return answer })
	ctx, one := plugins.WithRuntime(t.Context(), w), &task.Task{URL: "http://a.example/"}
	if n := testing.AllocsPerRun(10, func() { _, _ = registry.Build(fetcher.Site{Settings: w.settings}) }); n > 1 {
		t.Errorf("Build allocates %v times", n)
	}
	if n := testing.AllocsPerRun(10, func() { _, _ = w.Fetch(ctx, one) }); n > 0 {
		t.Errorf("Fetch allocates %v times", n)
	}
}

func TestBan(t *testing.T) {
	const ban = "ban: {status: 403, body: '(?i)captcha', redirect: /sorry}"
	for _, chain := range []string{"plugins: [download, " + ban + "]", "plugins: [" + ban + ", download]"} {
		for i, web := range []func(*task.Task) *task.FetchResult{serving(403, ""), serving(200, "A CAPTCHA"), redirecting("http://a.example/sorry")} {
			result, err := newWorker(t, plugins.NewRegistry(), chain, web).run(task.Task{})
			if retry, ok := errors.AsType[*plugins.Retry](err); !ok || !retry.Banned || kindOf(err) != task.KindBanned || result.Status == 0 {
				t.Errorf("%s, sign %d: got %v", chain, i, err)
			}
		}
		if result, err := newWorker(t, plugins.NewRegistry(), chain, serving(200, "fine")).run(task.Task{}); textOf(t, result, err) != "fine" {
			t.Errorf("got %+v", result)
		}
	}
}

// bracket is a user's point that wraps the download.
type bracket struct {
	plugins.PassThrough
	name string
}

func (b bracket) WrapDownload(next plugins.FetchPoint) plugins.FetchPoint {
	return plugins.PointFunc(func(ctx context.Context, t *task.Task, prev *task.FetchResult) (*task.FetchResult, error) {
		t.Headers.Set("Via", t.Headers.Get("Via")+b.name)
		result, err := next.Fetch(ctx, t, prev)
		if err != nil {
			return result, err
		}
		text, err := result.Page.Text()
		result.Page = task.TextPage("text/html", b.name+"("+text+")")
		return result, err
	})
}

func TestAUsersPointWrapsTheDownloadAsBanDoes(t *testing.T) {
	registry := plugins.NewRegistry()
	for _, name := range []string{"a", "b"} {
		if err := registry.Register(name, func(fetcher.Site, fetcher.Options) (plugins.FetchPoint, error) { return bracket{name: name}, nil }); err != nil {
			t.Fatal(err)
		}
	}
	echo := func(t *task.Task) *task.FetchResult { return html(200, t.Headers.Get("Via")) }
	result, err := newWorker(t, registry, "plugins: [a, download, b]", echo).run(task.Task{})
	if got := textOf(t, result, err); got != "b(a(ba))" {
		t.Errorf("got %s", got)
	}
	if _, err := newWorker(t, registry, `plugins: [a, {ban: {body: '^a'}}, b, download]`, echo).run(task.Task{}); kindOf(err) != task.KindBanned {
		t.Errorf("ban did not see the inner wrapper's page: %v", err)
	}
}
