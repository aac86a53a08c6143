package browser

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/internal/web/render/proxy"
)

var (
	errBrowserDied = errors.New("the browser died")
	errTabCrashed  = errors.New("the page crashed its tab")
)

var skippable = map[string]network.ResourceType{
	"images": network.ResourceTypeImage, "fonts": network.ResourceTypeFont, "media": network.ResourceTypeMedia,
}

// tab is one page in a browser context, which is a blank profile with a proxy of its own.
type tab struct {
	*chromedp.Target
	visit *render.Visit
	proxy *proxy.Proxy
}

func (c *chromium) renderInTab(ctx context.Context, v *render.Visit) (render.Snapshot, error) {
	gate, err := proxy.Listen(loopback)
	if err != nil {
		return render.Snapshot{}, err
	}
	defer gate.Close()

	tabContext, closeTab := chromedp.NewContext(c.root, chromedp.WithNewBrowserContext(func(p *target.CreateBrowserContextParams) {
		p.ProxyServer, p.ProxyBypassList = gate.URL(gate.Addr().Port), proxy.Bypass
	}))
	defer closeTab()
	if err := chromedp.Do(tabContext); err != nil {
		return render.Snapshot{}, err
	}
	_, err = cdp.Call(ctx, c.browser(), browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorDeny, BrowserContextID: chromedp.FromContext(tabContext).BrowserContextID,
	})
	if err != nil {
		return render.Snapshot{}, err
	}

	before, err := c.memoryUsed(ctx)
	if err != nil {
		return render.Snapshot{}, err
	}
	c.firstUsage = cmp.Or(c.firstUsage, before)
	defer v.LimitMemory(func() int64 {
		now, _ := c.memoryUsed(c.root) // a dead browser fails the render by itself
		return now - before
	})()

	t := &tab{Target: chromedp.FromContext(tabContext).Target, visit: v, proxy: gate}
	var listeners sync.WaitGroup
	defer listeners.Wait()
	life, end := context.WithCancelCause(tabContext)
	defer end(nil)
	listen(life, &listeners, t, fetch.RequestPaused, func(e fetch.EventRequestPaused) { t.decide(life, e) })
	listen(life, &listeners, t, inspector.TargetCrashed, func(inspector.EventTargetCrashed) { end(errTabCrashed) })
	listen(life, &listeners, t, runtime.ExceptionThrown, t.reportException)
	listen(life, &listeners, t, page.JavascriptDialogOpening, func(page.EventJavascriptDialogOpening) {
		_, _ = cdp.Call(life, t, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{})
	})

	snapshot, err := t.render(life)
	return snapshot, cmp.Or(context.Cause(life), err)
}

func listen[E any](ctx context.Context, group *sync.WaitGroup, t *tab, event cdp.Event[E], handle func(E)) {
	events := cdp.Events(ctx, t, event)
	group.Go(func() {
		for e, err := range events {
			if err == nil {
				handle(e)
			}
		}
	})
}

func (t *tab) render(ctx context.Context) (snapshot render.Snapshot, err error) {
	if err := t.open(ctx); err != nil {
		return snapshot, err
	}
	snapshot, err = t.visit.Await(ctx, render.Browser{Evaluate: t.evaluate, SkipTime: t.skipTime})
	if err != nil {
		return snapshot, err
	}
	if t.visit.Settings.Render.Screenshot && !t.visit.Moved() {
		if snapshot.Screenshot, err = chromedp.CaptureScreenshot()(ctx, t.Target); err != nil {
			return snapshot, err
		}
	}
	return snapshot, t.keepCookies(ctx)
}

func (t *tab) evaluate(ctx context.Context, body string) (render.Probe, error) {
	return chromedp.Evaluate[render.Probe]("(() => {"+body+"\n})()")(ctx, t.Target)
}

// skipTime runs the page on virtual time, which stands still while a request is under way.
// It gives up on a request that outlasts the time to be skipped, such as a stream of events.
func (t *tab) skipTime(ctx context.Context, d time.Duration) error {
	waiting, stop := context.WithTimeout(ctx, d+render.QuietTime)
	defer stop()
	expiries := cdp.Events(waiting, t, emulation.VirtualTimeBudgetExpired)
	_, err := cdp.Call(ctx, t, emulation.SetVirtualTimePolicy, emulation.SetVirtualTimePolicyParams{
		Policy: emulation.VirtualTimePolicyPauseIfNetworkFetchesPending, Budget: new(float64(d.Milliseconds())), MaxVirtualTimeTaskStarvationCount: 100,
	})
	if err != nil {
		return err
	}
	for range expiries {
		break
	}
	return ctx.Err()
}

func (t *tab) open(ctx context.Context) error {
	patterns := []*fetch.RequestPattern{{ResourceType: network.ResourceTypeDocument}}
	for name, kind := range skippable {
		if slices.Contains(t.visit.Settings.Render.Skip, name) {
			patterns = append(patterns, &fetch.RequestPattern{ResourceType: kind})
		}
	}
	if _, err := cdp.Call(ctx, t, fetch.Enable, fetch.EnableParams{Patterns: patterns}); err != nil {
		return err
	}
	if _, err := cdp.Call(ctx, t, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{UserAgent: t.visit.UserAgent()}); err != nil {
		return err
	}
	entry, err := t.proxy.Show(ctx, t.visit)
	if err != nil {
		return err
	}
	navigation, err := cdp.Call(ctx, t, page.Navigate, page.NavigateParams{URL: entry})
	if err == nil && navigation.ErrorText != "" {
		return errors.New("the browser would not show the page: " + navigation.ErrorText)
	}
	return err
}

// decide keeps the tab on its page, and drops the kinds of resource that the site skips.
// Its calls fail only when the request or the tab is already gone.
func (t *tab) decide(ctx context.Context, e fetch.EventRequestPaused) {
	if e.ResourceType == network.ResourceTypeDocument {
		if e.FrameID != cdp.FrameID(t.TargetID) || !t.proxy.Shown() {
			_, _ = cdp.Call(ctx, t, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: e.RequestID})
			return
		}
		t.visit.Navigate(e.Request.Method, e.Request.URL+e.Request.URLFragment)
	}
	_, _ = cdp.Call(ctx, t, fetch.FailRequest, fetch.FailRequestParams{RequestID: e.RequestID, ErrorReason: network.ErrorReasonAborted})
}

func (t *tab) reportException(e runtime.EventExceptionThrown) {
	details := e.ExceptionDetails
	text := details.Text
	if details.Exception != nil {
		text, _, _ = strings.Cut(cmp.Or(details.Exception.Description, string(details.Exception.Value), text), "\n")
	}
	t.visit.Report("%s (%s:%d)", text, details.URL, details.LineNumber+1)
}

func (t *tab) keepCookies(ctx context.Context) error {
	found, err := cdp.Call(ctx, t, network.GetCookies, network.GetCookiesParams{URLs: []string{t.visit.URL.String()}})
	if err != nil {
		return err
	}
	var held []proxy.Cookie
	for _, c := range found.Cookies {
		held = append(held, proxy.Cookie{
			Name: c.Name, Value: c.Value, Path: c.Path, Domain: c.Domain, Secure: c.Secure, HTTPOnly: c.HTTPOnly, Expires: c.Expires,
		})
	}
	return t.proxy.KeepCookies(ctx, held)
}
