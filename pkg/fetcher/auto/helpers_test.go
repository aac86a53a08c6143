package auto_test

import (
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/render/rendertest"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/auto"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/browser"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script"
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
