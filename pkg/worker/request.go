package worker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// purpose is why a request is made.
type purpose int

const (
	forPage   purpose = iota // the task's own
	forPoint                 // a point's, such as a login
	forRobots                // robots.txt
)

// Download makes the task's request. It is part of plugins.Runtime.
func (e *errand) Download(ctx context.Context, t *task.Task) (*task.FetchResult, error) {
	r, err := fetcher.NextRequest(t)
	if err != nil {
		return nil, err
	}
	if since := t.Since; since != nil && leadsOn(t) { // a 304 would hide its links
		r.Task.Since = &task.Validators{Digest: since.Digest}
	}
	result, err := e.request(ctx, r, forPage)
	if err == nil && (result.MovedTo == "" || !e.home.Redirects.Follow) {
		e.kit.Settings.Judge(result)
	}
	return result, err
}

func leadsOn(t *task.Task) bool {
	if t.Sitemap || t.Crawl == nil {
		return t.Sitemap
	}
	return t.State.Depth < t.Crawl.Depth || t.Crawl.Assets
}

// Visit makes a point's own request. It is part of plugins.Runtime.
func (e *errand) Visit(ctx context.Context, t *task.Task) (*task.FetchResult, error) {
	own := *t
	own.Job = e.job.Name
	return e.kit.Settings.Do(ctx, func(ctx context.Context, r *fetcher.Request) (*task.FetchResult, error) {
		result, err := e.request(ctx, r, forPoint)
		if err == nil && refuses(result.Status) {
			result.Close()
			return nil, e.afterRefusal(e.token, e.kit.Settings, result.Status)
		}
		return result, err
	}, &own, nil)
}

// Call asks a remote point. It is part of plugins.Runtime.
func (e *errand) Call(ctx context.Context, name string, request []byte) ([]byte, error) {
	reply, err := e.w.broker.Fleet.Call(ctx, name, request)
	if err != nil && !e.w.broker.Connected() {
		e.trouble = err
	} else if err != nil && ctx.Err() == nil { // the service may be restarting
		err = &plugins.Retry{Cause: task.AsError(err, task.KindPlugin)}
	}
	return reply, err
}

// call is one request with all that it needs.
type call struct {
	*fetcher.Request
	purpose purpose
	kit     *siteKit
	token   *token
	// must is set if handing the task back would undo earlier requests.
	must bool
}

// request is the one way to the web. It holds a token of the URL's site throughout.
func (e *errand) request(ctx context.Context, r *fetcher.Request, why purpose) (*task.FetchResult, error) {
	return e.requestUnder(ctx, call{Request: r, purpose: why, kit: e.kit, token: e.token, must: e.requests > 0})
}

// requestUnder makes a call, with its kit and token if those are the right ones for the URL.
func (e *errand) requestUnder(ctx context.Context, c call) (*task.FetchResult, error) {
	site := c.URL.Site()
	if site != c.kit.Name {
		kit, release, err := e.w.openSite(site)
		if err != nil {
			return nil, err
		}
		defer release()
		c.kit = kit
	}
	if refusal := cmp.Or(e.home.Permits(c.URL), c.kit.Settings.Permits(c.URL)); refusal != nil {
		return nil, refusal
	}
	if key := e.w.rules.tokenKey(site); key == e.token.Key {
		c.token = e.token
	} else if key != c.token.Key {
		borrowed, err := e.w.borrow(ctx, site)
		if err != nil {
			return nil, e.own(err)
		}
		defer borrowed.release(0)
		c.token, c.must = borrowed, true
	}
	if err := e.checkHealth(c); err != nil {
		return nil, err
	}
	if c.purpose == forPage {
		if err := e.checkRobots(ctx, c); err != nil {
			return nil, err
		}
	}
	result, err := e.send(ctx, c)
	if err = e.learnFrom(ctx, c, result, err); err != nil {
		result.Close()
	}
	return result, err
}

func (e *errand) send(ctx context.Context, c call) (*task.FetchResult, error) {
	downloader := fetcher.HTTP
	if c.purpose == forPage {
		downloader = cmp.Or(c.Task.Downloader, c.kit.Settings.Downloader)
	}
	f, err := c.kit.fetcher(downloader)
	if err != nil {
		if e.w.toolkit.downloaders[downloader] == nil {
			err = final{task.AsError(err, task.KindSettings)}
		}
		return nil, err
	}
	if c.Anonymous = c.Anonymous || !c.kit.Settings.Trusts(e.job.Name); c.purpose != forRobots && c.kit.Settings.CookieJar {
		if err := e.jar.load(ctx, c.URL); err != nil { // now, so that no wait for NATS comes after the lease is checked
			return nil, e.own(err)
		}
		c.Jar = &e.jar
	}
	if err := c.token.wait(ctx, c.must); err != nil {
		return nil, err
	}
	once := c.purpose == forPage && !c.Task.Repeatable()
	if once {
		if err := e.markSending(ctx); err != nil {
			return nil, err
		}
		if err := c.token.wait(ctx, true); err != nil {
			return nil, cmp.Or(e.unmark(), err)
		}
	}
	wasSent := e.sent
	e.sent = e.sent || once // before the fetch, which may panic
	result, err := fetchUnder(ctx, c, f)
	if failure := e.jar.takeFailure(); failure != nil && err != nil {
		err = e.own(failure)
	}
	cause, known := errors.AsType[*task.Error](err)
	if once && known && cause.Unsent {
		e.sent, err = wasSent, cmp.Or(e.unmark(), err)
	}
	if c.purpose != forRobots {
		e.requests++
	}
	if c.purpose == forPage {
		e.ownRequests++
		e.tried = e.tried || !known || cause.Kind.Outcome() != task.Blocked
	}
	if result != nil && result.Downloader == "" {
		result.Downloader = downloader
	}
	if result == nil && err == nil {
		err = task.Errorf(task.KindPlugin, "the %s downloader gave neither a result nor an error", downloader)
	}
	return result, err
}

func fetchUnder(ctx context.Context, c call, f fetcher.PageFetcher) (result *task.FetchResult, err error) {
	defer func() {
		// A request that the guard refused reached nobody, so the next need not wait.
		if cause, ok := errors.AsType[*task.Error](err); !ok || !cause.Unsent || cause.Kind != task.KindPrivateAddress {
			c.token.Used = time.Now()
		}
	}()
	return f.Fetch(ctx, c.Request)
}
