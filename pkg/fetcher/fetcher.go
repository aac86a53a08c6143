// Package fetcher defines how a page is downloaded: the PageFetcher interface, a site's
// settings, and the cache of fetchers built on first use. The downloaders are its sub-packages.
package fetcher

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The names of the built-in downloaders.
const (
	HTTP      = "http"
	Script    = "script"
	Browser   = "browser"
	WebDriver = "webdriver"
	Auto      = "auto"
)

// Renders reports whether a built-in downloader may run a page's scripts.
func Renders(downloader string) bool {
	return downloader == Script || downloader == Browser || downloader == WebDriver || downloader == Auto
}

// PageFetcher downloads pages of one site. It is safe for concurrent use.
type PageFetcher interface {
	// Fetch makes one request, and neither waits, retries nor follows redirects.
	//
	// A whole response is a result with a nil error, whatever its status; the caller
	// sets its Outcome with Settings.Judge, and closes it. A result with MovedTo set is a
	// redirect. Anything else is a *task.Error, ErrOverloaded or ctx's error, and may come
	// with a result that has no Page but says what was seen: status, headers, proxy, timing.
	Fetch(ctx context.Context, r *Request) (*task.FetchResult, error)
	Close() error
}

// Downloader makes PageFetchers, and owns what they share, such as connections or a browser.
type Downloader interface {
	// Open must be cheap: a worker calls it for every site that it meets.
	Open(site Site) (PageFetcher, error)
	Close() error
}

// Site is a host and its settings, with secrets resolved. The settings are shared: do not change them.
type Site struct {
	Name     string
	Settings *Settings
}

// Request is one hop of a task.
type Request struct {
	// Task has this hop's URL, method, headers and payload.
	Task *task.Task
	// URL is Task.URL, parsed.
	URL task.URL
	// Jar is nil when the site keeps no cookies.
	Jar CookieJar
	// Anonymous withholds the site's credentials: its cookies, its client certificate,
	// and those of its headers that are not task.PublicHeader.
	Anonymous bool
	// KeepFirst, when positive, ends the body after so many decoded bytes, with no error.
	KeepFirst int64
	// WillRead says that this process is going to read the page, so that task.Page.KeepInflated is worth its memory.
	WillRead bool
	// Last says that no further request to the site is in view, so that its connection and TLS session are not worth keeping.
	Last bool
	// AwaitRoom, if set, returns once the caller has room for another page. A downloader that calls it
	// before it reads a body leaves that in the network meanwhile.
	AwaitRoom func(context.Context)
	// HeaderTimeout, when positive, takes the place of the site's timeouts.header.
	HeaderTimeout time.Duration
	// AdmitServer, if set, hears which machine the request is for, before a connection to it is opened or
	// used, and again if the request then goes to another. It may wait, which counts against no timeout of
	// the site. Its error ends the fetch, with nothing sent, and is returned as it is.
	AdmitServer func(ctx context.Context, address netip.Addr) error
	// SubRequests, if set, oversees the requests that a rendered page makes.
	SubRequests SubRequestGate
}

// SubRequestGate keeps a page's requests away from sites that are paused. It is safe for concurrent use.
// Its errors fail one request, and one that wraps ErrRenderLater ends the fetch.
type SubRequestGate interface {
	Admit(ctx context.Context, r *Request) error
	Observe(ctx context.Context, r *Request, response *task.FetchResult) error
}

// ErrRenderLater means that a page needs a site that is paused.
var ErrRenderLater = errors.New("the page cannot be rendered now")

// CookieJar holds one job's cookies. It is safe for concurrent use.
type CookieJar interface {
	// Cookies returns what a request to u carries, in the order to send it.
	Cookies(ctx context.Context, u task.URL) ([]Cookie, error)
	// SetCookies takes the Set-Cookie lines of a response from u.
	SetCookies(ctx context.Context, u task.URL, lines []string) error
}

// Cookie is a cookie that applies to some URL.
type Cookie struct {
	Name, Value string
	// HTTPOnly cookies are hidden from a page's scripts.
	HTTPOnly bool
}

// ProxyRejecter is a PageFetcher that can be told, after a fetch, that the site has banned its proxy.
type ProxyRejecter interface {
	// RejectProxy takes a result's Proxy.
	RejectProxy(proxy string)
}

// ErrOverloaded means that this machine lacks a resource, such as file descriptors or
// disk. It is no fault of the task, which waits and uses up no attempt.
var ErrOverloaded = errors.New("this worker is out of resources")
