package auto_test

import (
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/render/rendertest"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
)

// BenchmarkCPU fetches each front end once, and nine static pages to each, from cold.
// It fails if auto renders a static page, or takes more than a tenth of browser's CPU.
func BenchmarkCPU(b *testing.B) {
	apps, site := rendertest.FrontEnds(b), rendertest.NewSite(b)
	site.Serve("/menu.js", `document.querySelector('nav').onclick = () => {}`, "Cache-Control: max-age=3600")
	static := site.Serve("/static", `<nav><a href="/">Home</a></nav><div id="advert"></div><main>`+
		strings.Repeat(`<h2>Kettles</h2><p>This one holds <b>two litres</b>, and boils them in four minutes.</p>`, 200)+`</main><script src="/menu.js"></script>`)
	measure := func(pick func(downloaders) fetcher.Downloader) (perPage float64) {
		d := newDownloaders(b)
		defer d.script.Close()
		defer d.browser.Close()
		before := rendertest.FamilyCPU(b)
		for _, app := range apps {
			client := newClient(b, pick(d), app.Name)
			client.Get(app.URL).Want("Kettle")
			for range 9 {
				if got := client.Get(static); pick(d) == d.auto && got.Downloader != fetcher.HTTP {
					b.Errorf("a static page went to %s", got.Downloader)
				}
			}
		}
		return (rendertest.FamilyCPU(b) - before).Seconds() * 1000 / float64(10*len(apps))
	}
	for b.Loop() {
		ofAuto := measure(func(d downloaders) fetcher.Downloader { return d.auto })
		ofBrowser := measure(func(d downloaders) fetcher.Downloader { return d.browser })
		b.ReportMetric(ofAuto, "auto-ms/page")
		b.ReportMetric(ofBrowser, "browser-ms/page")
		if ofAuto > ofBrowser/10 {
			b.Errorf("auto takes %.0f ms of CPU a page, more than a tenth of browser's %.0f ms", ofAuto, ofBrowser)
		}
	}
}
