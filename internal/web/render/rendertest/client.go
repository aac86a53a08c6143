package rendertest

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/cookies"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/guard"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// HTTP returns an HTTP downloader whose guard allows 127.0.0.1 alone, which is also every name
// under .example. A request for anything else but loopback, such as a browser's own, fails the test unsent.
func HTTP(t testing.TB) fetcher.Downloader {
	g, err := guard.New([]string{"127.0.0.1/32"})
	must(t, err)
	plain := httpfetch.New(httpfetch.Config{Guard: g, Resolver: resolver{}})
	t.Cleanup(func() { plain.Close() })
	return loopbackDownloader{plain, t}
}

type resolver struct{}

func (resolver) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

type loopbackDownloader struct {
	fetcher.Downloader
	t testing.TB
}

func (d loopbackDownloader) Open(site fetcher.Site) (fetcher.PageFetcher, error) {
	opened, err := d.Downloader.Open(site)
	return loopbackFetcher{opened, d.t}, err
}

type loopbackFetcher struct {
	fetcher.PageFetcher
	t testing.TB
}

func (f loopbackFetcher) Fetch(ctx context.Context, r *fetcher.Request) (*task.FetchResult, error) {
	if address, _ := netip.ParseAddr(r.URL.Host); !address.IsLoopback() && !strings.HasSuffix(r.URL.Host, ".example") {
		f.t.Errorf("a stray request for %s, with %v", r.URL, r.Task.Headers)
		return nil, task.Errorf(task.KindNotAllowed, "not a test's server")
	}
	return f.PageFetcher.Fetch(ctx, r)
}

// Client fetches as a worker does, for one site and with one jar. Change Settings before the first fetch.
type Client struct {
	Site     string
	Settings fetcher.Settings
	Jar      fetcher.CookieJar

	t          testing.TB
	downloader fetcher.Downloader
	opened     fetcher.PageFetcher
}

// NewClient returns a client that takes a page once it has loaded and matches selector.
func NewClient(t testing.TB, downloader fetcher.Downloader, selector string) *Client {
	c := &Client{Site: "127.0.0.1", Settings: fetcher.DefaultSettings(), Jar: cookies.NewJar(), t: t, downloader: downloader}
	c.Settings.Render.Wait, c.Settings.Render.Selector = fetcher.WaitLoad, selector
	c.Settings.Render.Timeout = time.Minute // for a loaded machine
	return c
}

// Open returns the site's fetcher.
func (c *Client) Open() fetcher.PageFetcher {
	c.t.Helper()
	if c.opened == nil {
		var err error
		c.opened, err = c.downloader.Open(fetcher.Site{Name: c.Site, Settings: &c.Settings})
		must(c.t, err)
		c.t.Cleanup(func() { c.opened.Close() })
	}
	return c.opened
}

// Do fetches a task through its redirects.
func (c *Client) Do(t *task.Task) (*task.FetchResult, error) {
	return c.Settings.Do(c.t.Context(), c.Open().Fetch, t, c.Jar)
}

// Get fetches a URL, and fails the test on an error.
func (c *Client) Get(url string) Rendered {
	c.t.Helper()
	return c.Run(&task.Task{URL: url})
}

// Run fetches a task, and fails the test on an error.
func (c *Client) Run(t *task.Task) Rendered {
	c.t.Helper()
	result, err := c.Do(t)
	if err != nil && result != nil {
		c.t.Logf("script errors: %q", result.ScriptErrors)
	}
	must(c.t, err)
	html, err := result.Page.Text()
	must(c.t, err)
	return Rendered{result, html, c.t}
}

// WantFailure fetches a URL, and expects no page but an error of a kind that mentions text.
func (c *Client) WantFailure(url string, kind task.Kind, text string) {
	c.t.Helper()
	result, err := c.Do(&task.Task{URL: url})
	if err == nil {
		c.t.Fatalf("got a result, with script errors %q; want an error of kind %s", result.ScriptErrors, kind)
	}
	if cause := task.AsError(err, ""); cause.Kind != kind || !strings.Contains(cause.Message, text) {
		c.t.Errorf("got %v; want kind %s and %q", err, kind, text)
	}
	if result == nil || result.Status == 0 || result.Page != nil || result.Digest != "" {
		c.t.Errorf("got %+v; want the document's status, and no page", result)
	}
}

// Rendered is a result and its text.
type Rendered struct {
	*task.FetchResult
	HTML string
	t    testing.TB
}

// Want expects each text in the page.
func (r Rendered) Want(texts ...string) Rendered {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.HTML, text) {
			r.t.Errorf("no %q in the page; script errors: %q\n%.3000s", text, r.ScriptErrors, r.HTML)
		}
	}
	return r
}

// WantErrors expects each text in some script error, and with no texts expects no errors.
func (r Rendered) WantErrors(texts ...string) {
	r.t.Helper()
	if len(texts) == 0 && len(r.ScriptErrors) > 0 {
		r.t.Errorf("script errors: %q", r.ScriptErrors)
	}
	for _, text := range texts {
		if !slices.ContainsFunc(r.ScriptErrors, func(report string) bool { return strings.Contains(report, text) }) {
			r.t.Errorf("no %q among the script errors %q", text, r.ScriptErrors)
		}
	}
}
