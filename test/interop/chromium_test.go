package interop

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// chromium is one tab, which can reach nothing but loopback.
type chromium struct {
	t   *testing.T
	tab context.Context

	mu sync.Mutex
	// asked has the URL of each request of the current page, and failed those that got no success.
	asked  map[network.RequestID]string
	failed map[network.RequestID]bool
}

func startChromium(t *testing.T) *chromium {
	allocator, stop := chromedp.NewExecAllocator(t.Context(), chromedp.ExecPath("chromium"), chromedp.Flag("headless", true),
		chromedp.Flag("no-sandbox", true), chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(func() { closeTab(); stop() })
	c := &chromium{t: t, tab: tab, asked: map[network.RequestID]string{}, failed: map[network.RequestID]bool{}}
	must(0, chromedp.Do(tab))
	must(0, chromedp.Listen(tab, func(event any) {
		c.mu.Lock()
		defer c.mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			c.asked[e.RequestID] = e.Request.URL
		case *network.EventResponseReceived:
			c.failed[e.RequestID] = e.Response.Status >= 400
		case *network.EventLoadingFailed:
			c.failed[e.RequestID] = true
		}
	}))
	return c
}

func (c *chromium) eval(expression string) string {
	c.t.Helper()
	value, err := chromedp.Run(c.tab, chromedp.Evaluate[string](expression, func(p *runtime.EvaluateParams) { p.AwaitPromise = new(true) }))
	if err != nil {
		c.t.Fatalf("%.80s: %v", expression, err)
	}
	return value
}

// view is a page as Chromium shows it.
type view struct {
	// looks changes if a style sheet, font, image or script is missing.
	looks          string
	loaded, failed []string
}

const looks = `(document => document.fonts.ready.then(() => JSON.stringify([
	document.title, document.body.innerText.length, document.querySelectorAll("body *").length, document.body.scrollHeight,
	document.defaultView.getComputedStyle(document.body).fontFamily, [...document.images].filter(image => !image.naturalWidth).length,
	[...document.fonts].filter(font => font.status == "loaded").length,
])))`

func (c *chromium) show(url string) view { return c.look(url, looks+"(document)") }

// showFramed shows a page in a frame that fills a page of an origin, as replay tools do.
func (c *chromium) showFramed(origin, url string) view {
	return c.look(origin+"/", fmt.Sprintf(`new Promise(resolve => {
		const frame = Object.assign(document.createElement("iframe"), { src: %q, onload: () => resolve(frame.contentDocument) })
		frame.style = "position: fixed; inset: 0; width: 100vw; height: 100vh; border: 0"
		document.body.replaceChildren(frame)
	}).then(%s)`, url, looks))
}

func (c *chromium) look(url, expression string) (v view) {
	c.t.Helper()
	must(0, chromedp.Do(c.tab, chromedp.Navigate("about:blank")))
	c.mu.Lock()
	clear(c.asked)
	c.mu.Unlock()
	if err := chromedp.Do(c.tab, chromedp.Navigate(url)); err != nil {
		c.t.Fatalf("%s: %v", url, err)
	}
	v.looks = c.eval(expression)
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, url := range c.asked {
		url, _, _ = strings.Cut(url, "#")
		switch {
		case strings.HasPrefix(url, "data:"), strings.HasSuffix(url, "/favicon.ico"):
		case c.failed[id]:
			v.failed = append(v.failed, url)
		default:
			v.loaded = append(v.loaded, url)
		}
	}
	slices.Sort(v.loaded)
	return v
}

func (c *chromium) cookies() (pairs []string) {
	for _, cookie := range must(chromedp.Call(c.tab, network.GetCookies, network.GetCookiesParams{})).Cookies {
		pairs = append(pairs, cookie.Name+"="+cookie.Value)
	}
	return pairs
}

// loadWACZ has wabac, a service worker, replay an archive, and returns what to put before an archived URL.
func (c *chromium) loadWACZ(origin, path string) (prefix string) {
	c.show(origin + "/")
	reply := c.eval(fmt.Sprintf(`(async () => {
		const workers = navigator.serviceWorker
		await workers.register("/sw.js")
		const { active } = await workers.ready
		return new Promise(resolve => {
			workers.onmessage = ({ data }) => (data.msg_type == "collAdded" || data.error) && resolve(data.error ?? "added")
			active.postMessage({ msg_type: "addColl", name: "site", file: { sourceUrl: %q } })
		})
	})()`, origin+path))
	if reply != "added" {
		c.t.Fatalf("wabac cannot load the archive: %s", reply)
	}
	return origin + "/w/site/mp_/"
}
