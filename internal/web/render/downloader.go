// Package render is what the script, browser and webdriver downloaders share: it fetches
// a document, lends it to an Engine, and makes every request that the page asks for.
package render

import (
	"context"
	"encoding/hex"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Engine runs pages, one at a time.
type Engine interface {
	// Render returns when the page is ready, has moved (see Visit.Navigate), or ctx ends.
	Render(ctx context.Context, v *Visit) (Snapshot, error)
	// Usable reports whether the engine can take another page.
	Usable() bool
	Close()
}

// Snapshot is a page as an engine left it.
type Snapshot struct {
	HTML string
	// Refresh is the content of the page's meta refresh, if it has one.
	Refresh    string
	Screenshot []byte
}

// Config describes one kind of downloader.
type Config struct {
	Name     string
	HTTP     fetcher.Downloader
	Capacity int
	// Start makes an engine. No two open engines have the same slot, which is below Capacity.
	// The engine outlives ctx.
	Start func(ctx context.Context, slot int) (Engine, error)
	// Unsupported names a setting that the engine cannot honour, or returns "". It may be nil.
	Unsupported func(*fetcher.Render) string
}

// Downloader is a fetcher.Downloader that renders HTML with a pool of engines.
type Downloader struct {
	config  Config
	engines *pool
	cache   *cache
	opened  atomic.Uint64
}

// New returns a downloader that starts engines as they are needed.
func New(config Config) *Downloader {
	return &Downloader{config: config, engines: newPool(config.Capacity, config.Start), cache: newCache(cacheBytes)}
}

// Capacity is how many pages are rendered at once. Further ones wait, outside their deadline.
func (d *Downloader) Capacity() int { return d.config.Capacity }

// Close ends running renders and stops the engines. It leaves the HTTP downloader open.
func (d *Downloader) Close() error {
	d.engines.close()
	return nil
}

// Open returns the site's fetcher, or an error if its settings cannot be honoured.
func (d *Downloader) Open(site fetcher.Site) (fetcher.PageFetcher, error) {
	if d.config.HTTP == nil {
		return nil, task.Errorf(task.KindSettings, "the %s downloader needs an HTTP downloader", d.config.Name)
	}
	if d.config.Unsupported != nil {
		if setting := d.config.Unsupported(&site.Settings.Render); setting != "" {
			return nil, task.Errorf(task.KindSettings, "the %s downloader cannot honour %s", d.config.Name, setting)
		}
	}
	settings := site.Settings
	if !settings.CookieJar { // a page still has cookies while it lasts
		withJar := *settings
		withJar.CookieJar, site.Settings = true, &withJar
	}
	plain, err := d.config.HTTP.Open(site)
	if err != nil {
		return nil, err
	}
	return &siteFetcher{owner: d, id: d.opened.Add(1), settings: settings, http: plain}, nil
}

type siteFetcher struct {
	owner *Downloader
	// id keeps apart, in the cache, both sites and successive settings of one site.
	id       uint64
	settings *fetcher.Settings
	http     fetcher.PageFetcher
}

func (f *siteFetcher) Close() error { return f.http.Close() }

func (f *siteFetcher) RejectProxy(proxy string) {
	if rejecter, ok := f.http.(fetcher.ProxyRejecter); ok {
		rejecter.RejectProxy(proxy)
	}
}

func (f *siteFetcher) Fetch(ctx context.Context, r *fetcher.Request) (*task.FetchResult, error) {
	v := newVisit(f, r)
	recorder := &requestJar{kept: v.jar}
	request := *r
	request.Jar = recorder
	result, err := f.http.Fetch(ctx, &request)
	if result != nil {
		result.Downloader = f.owner.config.Name
	}
	if err != nil || r.KeepFirst > 0 || !renderable(result) {
		return result, err
	}

	v.Document, err = newResponse(result, withoutHTTPOnly(recorder.received))
	result.Page.Close()
	result.Page, result.Digest = nil, ""
	if err != nil {
		return result, err
	}
	if v.Document.Status == http.StatusPartialContent { // an engine asked for no part
		v.Document.Status = http.StatusOK
	}
	snapshot, err := f.render(ctx, v)
	result.ScriptErrors = v.reported()
	if err != nil {
		return result, err
	}
	v.FollowRefresh(snapshot.Refresh)
	digest := xxh3.HashString128(snapshot.HTML).Bytes()
	result.Page, result.Digest = task.TextPage("text/html", snapshot.HTML), hex.EncodeToString(digest[:])
	result.MovedTo = v.destination()
	if png := snapshot.Screenshot; png != nil {
		result.Screenshot = &task.Page{ContentType: "image/png", Size: int64(len(png)), Body: png}
	}
	return result, nil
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

func (f *siteFetcher) render(ctx context.Context, v *Visit) (snapshot Snapshot, err error) {
	err = f.owner.engines.use(ctx, func(ctx context.Context, engine Engine) error {
		limit := f.settings.Render.Timeout
		ctx, stop := context.WithTimeoutCause(ctx, limit, task.Errorf(task.KindTimeout, "the page was not rendered within %s", limit))
		defer stop()
		ctx, v.abort = context.WithCancelCause(ctx)
		defer v.abort(nil)

		snapshot, err = engine.Render(ctx, v)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	})
	switch {
	case ctx.Err() != nil:
		return Snapshot{}, ctx.Err()
	case errors.Is(err, fetcher.ErrOverloaded) && v.request.Task.Repeatable(): // it will be fetched again
		return Snapshot{}, err
	case err != nil:
		cause := *task.AsError(err, task.KindRender)
		cause.Unsent = false // the document was fetched
		return Snapshot{}, &cause
	case int64(len(snapshot.HTML)) > int64(f.settings.MaxSize):
		return Snapshot{}, v.TooLarge()
	}
	return snapshot, nil
}
