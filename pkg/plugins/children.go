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

// children makes the tasks that a page leads to, and hands them to the Runtime in batches.
type children struct {
	runtime Runtime
	// origin is the one that the parent's credentials were meant for.
	origin task.URL
	// sameOrigin and otherOrigin are the templates of new tasks.
	sameOrigin, otherOrigin task.Task
	batch                   []*task.Task
}

func newChildren(ctx context.Context, parent *task.Task, result *task.FetchResult) *children {
	c := &children{runtime: RuntimeOf(ctx)}
	c.origin, _ = task.ParseURL(parent.URL) // one that does not parse matches no origin
	c.otherOrigin = task.Task{
		Job: parent.Job, Charset: parent.Charset, Downloader: parent.Downloader, Proxy: parent.Proxy,
		Priority: parent.Priority, Crawl: parent.Crawl, Meta: parent.Meta,
		State: task.State{
			Frontier: parent.State.Frontier, Baseline: parent.State.Baseline, Depth: parent.State.Depth, Parent: result.FinalURL,
		},
	}
	c.sameOrigin = c.otherOrigin
	c.sameOrigin.Cookies = parent.Cookies
	if user, password, ok := c.origin.Credentials(); ok {
		c.sameOrigin.Headers.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
	}
	for name, values := range parent.Headers {
		if lower := strings.ToLower(name); lower == "range" || strings.HasPrefix(lower, "if-") || strings.HasPrefix(lower, "content-") {
			continue // these describe one request alone
		}
		c.sameOrigin.Headers.Set(name, values...)
		if task.PublicHeader(name) {
			c.otherOrigin.Headers.Set(name, values...)
		}
	}
	return c
}

// child returns a GET of u at the parent's depth. It shares its maps with its siblings.
func (c *children) child(u task.URL) *task.Task {
	child := c.otherOrigin
	if u.SameOrigin(c.origin) || c.origin.UpgradesTo(u) {
		child = c.sameOrigin
	}
	child.URL = u.String()
	return &child
}

func (c *children) add(ctx context.Context, child *task.Task) error {
	c.batch = append(c.batch, child)
	if len(c.batch) < discoverBatch {
		return nil
	}
	return c.flush(ctx)
}

func (c *children) flush(ctx context.Context) error {
	batch := c.batch
	c.batch = nil
	if len(batch) == 0 {
		return nil
	}
	return c.runtime.Discover(ctx, batch)
}

// skipRendering has a file fetched as it is, where pages are rendered.
func skipRendering(t *task.Task, settings *fetcher.Settings) {
	switch cmp.Or(t.Downloader, settings.Downloader) {
	case fetcher.Script, fetcher.Browser, fetcher.WebDriver:
		t.Downloader = fetcher.HTTP
	}
}
