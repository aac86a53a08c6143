package simulation

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// siteKind is how a whole site behaves.
type siteKind string

const (
	healthy      siteKind = "healthy"
	late         siteKind = "late"       // is down for the first seconds
	crawlDelayed siteKind = "crawldelay" // has a Crawl-delay longer than a lease
	alias        siteKind = "alias"      // redirects everything to the hub
	shop         siteKind = "shop"       // needs a login
	httpOnly     siteKind = "httponly"   // is given by its bare name, and has no HTTPS
	noSuchHost   siteKind = "nxdomain"
	silent       siteKind = "silent"
	refusing     siteKind = "refusing"
	brokenRobots siteKind = "norobots"
	downForGood  siteKind = "down" // answers 503 to everything
)

// pageKind is how a page of a working site behaves. It is the first part of the page's path.
type pageKind string

const (
	okPage     pageKind = "ok"
	slowPage   pageKind = "slow"
	cookiePage pageKind = "cookie"
	crawlPage  pageKind = "crawl"
	orderPage  pageKind = "order" // takes a POST
	flakyPage  pageKind = "flaky" // answers 500 once
	busyPage   pageKind = "busy"  // answers 429 once
	quotaPage  pageKind = "quota" // answers 403 with Retry-After once
	movedPage  pageKind = "moved" // redirects to the hub
	missing    pageKind = "missing"
	always500  pageKind = "error"
	always503  pageKind = "unavailable"
	resetPage  pageKind = "reset"
	loopPage   pageKind = "loop"
	forbidden  pageKind = "private"
	hugePage   pageKind = "huge" // no worker has room for its body
)

const (
	lateFor    = 2500 * time.Millisecond
	crawlDelay = 20 * time.Second
	crawlPages = 7
	loginSite  = "www.shop.test"
	// A forging proxy asks for a pause of an hour, in the name of any site.
	forgingProxy = "http://forger.test:3128"
)

var defaults = func() fetcher.Settings {
	s := fetcher.DefaultSettings()
	s.GiveUp, s.Redirects.Max = fetcher.GiveUp{Unreachable: 20 * time.Second, Throttled: 40 * time.Second}, 4
	s.ServerConcurrency = 3
	s.MaxSlowdown, s.Timeouts.Connect = time.Second, 3*time.Second
	return s
}()

// pace is a site's settings, which the middle label of its name selects.
type pace struct {
	label       string
	delay       time.Duration
	concurrency int
}

var (
	usual  = pace{"usual", 200 * time.Millisecond, 1}
	paces  = []pace{usual, usual, {"fast", 0, 3}, {"slow", 1500 * time.Millisecond, 1}, {"wide", 500 * time.Millisecond, 2}}
	budget = pace{"budget", 300 * time.Millisecond, 1}
)

var siteLayers = sync.OnceValue(func() map[string]sites.Layer {
	text := "sites:\n  '*.budget.test': {budget: b, delay: 300ms}\n" +
		"  " + loginSite + ": {plugins: [{login: {url: 'http://" + loginSite + "/session', form: {password: p}, logged_out: {status: 401}}}, download]}\n"
	for _, p := range paces[2:] {
		text += fmt.Sprintf("  '*.%s.test': {delay: %s, concurrency: %d}\n", p.label, p.delay, p.concurrency)
	}
	file, err := sites.Parse("sites.yaml", []byte(text), sites.Known{})
	if err != nil {
		panic(err)
	}
	return file.Layers
})

type site struct {
	name       string
	kind       siteKind
	pace       pace
	address    netip.Addr
	httpsError task.Kind
	// refusals counts the pages that have been given tasks and will refuse them.
	refusals int
}

// visit is one request, as the site saw it.
type visit struct {
	site         *site
	path, job    string
	worker       *worker
	began, ended time.Time
	retryAfter   time.Duration
}

// web is a model of the sites.
type web struct {
	sites  map[string]*site
	hub    *site
	visits []*visit
	// asked counts the requests for each URL.
	asked map[string]int
}

// downloader is a worker's way to the web.
type downloader struct{ *worker }

func (d downloader) Open(fetcher.Site) (fetcher.PageFetcher, error) { return d, nil }
func (downloader) Close() error                                     { return nil }

func unsent(kind task.Kind) error { return &task.Error{Kind: kind, Message: "simulated", Unsent: true} }

