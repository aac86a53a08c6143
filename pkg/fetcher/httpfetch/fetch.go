package httpfetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/content"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/http1"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/proxy"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// maxRedirectBody is how much is read of the body of a redirect that will be followed.
const maxRedirectBody = 64 << 10

// exchange is one request and its response.
type exchange struct {
	*siteFetcher
	*fetcher.Request
	settings *fetcher.Settings
	// anonymous withholds the site's credentials.
	anonymous bool
	// forIssuer marks the fetch of a missing intermediate, which starts no further one.
	forIssuer bool
	message   message
	via       *url.URL
	// borrowed says that via goes back to the site's provider.
	borrowed bool
	result   *task.FetchResult

	began      time.Time
	watchdog   watchdog
	sent       bool
	viaOutcome proxy.Outcome
	setCookies []string

	// server is the address that AdmitServer last agreed to.
	server netip.Addr
	conn   *conn
	// finish ends the response, and reports whether its connection can serve another.
	finish func() (reusable bool)
}

func (f *siteFetcher) Fetch(ctx context.Context, r *fetcher.Request) (*task.FetchResult, error) {
	x := &exchange{siteFetcher: f, Request: r, settings: f.site.Settings, viaOutcome: proxy.Untried}
	if err := x.prepare(ctx); err != nil {
		return nil, err
	}
	defer x.returnProxy()
	if err := x.chooseProxy(ctx); err != nil {
		return nil, err
	}

	err := x.run(ctx)
	if refusal, ok := errors.AsType[notAdmittedError](err); ok {
		return nil, refusal.error
	}
	if len(x.setCookies) > 0 && x.usesJar() {
		err = cmp.Or(err, jarError(r.Jar.SetCookies(ctx, r.URL, x.setCookies)))
	}
	if err == nil {
		return x.result, nil
	}
	x.result.Close()
	x.result.Page, x.result.Digest, x.result.MovedTo = nil, "", ""
	if ctx.Err() != nil {
		return x.result, ctx.Err()
	}
	if x.sent && !r.Task.Repeatable() && errors.Is(err, fetcher.ErrOverloaded) { // which would have it sent again
		return x.result, task.Errorf(task.KindInterrupted, "the request was sent, but its answer was lost: %v", err)
	}
	return x.result, err
}

// prepare builds the message, and starts the result.
func (x *exchange) prepare(ctx context.Context) error {
	if refusal := x.settings.Permits(x.URL); refusal != nil {
		return refusal
	}
	if err := x.compose(ctx); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	x.result = &task.FetchResult{FinalURL: x.URL.String(), Method: x.message.method, RequestHeaders: x.message.shown()}
	return nil
}

func (x *exchange) run(ctx context.Context) error {
	x.began = time.Now()
	x.result.FetchedAt = x.began.UTC()
	x.watchdog.start(ctx, x.began, &x.settings.Timeouts)
	defer x.watchdog.stop()

	response, err := x.roundTrip()
	if err == nil {
		err = x.receive(response)
	}
	x.release()
	x.result.Timing.Total = millisecondsSince(x.began)
	if _, refused := errors.AsType[notAdmittedError](err); err == nil || refused {
		return err
	}
	if ctx.Err() != nil {
		x.viaOutcome = proxy.Untried
	} else if timeout, ok := errors.AsType[*task.Error](context.Cause(x.watchdog.ctx)); ok {
		timeout.Unsent = !x.sent
		if x.viaOutcome == proxy.Failed {
			return x.proxyError(timeout)
		}
		return timeout
	}
	return err
}

func (x *exchange) receive(response content.Response) (err error) {
	if response.Status == http.StatusProxyAuthRequired && x.forwarded() {
		x.viaOutcome = proxy.Failed
		return task.Errorf(task.KindProxy, "proxy %s: %v", x.result.Proxy, proxy.ErrCredentials)
	}
	x.viaOutcome, x.setCookies = proxy.Worked, response.Header["Set-Cookie"]
	if err := x.describe(response.Status, response.Header); err != nil {
		return err
	}
	if http1.Bodiless(x.message.method, response.Status) {
		return x.checkComplete(response, noBody)
	}

	options := content.Options{
		MaxSize: int64(x.settings.MaxSizeFor(x.Task)), MaxWireSize: int64(x.settings.MaxWireSize), KeepFirst: x.KeepFirst,
		Charset: cmp.Or(x.Task.Charset, x.settings.Charset), FallbackCharset: x.settings.FallbackCharset,
		Binary: x.Task.Binary || x.settings.Binary, Budget: x.bodies, KeepInflated: x.WillRead,
	}
	body := &pacedBody{x: x, from: response.Body}
	response.Body = body
	passing := x.result.MovedTo != "" && x.settings.Redirects.Follow
	if passing {
		options.MaxSize, options.MaxWireSize = maxRedirectBody, 0
	}
	x.result.Page, x.result.Digest, err = content.Read(x.watchdog.ctx, response, options)
	if passing { // like a browser, ignore any fault in the body of a redirect that is followed
		return nil
	}
	// A part of a compressed body looks corrupt, but the cause is that it is a part.
	if cause, ok := errors.AsType[*task.Error](err); ok && cause.Kind == task.KindCorrupt {
		return cmp.Or(x.checkComplete(response, noBody), err)
	}
	if err != nil {
		return err
	}
	return x.checkComplete(response, body.size)
}

// release hands the connection back, or closes it. It may be called again.
func (x *exchange) release() {
	if x.conn != nil {
		reusable, leadsOn := x.finish != nil && x.finish(), x.leadsOn()
		if x.Last && x.result.Status != 0 && x.result.MovedTo == "" && x.conn.key.tls != nil {
			x.conn.key.tls.forgetSessions(serverName(x.URL.Host))
		}
		x.pool.put(x.conn, reusable && (leadsOn || !x.Last), leadsOn)
		x.conn, x.finish = nil, nil
	}
}

// leadsOn reports whether another request is likely to want the connection in a moment:
// the page after its robots.txt, or the target of a redirect.
func (x *exchange) leadsOn() bool {
	if target := x.result.MovedTo; target != "" {
		return x.conn.http2 != nil || strings.HasPrefix(target, x.URL.Origin()+"/")
	}
	return x.KeepFirst > 0
}

func (x *exchange) usesJar() bool { return x.Jar != nil && x.settings.CookieJar }

// jarError blames this worker for a jar that fails, unless the jar names a kind.
func jarError(err error) error {
	if _, kinded := errors.AsType[*task.Error](err); err == nil || kinded {
		return err
	}
	return fmt.Errorf("%w: the cookie jar: %w", fetcher.ErrOverloaded, err)
}

func millisecondsSince(start time.Time) float64 {
	return float64(time.Since(start).Microseconds()) / 1000
}
