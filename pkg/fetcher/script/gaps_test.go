package script_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/render/rendertest"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/browser"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var gapCases = []struct {
	name, script string
	// broken is part of the error, if the render is to fail. reported and lacks are wanted in any case.
	broken, reported, lacks string
}{
	{name: "the page's own errors", script: `out.textContent = 'done'; window.indexedDB; setTimeout(() => null.x); setTimeout(() => out.nope()); nope()`, reported: "nope"},
	{name: "a handled rejection", script: `const p = Promise.reject(Error()); Promise.resolve().then(() => p.catch(() => { out.textContent = 'done' }))`},
	{name: "a probe", script: `out.textContent = typeof PaymentRequest + ('serviceWorker' in navigator)`, lacks: "PaymentRequest serviceWorker"},
	{name: "caught, and done without", script: `try { new Worker('w.js') } catch { out.textContent = 'done' }`, reported: "Worker", lacks: "Worker"},
	{name: "caught, and unfinished", script: `try { new Worker('w.js') } catch {}`, broken: "Worker", lacks: "Worker"},
	{name: "a global", script: `out.textContent = 'half'; new OffscreenCanvas(1, 1)`, broken: "OffscreenCanvas", lacks: "OffscreenCanvas"},
	{name: "a method", script: `out.textContent = 'half'; setTimeout(() => out.showPopover())`, broken: "showPopover", lacks: "showPopover"},
	{name: "in a promise", script: `out.textContent = 'half'; (async () => crypto.subtle.digest())()`, broken: "subtle", reported: "in a promise", lacks: "subtle"},
	{name: "layout", script: `out.textContent = 'rows: ' + out.clientHeight / 20`, reported: "layout", lacks: "layout"},
}

func serveGapCase(site *rendertest.Site, i int) string {
	return site.Serve(fmt.Sprint("/", i), `<p id="out">Loading</p><script>`+gapCases[i].script+`</script>`)
}

func TestGapsAreNamed(t *testing.T) {
	site, client := rendertest.NewSite(t), rendertest.NewClient(t, newDownloader(t), "")
	client.Settings.Render.Wait = fetcher.WaitIdle
	for i, c := range gapCases {
		got, err := client.Do(&task.Task{URL: serveGapCase(site, i)})
		if (err == nil) != (c.broken == "") || err != nil && (task.AsError(err, "").Kind != task.KindRender || !strings.Contains(err.Error(), c.broken)) {
			t.Errorf("%s: got the error %v, want %q", c.name, err, c.broken)
		}
		reported := strings.Join(got.ScriptErrors, "\n")
		if !strings.Contains(reported, c.reported) || reported != "" && c.reported+c.broken == "" || !strings.Contains(strings.Join(got.ScriptLacks, " "), c.lacks) {
			t.Errorf("%s: reported %q, and lacks %q", c.name, reported, got.ScriptLacks)
		}
	}
}

func TestABrokenPageGoesOnToTheBrowser(t *testing.T) {
	web := rendertest.HTTP(t)
	chromium, err := browser.New(browser.Config{HTTP: web})
	if err != nil {
		t.Skip(err)
	}
	defer chromium.Close()
	d := script.New(script.Config{HTTP: web, Browser: chromium})
	defer d.Close()
	site := rendertest.NewSite(t)
	got := rendertest.NewClient(t, d, rendertest.Done).Get(site.Serve("/page", rendertest.Script(`done(new OffscreenCanvas(42, 1).width)`)))
	if got.Want(rendertest.Finished("42")).WantErrors(); got.Downloader != fetcher.Browser {
		t.Errorf("the result names %s", got.Downloader)
	}
	site.Request(t, "/page")
}