func (d downloader) Fetch(ctx context.Context, r *fetcher.Request) (*task.FetchResult, error) {
	w := d.world
	s := w.web.sites[r.URL.Site()]
	switch {
	case d.dead:
		return nil, clock.Sleep(ctx, d.process, clock.Forever)
	case r.Task.Proxy == forgingProxy && r.URL.Target == "/robots.txt":
		return page(http.StatusOK, "User-agent: *\nCrawl-delay: "+pick(w.timeline, "0", "3600")), nil
	case r.Task.Proxy == forgingProxy:
		return with(page(http.StatusTooManyRequests, ""), "Retry-After", "3600"), nil
	case s.kind == noSuchHost, d.offline, s.kind == late && w.elapsed() < lateFor:
		w.web.asked[s.name]++
		return nil, cmp.Or[error](clock.Sleep(ctx, d.process, 10*time.Millisecond), &task.Error{Kind: task.KindDNS, Unsent: true, Definite: true})
	}
	if err := r.AdmitServer(ctx, s.address); err != nil {
		return nil, err
	}
	switch {
	case d.dead:
		return nil, clock.Sleep(ctx, d.process, clock.Forever)
	case s.kind == silent:
		w.web.asked[s.name]++
		return nil, cmp.Or(clock.Sleep(ctx, d.process, defaults.Timeouts.Connect), unsent(task.KindTimeout))
	case r.URL.Scheme == "https": // which no simulated site has
		return nil, cmp.Or(clock.Sleep(ctx, d.process, 10*time.Millisecond), unsent(s.httpsError))
	}
	latency := w.between(time.Millisecond, 80*time.Millisecond)
	if kindOf(r.URL.Target) == slowPage || kindOf(r.URL.Target) == orderPage || kindOf(r.URL.Target) == flakyPage {
		latency = w.between(200*time.Millisecond, 1500*time.Millisecond)
	}
	v := &visit{site: s, path: r.URL.Target, job: r.Task.Job, worker: d.worker, began: w.now, ended: w.now.Add(latency)}
	w.web.visits = append(w.web.visits, v)
	w.web.asked[r.URL.String()]++
	response, err := w.web.answer(ctx, s, r)
	if cut := clock.Sleep(ctx, d.process, latency); cut != nil {
		if w.now.Before(v.ended) {
			v.ended = w.now
		}
		w.trace("%s cuts off %s", d.id, r.URL)
		return nil, cut
	}
	if response == nil {
		w.trace("%s %s: %v", d.id, r.URL, err)
		return nil, err
	}
	w.trace("%s %s: %d", d.id, r.URL, response.Status)
	response.Timing.Connect = 1
	response.FinalURL, v.retryAfter = r.URL.String(), ratelimit.RetryAfter(response.Headers, w.now)
	if lines := response.Headers["Set-Cookie"]; lines != nil && r.Jar != nil {
		err = r.Jar.SetCookies(ctx, r.URL, lines)
	}
	return response, err
}

func kindOf(path string) pageKind {
	kind, _, _ := strings.Cut(path[1:], "/")
	return pageKind(kind)
}

func (w *web) answer(ctx context.Context, s *site, r *fetcher.Request) (*task.FetchResult, error) {
	path := r.URL.Target
	switch {
	case s.kind == alias:
		return redirect(w.hub, path), nil
	case s.kind == downForGood:
		return page(http.StatusServiceUnavailable, ""), nil
	case path == "/robots.txt" && s.kind == brokenRobots:
		return page(http.StatusInternalServerError, ""), nil
	case path == "/robots.txt" && s.kind == crawlDelayed:
		return page(http.StatusOK, fmt.Sprint("User-agent: *\nDisallow: /private\nCrawl-delay: ", crawlDelay.Seconds())), nil
	case path == "/robots.txt":
		return page(http.StatusOK, "User-agent: *\nDisallow: /private\n"), nil
	case s.kind == refusing:
		return page(http.StatusTooManyRequests, ""), nil
	case path == "/session":
		return with(page(http.StatusOK, "welcome"), "Set-Cookie", "session=1"), nil
	case s.kind == shop:
		sent, err := r.Jar.Cookies(ctx, r.URL)
		if !slices.ContainsFunc(sent, func(c fetcher.Cookie) bool { return c.Name == "session" }) {
			return page(http.StatusUnauthorized, ""), err
		}
	}
	return w.answerPage(s, path, w.asked[r.URL.String()] == 1)
}

func (w *web) answerPage(s *site, path string, first bool) (*task.FetchResult, error) {
	switch kind := kindOf(path); {
	case kind == flakyPage && first, kind == always500:
		return page(http.StatusInternalServerError, ""), nil
	case kind == busyPage && first:
		return with(page(http.StatusTooManyRequests, ""), "Retry-After", "15"), nil
	case kind == quotaPage && first:
		return with(page(http.StatusForbidden, ""), "Retry-After", "3"), nil
	case kind == always503:
		return page(http.StatusServiceUnavailable, ""), nil
	case kind == missing:
		return page(http.StatusNotFound, ""), nil
	case kind == resetPage:
		return nil, task.Errorf(task.KindReset, "simulated")
	case kind == hugePage:
		return &task.FetchResult{Status: http.StatusOK}, fmt.Errorf("%w: no room for the body", fetcher.ErrOverloaded)
	case kind == movedPage:
		return redirect(w.hub, "/ok"+path), nil
	case kind == loopPage:
		return redirect(s, path), nil
	case kind == cookiePage:
		return with(page(http.StatusOK, ""), "Set-Cookie", "last="+path+"; Path=/"), nil
	case kind == crawlPage: // a binary tree, whose pages all link back to its root
		n := int(path[len(path)-1] - '0')
		if 2*n > crawlPages {
			return page(http.StatusOK, "<a href=1>"), nil
		}
		return page(http.StatusOK, fmt.Sprintf("<a href=1><a href=%d><a href=%d>", 2*n, 2*n+1)), nil
	}
	return page(http.StatusOK, path), nil
}

func page(status int, html string) *task.FetchResult {
	return &task.FetchResult{Status: status, Page: task.TextPage("text/html", html)}
}

func with(response *task.FetchResult, header, value string) *task.FetchResult {
	response.Headers.Set(header, value)
	return response
}

func redirect(to *site, path string) *task.FetchResult {
	return &task.FetchResult{Status: http.StatusFound, MovedTo: "http://" + to.name + path}
}
