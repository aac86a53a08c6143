package api

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "`folder` to save each view in, at both widths")

// console is a tab of Chromium, which can reach nothing but loopback.
type console struct {
	*testing.T
	tab context.Context
}

func openConsole(t *testing.T, url string) *console {
	allocator, stop := chromedp.NewExecAllocator(t.Context(), chromedp.ExecPath("chromium"), chromedp.Flag("headless", true),
		chromedp.Flag("no-sandbox", true), chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(func() { closeTab(); stop() })
	must(0, chromedp.Do(tab, chromedp.Navigate(url)))
	return &console{t, tab}
}

// eval returns "" while a page is loading.
func (c *console) eval(expression string) string {
	value, _ := chromedp.Run(c.tab, chromedp.Evaluate[string]("String("+expression+")"))
	return value
}

func (c *console) text() string { return c.eval("document.body.innerText") }

func (c *console) shows(parts ...string) {
	c.Helper()
	defer func() {
		if c.Failed() {
			c.Log(c.text())
		}
	}()
	for _, part := range parts {
		testenv.Eventually(c, "the page shows "+part, func() bool { return strings.Contains(c.text(), part) })
	}
}

// press uses a link or button by the keyboard, once it is there.
func (c *console) press(within, label string) {
	c.Helper()
	testenv.Eventually(c, "there is "+label, func() bool {
		return c.eval(fmt.Sprintf(`([...document.querySelectorAll("%s :is(a, button)")].find(e => e.innerText === %q)?.focus(), document.activeElement.innerText)`, within, label)) == label
	})
	must(0, chromedp.Do(c.tab, chromedp.KeyEvent(kb.Enter)))
}

func (c *console) fill(name, text string) {
	c.Helper()
	testenv.Eventually(c, "there is a field "+name, func() bool {
		return c.eval(fmt.Sprintf(`document.querySelector("[name=%s]").value = %q`, name, text)) == text
	})
}

// fits checks that nothing is off the side of a wide or a narrow screen.
func (c *console) fits(view string) {
	c.Helper()
	for _, width := range []int64{390, 1280} {
		must(0, chromedp.Do(c.tab, chromedp.EmulateViewport(width, 800)))
		testenv.Eventually(c, fmt.Sprint(view, " fits in ", width), func() bool {
			return c.eval(fmt.Sprintf(`[...document.querySelectorAll("html, td, button, input, nav a")].every(e => e.getBoundingClientRect().right <= %d) &&
				document.documentElement.scrollWidth <= %[1]d`, width)) == "true"
		})
		if *screenshots != "" {
			must(0, os.WriteFile(filepath.Join(*screenshots, fmt.Sprint(view, "-", width, ".png")), must(chromedp.Run(c.tab, chromedp.FullScreenshot(100))), 0o600))
		}
	}
}

func TestConsole(t *testing.T) {
	t.Parallel()
	server, web := onFleet(t, testenv.StartFleet(t)), startSites(t)
	server.fleet.ApplySites("defaults: {delay: 0s, timeouts: {header: 5m, total: 5m}}")
	c := openConsole(t, server.url)
	c.fill("token", "wrong")
	c.press("main", "Sign in")
	c.shows("valid token")
	c.fill("token", mainToken)
	c.press("main", "Sign in")
	c.shows("No jobs")

	long := web.Origins[0] + "/status/403/" + strings.Repeat("long-", 60) + "end"
	c.press("header", "New job")
	c.fill("job", "prices")
	c.fill("tasks", strings.Join(append(append(web.urls(1, "/p/", 120), web.urls(2, "/slow?", 3)...), long), "\n"))
	c.press("main", "Start")
	c.shows("0 of 124", "no worker")
	if strings.Contains(c.text(), "No site") {
		t.Errorf("with no worker, nothing is known of sites:\n%s", c.text())
	}
	worker := server.fleet.StartWorker()
	c.shows("121 of 124", "status 403", long, "/slow?0")
	c.fits("job")

	c.eval(`getSelection().selectAllChildren(document.querySelector("main h1"))`)
	c.press("tbody", "Cancel")
	c.press("dialog", "Go back")
	c.press("tbody", "Pause")
	c.shows("Paused on " + web.Hosts[2])
	equal(server, "cancelled sites", len(server.job("prices").CancelledSites), 0)
	for view, part := range map[string]string{"Jobs": "prices", "Sites": web.Hosts[2], "Workers": "/slow?0"} {
		c.press("header", view)
		testenv.Eventually(t, view+" is open", func() bool { return c.eval(`document.querySelector("[aria-current]").innerText`) == view })
		c.shows(part)
		c.fits(strings.ToLower(view))
	}

	c.eval(`location.hash = "#/jobs/prices/results?outcome=ok"`)
	c.press("main", "Next")
	c.shows("First", "/p/30")
	must(0, chromedp.Do(c.tab, chromedp.Reload()))
	c.shows("First", "/p/30")
	c.fits("results")
	c.press("main", web.Origins[1]+"/p/30")
	c.shows("Content-Type: text/html", "/p/30</title>")

	c.press("header", "Try a URL")
	c.fill("url", web.Origins[3]+"/moved")
	c.press("main", "Fetch")
	c.shows("302", "first byte", "<script>document.title")
	equal(server, "title", c.eval("document.title"), "Fetchpoint")
	c.fits("try")

	viewer := serve(t, server.fleet.Seeder("ui", "--listen", "127.0.0.1:0"))
	must(0, chromedp.Do(c.tab, chromedp.Navigate(viewer.url+"/#/jobs/prices")))
	c.shows("121 of 124")
	equal(server, "controls in the read-only form", c.eval(`document.querySelectorAll("[data-path], [data-writes]:not([hidden])").length`), "0")
	viewer.send(403, "GET /view/v1/jobs/prices/results", "")

	must(0, chromedp.Do(c.tab, chromedp.Navigate(server.url+"/#/jobs/prices")))
	c.press("main", "Remove")
	c.shows("cannot be undone")
	c.press("dialog", "Remove")
	c.shows("Results a second")
	testenv.Eventually(t, "the job's row is gone", func() bool { return !strings.Contains(c.text(), "prices") })
	worker.Kill()
	server.fleet.NATS.Kill()
	c.shows("Not up to date: NATS")
	c.fits("outage")
}
