package auto_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/render/rendertest"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
)

func TestChoosesByPageAndRemembersBySite(t *testing.T) {
	d, site := newDownloaders(t), rendertest.NewSite(t)
	const fill = `<p id="out"></p><script>out.textContent = 'do' + 'ne'; `
	for i, c := range []struct{ site, selector, html, want string }{
		{"a", "", `<h1>done</h1><script src="/count.js"></script>`, fetcher.HTTP},
		{"a", "h1", `<h1>done</h1><script src="/count.js"></script>`, fetcher.HTTP},
		{"a", "b", strings.Repeat("words ", 99) + `<script>document.write('<b>do' + 'ne')</script>`, fetcher.Script},
		{"a", "", fill + `</script>`, fetcher.Script},
		{"a", "", fill + `out.clientHeight</script>`, fetcher.Script},
		{"a", "", fill + `new OffscreenCanvas(1, 1)</script>`, fetcher.Browser},
		{"a", "", fill + `</script>`, fetcher.Browser},
		{"a", "", `<h1>done</h1>`, fetcher.HTTP},
		{"b", "", fill + `</script>`, fetcher.Script},
		{"b", "", fill + `out.append(out.clientHeight)</script>`, fetcher.Browser},
	} {
		client, path := newClient(t, d.auto, c.site), fmt.Sprint("/", i)
		client.Settings.Render.Selector = c.selector
		if got := client.Get(site.Serve(path, c.html)).Want("done"); got.Downloader != c.want {
			t.Errorf("page %d went to %s, want %s", i, got.Downloader, c.want)
		}
		site.Request(t, path)
	}
}

func TestAHeavyPageGoesToTheBrowserWithoutTakingItsSiteAlong(t *testing.T) {
	d, site := newDownloaders(t), rendertest.NewSite(t)
	const light, heavy = `<p id="out"></p><script>out.textContent = 'do' + 'ne'; `, `for (let i = 0; i < 3e8; i++);`
	for i, c := range []struct{ work, want string }{
		{heavy, fetcher.Browser}, {"", fetcher.Browser}, {"", fetcher.Script},
	} {
		got := newClient(t, d.auto, "a").Get(site.Serve(fmt.Sprint("/", i), light+c.work+`</script>`)).Want("done")
		if got.Downloader != c.want {
			t.Errorf("page %d went to %s, want %s", i, got.Downloader, c.want)
		}
	}
}
