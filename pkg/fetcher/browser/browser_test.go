package browser_test

import (
	"bytes"
	"errors"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/render/rendertest"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/browser"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func newDownloader(t testing.TB) fetcher.Downloader {
	d, err := browser.New(browser.Config{HTTP: rendertest.HTTP(t), Tabs: 1})
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { d.Close() })
	return d
}

func TestDownloader(t *testing.T) {
	scratch, err := os.MkdirTemp("", "browser") // a test's own folder has too long a path for the browser's socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	t.Setenv("TMPDIR", scratch)
	d := newDownloader(t)
	if started := rendertest.Descendants(t, os.Getpid()); len(started) > 0 {
		t.Errorf("%d processes run before the first page", len(started))
	}
	rendertest.Suite(t, fetcher.Browser, d)
	t.Run("skip, frames and screenshot", func(t *testing.T) { testAssets(t, d) })
	t.Run("actions", func(t *testing.T) { rendertest.Actions(t, d) })
	t.Run("timers", func(t *testing.T) { testTimers(t, d) })
	t.Run("isolation", func(t *testing.T) { testIsolation(t, d) })
	t.Run("memory hog", func(t *testing.T) { rendertest.MemoryHog(t, d) })
	t.Run("crash", func(t *testing.T) { rendertest.Crash(t, d) })

	children := rendertest.Descendants(t, os.Getpid())
	d.Close()
	rendertest.WantGone(t, children)
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left in the temporary directory: %v", left)
	}
}

func testAssets(t *testing.T, d fetcher.Downloader) {
	site := rendertest.NewSite(t)
	site.Serve("/frame", `<script>parent.done('frame')</script>`)
	url := site.Serve("/page", rendertest.Page(`
		<style>@font-face { font-family: f; src: url(/font) } body { font-family: f; background: #00f }</style>
		Text<img src="/image"><video src="/video" autoplay></video><iframe src="/frame"></iframe>`))
	client := rendertest.NewClient(t, d, rendertest.Done)
	client.Settings.Render.Skip = []string{"images", "fonts", "media"}
	client.Settings.Render.Screenshot = true

	got := client.Get(url).Want(rendertest.Finished("frame"))
	for _, path := range []string{"/image", "/font", "/video", "/favicon.ico"} {
		if len(site.Requests(path)) > 0 {
			t.Errorf("%s was requested", path)
		}
	}
	picture, err := png.Decode(bytes.NewReader(got.Screenshot.Body))
	if err != nil {
		t.Fatal(err)
	}
	if red, _, blue, _ := picture.At(1000, 500).RGBA(); red > 0x1000 || blue < 0xf000 {
		t.Errorf("the screenshot has %v where the page is blue", picture.At(1000, 500))
	}

	rendertest.NewClient(t, d, rendertest.Done).Get(url)
	site.Request(t, "/image")
}

// testTimers has a stream of events too, which would stop the page's clock for good.
func testTimers(t *testing.T, d fetcher.Downloader) {
	site := rendertest.NewSite(t)
	site.Serve("/price.txt", "42")
	site.HandleFunc("/events", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	client := rendertest.NewClient(t, d, "")
	client.Settings.Render.Wait, client.Settings.Render.Screenshot = fetcher.WaitIdle, true
	got := client.Get(site.Serve("/page", rendertest.Script(`
		setTimeout(() => fetch('/price.txt').then(r => r.text()).then(price => setTimeout(done, 1000, price)), 3000);
		setTimeout(done, 60000, 'late')`)))
	if got.Want(rendertest.Finished("42")); strings.Contains(got.HTML, rendertest.Finished("late")) || !got.Screenshot.HasBody() {
		t.Errorf("got %s", got.HTML)
	}
	client.Settings.Render.Screenshot = false
	client.Get(site.Serve("/stream", rendertest.Script(`
		setInterval(() => Date.now() > performance.timeOrigin + 4500 && (window.stream ??= new EventSource('/events')), 100); done(1)`)))
}

func testIsolation(t *testing.T, d fetcher.Downloader) {
	url := rendertest.NewSite(t).Serve("/page", rendertest.Script(`
		done('[' + document.cookie + '] ' + localStorage.length);
		document.cookie = 'seen=1';
		localStorage.seen = 1`))
	for range 2 {
		rendertest.NewClient(t, d, rendertest.Done).Get(url).Want(rendertest.Finished("[] 0"))
	}
}

func TestKilledWorkerLeavesNoChild(t *testing.T) { rendertest.KilledWorker(t, newDownloader) }

func TestNoChromium(t *testing.T) {
	_, err := browser.New(browser.Config{Path: filepath.Join(t.TempDir(), "chromium")})
	if !errors.Is(err, browser.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestBrokenChromium(t *testing.T) {
	d, err := browser.New(browser.Config{HTTP: rendertest.HTTP(t), Path: "false"})
	if err != nil {
		t.Skip(err)
	}
	defer d.Close()
	rendertest.NewClient(t, d, "").WantFailure(rendertest.NewSite(t).Serve("/page", "<p>"), task.KindRender, "did not start")
}
