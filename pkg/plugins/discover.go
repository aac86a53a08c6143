package plugins

import (
	"cmp"
	"context"
	"encoding/base64"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// discoverBatch bounds the tasks held in memory for one page or sitemap.
const discoverBatch = 1024

// offspring makes the tasks that a page leads to, and hands them to the Runtime in batches.
type offspring struct {
	runtime Runtime
	// origin is the one that the parent's credentials were meant for.
	origin task.URL
	// home and abroad are the models for tasks on that origin, and on any other.
	home, abroad task.Task
	batch        []*task.Task
}

func newOffspring(ctx context.Context, parent *task.Task, result *task.FetchResult) *offspring {
	o := &offspring{runtime: RuntimeOf(ctx)}
	o.origin, _ = task.ParseURL(parent.URL) // one that does not parse matches no origin
	o.abroad = task.Task{
		Job: parent.Job, Charset: parent.Charset, Downloader: parent.Downloader, Proxy: parent.Proxy,
		Priority: parent.Priority, Crawl: parent.Crawl, Meta: parent.Meta,
		State: task.State{
			Frontier: parent.State.Frontier, Baseline: parent.State.Baseline, Depth: parent.State.Depth, Parent: result.FinalURL,
		},
	}
	o.home = o.abroad
	o.home.Cookies = parent.Cookies
	if user, password, ok := o.origin.Credentials(); ok {
		o.home.Headers.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
	}
	for name, values := range parent.Headers {
		if lower := strings.ToLower(name); lower == "range" || strings.HasPrefix(lower, "if-") || strings.HasPrefix(lower, "content-") {
			continue // these describe one request alone
		}
		if o.home.Headers.Set(name, values...); task.PublicHeader(name) {
			o.abroad.Headers.Set(name, values...)
		}
	}
	return o
}

// child returns a GET of u at the parent's depth. It shares its maps with its siblings.
func (o *offspring) child(u task.URL) *task.Task {
	child := o.abroad
	if u.SameOrigin(o.origin) || o.upgrade(u) {
		child = o.home
	}
	child.URL = u.String()
	return &child
}

func (o *offspring) upgrade(u task.URL) bool {
	return u.Scheme == "https" && u.Host == o.origin.Host && u.Port == "" && o.origin.Port == ""
}

func (o *offspring) add(ctx context.Context, child *task.Task) error {
	if o.batch = append(o.batch, child); len(o.batch) < discoverBatch {
		return nil
	}
	return o.flush(ctx)
}

func (o *offspring) flush(ctx context.Context) error {
	batch := o.batch
	if o.batch = nil; len(batch) == 0 {
		return nil
	}
	return o.runtime.Discover(ctx, batch)
}

// skipRendering has a file fetched as it is, where pages are rendered.
func skipRendering(t *task.Task, settings *fetcher.Settings) {
	switch cmp.Or(t.Downloader, settings.Downloader) {
	case fetcher.Script, fetcher.Browser, fetcher.WebDriver:
		t.Downloader = fetcher.HTTP
	}
}
