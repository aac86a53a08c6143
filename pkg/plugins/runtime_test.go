package plugins_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// worker is a Runtime for one chain, with a function in place of the web.
type worker struct {
	*plugins.Chain
	settings *fetcher.Settings
	web      func(t *task.Task) *task.FetchResult
	service  func(ctx context.Context, name string, request []byte) ([]byte, error)

	mu         sync.Mutex
	generation uint64
	// failure is that of a step, which stands as it does in a fleet.
	failure error
}

func newWorker(t *testing.T, registry *plugins.Registry, settings string, web func(*task.Task) *task.FetchResult) *worker {
	t.Helper()
	file, err := sites.Parse("test", []byte("sites:\n  a.example: {"+settings+"}"), sites.Known{Plugins: registry})
	if err != nil {
		t.Fatal(err)
	}
	w := &worker{web: web}
	if w.settings, err = sites.NewTable(fetcher.DefaultSettings(), file.Layers, nil, nil).For("a.example"); err != nil {
		t.Fatal(err)
	}
	if w.Chain, err = registry.Build(fetcher.Site{Name: "a.example", Settings: w.settings}); err != nil {
		t.Fatal(err)
	}
	return w
}

func (w *worker) run(t task.Task) (*task.FetchResult, error) {
	if t.URL == "" {
		t.URL = "http://a.example/"
	}
	ctx := plugins.WithRuntime(context.Background(), w)
	result, err := w.Fetch(ctx, t.Clone())
	if err != nil || !w.HasProcessors() {
		return result, err
	}
	w.settings.Judge(result)
	return result, w.ProcessPage(ctx, &t, result)
}

func (w *worker) Download(_ context.Context, t *task.Task) (*task.FetchResult, error) {
	result := w.web(t)
	result.FinalURL = task.WithoutCredentials(t.URL)
	w.settings.Judge(result)
	return result, nil
}

func (w *worker) Visit(ctx context.Context, t *task.Task) (*task.FetchResult, error) {
	return w.Download(ctx, t)
}

func (w *worker) Once(ctx context.Context, _ string, stale uint64, step func(context.Context) error) (uint64, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil && w.generation <= stale {
		w.failure = step(ctx)
		w.generation++
	}
	return w.generation, w.failure
}

func (w *worker) Call(ctx context.Context, name string, request []byte) ([]byte, error) {
	return w.service(ctx, name, request)
}

func (w *worker) Discover(context.Context, []*task.Task) error { return errors.ErrUnsupported }

func html(status int, text string) *task.FetchResult {
	return &task.FetchResult{Status: status, Page: task.TextPage("text/html", text)}
}

func serving(status int, text string) func(*task.Task) *task.FetchResult {
	return func(*task.Task) *task.FetchResult { return html(status, text) }
}

func redirecting(target string) func(*task.Task) *task.FetchResult {
	return func(*task.Task) *task.FetchResult { return &task.FetchResult{Status: 302, MovedTo: target} }
}

func textOf(t *testing.T, result *task.FetchResult, err error) string {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	text, err := result.Page.Text()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func kindOf(err error) task.Kind {
	if err == nil {
		return ""
	}
	return task.AsError(err, task.KindPlugin).Kind
}

// file is the Source of a large page.
type file struct{ closed int }

func (*file) Open() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("large")), nil }
func (f *file) Close() error               { f.closed++; return nil }
