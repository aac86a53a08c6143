package shell_test

import (
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/render/shell"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	bundle  = `<script src="/main.js"></script>`
	article = `<p>The kettle holds two litres, and boils them in four minutes. It switches itself off when it is lifted.</p>`
)

func page(html string) *task.Page { return task.TextPage("text/html", html) }

func TestIs(t *testing.T) {
	for html, want := range map[string]bool{
		bundle: true,
		`<title>Shop</title><noscript>` + article + article + `</noscript><div id="root"></div>` + bundle: true,
		`<nav>` + article + article + `</nav><main><div class="spinner"></div></main>` + bundle:           true,
		`<h1>Shop</h1><p>Loading…</p>` + bundle:                                                           true,
		`<h1>Shop</h1><shop-list></shop-list>` + bundle:                                                   true,
		`<h1>Staff</h1><table id="t"><thead><tr><th>Name</table>` + bundle:                                true,
		`<div ng-app>{{ price }}` + article + article + `</div>` + bundle:                                 true,
		`<h1>Shop</h1><script>document.write(price)</script>`:                                             true,

		`<div id="root"></div>`: false,
		`<div id="root"></div><script type="application/ld+json">{}</script>`: false,
		`<h1>Contact</h1><p>Write to us.</p>` + bundle:                        false,
		`<div id="app"><h1>Contact</h1></div>` + bundle:                       false,
		`<img src="photo.jpg">` + bundle:                                      false,
		`<div id="advert"></div>` + bundle + article + article:                false,
		`<pre>{{ .Name }}</pre>` + article + article + bundle:                 false,
	} {
		if got := shell.Is(page(html)); got != want {
			t.Errorf("%s: got %t", html, got)
		}
	}
}

func TestRemains(t *testing.T) {
	const script = `<script>out.textContent = price</script>`
	source := page(`<h1>Shop</h1><p id="out"></p>` + script)
	for rendered, want := range map[string]bool{
		`<h1>Shop</h1><p id="out"></p>`: true, `<p id="out">Loading</p>`: true, `<h1>Shop</h1><p id="out">4</p>`: false,
		`<p id="out"><template shadowrootmode="open">4</template></p>`: false,
	} {
		if got := shell.Remains(source, rendered+script); got != want {
			t.Errorf("%s: got %t", rendered, got)
		}
	}
}
