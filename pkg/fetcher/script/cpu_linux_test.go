package script_test

import (
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/web/render/rendertest"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/browser"
)

// BenchmarkCPU renders the core pages with script and with browser, both warmed up, and
// fails if script takes more than a fifth of browser's CPU. One operation is all the pages.
func BenchmarkCPU(b *testing.B) {
	chromium, err := browser.New(browser.Config{HTTP: rendertest.HTTP(b), Tabs: 1})
	if err != nil {
		b.Skip(err)
	}
	defer chromium.Close()
	pages := rendertest.CorePages(b)

	perPage := func(d fetcher.Downloader) float64 {
		defer d.Close()
		client := rendertest.NewClient(b, d, rendertest.Done)
		var before time.Duration
		for round := range b.N + 1 {
			if round == 1 {
				before = rendertest.FamilyCPU(b)
			}
			for _, page := range pages {
				client.Get(page.URL).Want(page.Want)
			}
		}
		return (rendertest.FamilyCPU(b) - before).Seconds() * 1000 / float64(b.N*len(pages))
	}
	ofScript, ofBrowser := perPage(newDownloader(b)), perPage(chromium)
	b.ReportMetric(ofScript, "script-ms/page")
	b.ReportMetric(ofBrowser, "browser-ms/page")
	b.ReportMetric(ofScript/ofBrowser, "script/browser")
	if ofScript > ofBrowser/5 {
		b.Errorf("script takes %.0f ms of CPU a page, more than a fifth of browser's %.0f ms", ofScript, ofBrowser)
	}
}
