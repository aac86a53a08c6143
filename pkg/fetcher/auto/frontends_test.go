package auto_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/render/rendertest"
	"github.com/fetchpoint/fetchpoint/internal/web/render/shell"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/auto"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/browser"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

type downloaders struct{ script, browser, auto fetcher.Downloader }

// newDownloaders gives script no browser to fall back on.
func newDownloaders(t testing.TB) downloaders {
	web := rendertest.HTTP(t)
	chromium, err := browser.New(browser.Config{HTTP: web, Tabs: 1})
	if err != nil {
		t.Skip(err)
	}
	engine := script.New(script.Config{HTTP: web, Processes: 1})
	t.Cleanup(func() {
		chromium.Close()
		engine.Close()
	})
	return downloaders{engine, chromium, auto.New(auto.Config{HTTP: web, Script: engine, Browser: chromium})}
}

func newClient(t testing.TB, d fetcher.Downloader, site string) *rendertest.Client {
	client := rendertest.NewClient(t, d, "")
	client.Site, client.Settings.Render.Wait = site, fetcher.WaitIdle
	return client
}

func TestFrontEndsShowTheTextThatChromiumDoes(t *testing.T) {
	d := newDownloaders(t)
	for _, app := range rendertest.FrontEnds(t) {
		t.Run(app.Name, func(t *testing.T) {
			want := shell.Text(newClient(t, d.browser, app.Name).Get(app.URL).HTML)
			if !strings.Contains(want, "Kettle") {
				t.Fatalf("Chromium shows %q", want)
			}
			chosen := newClient(t, d.auto, app.Name).Get(app.URL)
			if got := shell.Text(chosen.HTML); got != want {
				t.Errorf("auto, with %s, shows\n%q, want\n%q", chosen.Downloader, got, want)
			}
			if app.Needs == "" && chosen.Downloader == fetcher.Script {
				return
			}
			alone, err := newClient(t, d.script, app.Name).Do(&task.Task{URL: app.URL})
			if app.Needs == "" || !strings.Contains(fmt.Sprint(alone.ScriptErrors), app.Needs) {
				html, _ := alone.Page.Text()
				t.Errorf("script gave %v, errors %q, lacks %q and\n%q, want\n%q", err, alone.ScriptErrors, alone.ScriptLacks, shell.Text(html), want)
			}
		})
	}
}
