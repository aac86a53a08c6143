package render

import (
	"cmp"
	"context"
	"encoding/hex"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/internal/web/charset"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/cookies"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// source fetches the documents of one downloader, and caches what its pages ask for.
type source struct {
	name   string
	http   fetcher.Downloader
	cache  *cache
	opened atomic.Uint64
}

func newSource(name string, http fetcher.Downloader) *source {
	return &source{name: name, http: http, cache: newCache(cacheBytes)}
}

// renderer chooses the engines for a site's documents.
type renderer interface {
	// prepare may change or refuse the request for a document.
	prepare(r *fetcher.Request, settings *fetcher.Render) error
	// wants reports whether an HTML page is to be rendered.
	wants(page *task.Page, settings *fetcher.Render) bool
	render(ctx context.Context, doc *document) *rendering
}

func (s *source) open(site fetcher.Site, r renderer) (fetcher.PageFetcher, error) {
	if s.http == nil {
		return nil, task.Errorf(task.KindSettings, "the %s downloader needs an HTTP downloader", s.name)
	}
	settings := site.Settings
	if !settings.CookieJar { // a page still has cookies while it lasts
		withJar := *settings
		withJar.CookieJar, site.Settings = true, &withJar
	}
	plain, err := s.http.Open(site)
	if err != nil {
		return nil, err
	}
	return &siteFetcher{source: s, renderer: r, id: s.opened.Add(1), settings: settings, http: plain}, nil
}

type siteFetcher struct {
	source   *source
	renderer renderer
	// id keeps apart, in the cache, both sites and successive settings of one site.
	id       uint64
	settings *fetcher.Settings
	http     fetcher.PageFetcher
}

// document is a page as it was fetched, which more than one engine may visit.
type document struct {
	URL task.URL
	// Settings are the site's, with the task's own selector and actions.
	Settings *fetcher.Settings
	Document *Response
	// CPUBudget, if not zero, is where the script engine gives up with ErrOverBudget.
	CPUBudget time.Duration

	site    *siteFetcher
	request *fetcher.Request
	jar     fetcher.CookieJar
}

func (f *siteFetcher) Close() error { return f.http.Close() }

func (f *siteFetcher) RejectProxy(proxy string) {
	if rejecter, ok := f.http.(fetcher.ProxyRejecter); ok {
		rejecter.RejectProxy(proxy)
	}
}

func (f *siteFetcher) Fetch(ctx context.Context, r *fetcher.Request) (*task.FetchResult, error) {
	doc := &document{URL: r.URL, Settings: settingsFor(r.Task, f.settings), site: f, request: r, jar: r.Jar}
	if doc.jar == nil || !f.settings.CookieJar { // the site keeps no cookies beyond the page
		doc.jar = cookies.NewJar()
	}
	recorder := &requestJar{kept: doc.jar}
	request := *r
	request.Jar = recorder
	if err := f.renderer.prepare(&request, &doc.Settings.Render); err != nil {
		return nil, err
	}
	result, err := f.http.Fetch(ctx, &request)
	if result != nil && f.source.name != fetcher.Auto {
		result.Downloader = f.source.name
	} else if result != nil {
		result.Downloader = fetcher.HTTP
	}
	if err != nil || r.KeepFirst > 0 || !renderable(result) || !f.renderer.wants(result.Page, &doc.Settings.Render) {
		return result, err
	}

	doc.Document, err = newResponse(result, withoutHTTPOnly(recorder.received))
	result.Page.Close()
	result.Page, result.Validators = nil, task.Validators{}
	if err != nil {
		return result, err
	}
	if doc.Document.Status == http.StatusPartialContent { // an engine asked for no part
		doc.Document.Status = http.StatusOK
	}
	done := f.renderer.render(ctx, doc)
	done.describe(result)
	return result, done.err
}

// settingsFor applies a task's own selector and actions, and drops the actions that earlier hops have taken.
func settingsFor(t *task.Task, site *fetcher.Settings) *fetcher.Settings {
	if t.Render == nil && len(site.Render.Actions) == 0 {
		return site
	}
	own := *site
	if t.Render != nil {
		own.Render.Selector = cmp.Or(t.Render.Selector, own.Render.Selector)
		if len(t.Render.Actions) > 0 {
			own.Render.Actions = t.Render.Actions
		}
	}
	for _, hop := range t.State.Redirects {
		own.Render.Actions = own.Render.Actions[min(max(hop.Actions, 0), len(own.Render.Actions)):]
	}
	return &own
}

func renderable(result *task.FetchResult) bool {
	switch result.Status {
	case http.StatusNotModified, http.StatusIMUsed, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return false
	case http.StatusPartialContent: // unless it was asked for, the HTTP downloader has found it to be the whole page
		if result.RequestHeaders.Values("Range") != nil {
			return false
		}
	}
	page := result.Page
	return result.MovedTo == "" && page.IsText() && page.ContentType == "text/html" && page.Size > 0
}

// describe completes the document's result.
func (r *rendering) describe(result *task.FetchResult) {
	result.Downloader, result.ScriptErrors, result.ScriptLacks = r.downloader, r.visit.reported(), r.Lacks
	if r.err != nil {
		return
	}
	html := charset.RelabelHTML(r.HTML)
	digest := xxh3.HashString128(html).Bytes()
	result.Page, result.Digest = task.TextPage("text/html", html), hex.EncodeToString(digest[:])
	if declared := result.Headers.Get("Content-Type"); declared != "" {
		result.Headers = result.Headers.Clone()
		result.Headers.Set("Content-Type", charset.RelabelContentType(declared))
	}
	result.MovedTo, result.Rendering = r.visit.destination(), r.visit.rendering()
	if png := r.Screenshot; png != nil {
		result.Screenshot = &task.Page{ContentType: "image/png", Size: int64(len(png)), Body: png}
	}
}
