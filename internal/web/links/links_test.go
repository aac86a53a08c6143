package links

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var here = task.URL{Scheme: "http", Host: "a.example", Target: "/d/page?q=/x"}

func find(t *testing.T, page *task.Page, want Role) string {
	t.Helper()
	found, err := Find(page, nil, here, want)
	if err != nil {
		t.Fatal(err)
	}
	var urls []string
	for _, link := range found {
		urls = append(urls, strings.TrimPrefix(link.URL.String(), here.Origin()))
	}
	return strings.Join(urls, " ")
}

var htmlCases = []struct{ html, pages, assets string }{
	{`<A HREF=" b#1 "><a href=./b#2><a href="#top"><a href="../c?x=1&amp;y=2"><area href=//other.example>`, "/d/b /c?x=1&y=2 http://other.example/", ""},
	{`<a href="mailto:a@b"><a href="javascript:go()"><a href="http://[bad"><a href="http://u:p@a.example/in"><img src="data:,">`, "/in", ""},
	{`<a href=early><base target=_top><base href="/base/"><base href="/second/"><img src=i>`, "/base/early", "/base/i"},
	{`<a rel="ugc NoFollow" href=no><a href=yes>`, "/d/yes", ""},
	{`<a href=no><img src=i><meta name=ROBOTS content="noindex, nofollow">`, "", "/d/i"},
	{`<meta name=googlebot content=nofollow><a href=yes>`, "/d/yes", ""},
	{`<!-- <a href=no> --><script>"<a href=no>"</script><textarea><a href=no></textarea><noscript><a href=yes></noscript>`, "/d/yes", ""},
	{`<script src=s /><a href=after>`, "/d/after", "/d/s"},
	{`<meta http-equiv=Refresh content="5; URL='next'"><meta http-equiv=refresh content=30><form action=no>`, "/d/next", ""},
	{`<link rel=next href=n><link rel="alternate stylesheet" href=s><link rel=preconnect href=//cdn><iframe src=f></iframe>`, "/d/n /d/f", "/d/s /d/f"},
	{`<img srcset="a,1.png 1x,b.png, c.png 2x"><video src=v poster=p><object data=o>`, "", "/d/a,1.png /d/b.png /d/c.png /d/v /d/p /d/o"},
	{`<style>@import "i"; p{background:URL( 'b' )}</style>url(no)<p style="background:url(&quot;c&quot;)">`, "", "/d/i /d/b /d/c"},
	{`<svg><a xlink:href=p><use href="u.svg#i"/><image xlink:href=i /><path fill="url(g.svg#a)" stroke="url(#b)"/></a></svg>`, "/d/p", "/d/u.svg /d/i /d/g.svg"},
	{`<img data-src=a.jpg data-srcset="b 2x" data-lazy=true data-original="{{ x }}.png"><div data-src=header data-bg=c.webp><td background=d.gif>`, "", "/d/a.jpg /d/b /d/c.webp /d/d.gif"},
	{`<link rel=preload imagesrcset="a 1x"><iframe srcdoc="<img src=b><a href=c>"></iframe><noframes><a href=d></noframes>`, "/d/c /d/d", "/d/a /d/b"},
	{`<script type=importmap>{"imports":{"a":"./a.js","b/":"./b/"}}</script><script type=module>import "./m.js"</script>`, "", "/d/a.js /d/m.js"},
	{`<a href="a;jsessionid=A1.n?x=1"><a href="/(S(lit3py55))/b"><a href="c?PHPSESSID=1&y=2"><a href="d?phpsessid=1"><a href="e;v=1?id=2">`, "/d/a?x=1 /b /d/c?y=2 /d/d /d/e;v=1?id=2", ""},
}

func TestHTML(t *testing.T) {
	for _, c := range htmlCases {
		page := task.TextPage("text/html", c.html)
		if pages, assets := find(t, page, Page|Refresh), find(t, page, Asset); pages != c.pages || assets != c.assets {
			t.Errorf("%s:\npages  %s\nassets %s", c.html, pages, assets)
		}
	}
}

func TestCSS(t *testing.T) {
	sheet := task.TextPage("text/css", `/* url(no) */ @import url(a.css); p { content: "url(no)"; src: url(b\).woff#x), url("\63 .png"), url(); content: 'open url(no) }`)
	if got := find(t, sheet, Asset); got != "/d/a.css /d/b).woff /d/c.png" {
		t.Errorf("got %s", got)
	}
	if got := find(t, task.TextPage("text/plain", "<a href=no>"), Page|Asset) + find(t, sheet, Page) + find(t, nil, Page); got != "" {
		t.Errorf("got %s", got)
	}
}

func TestQueryKeepsThePageCharset(t *testing.T) {
	page := &task.Page{ContentType: "text/html", Charset: "gbk", Body: []byte("<a href='\xd6\xd0?q=\xd6\xd0&x'>")}
	if got := find(t, page, Page); got != "/d/%E4%B8%AD?q=%D6%D0&x" {
		t.Errorf("got %s", got)
	}
}

func TestLongBaseCannotMultiplyAPage(t *testing.T) {
	text := []byte("<base href=/" + strings.Repeat("x", 30_000) + "/>")
	for i := range 3000 {
		text = fmt.Appendf(text, "<a href=%d>", i)
	}
	if _, err := Find(task.TextPage("text/html", string(text)), nil, here, Page); err == nil || task.AsError(err, "").Kind != task.KindTooLarge {
		t.Errorf("got %v", err)
	}
}

func TestSaysNofollow(t *testing.T) {
	for directives, want := range map[string]bool{
		"NONE": true, "noindex nofollow": true, "fetchpoint: nofollow": true, "max-snippet: 5, nofollow": true,
		"otherbot: noindex, nofollow": false, "max-image-preview: none": false, "follow": false,
	} {
		if saysNofollow(directives) != want {
			t.Errorf("%q should give %v", directives, want)
		}
	}
}

func TestHeaders(t *testing.T) {
	found, err := Find(task.TextPage("text/html", `<base href=/base/><a href=a rel=noreferrer>Log out</a><a href=b><i></i> Sign off</a><a href=c></a>Logout`), task.Header{
		"Link":    {`<s.css>; rel="preload"; title="a, b", <api>; rel="https://api.w.org/"`, `<n>; rel=next`},
		"Refresh": {"0; url=r"}, "Referrer-Policy": {"unsafe-url, origin, unknown"}, "X-Robots-Tag": {"nofollow"},
	}, here, Pages|Asset)
	at := func(path string) task.URL { return task.URL{Scheme: "http", Host: "a.example", Target: path} }
	want := []Link{
		{at("/d/r"), Refresh, "origin", ""}, {at("/d/s.css"), Asset, "origin", ""}, {at("/d/n"), Nofollow, "origin", ""},
		{at("/base/a"), Nofollow | Logout, "no-referrer", ""}, {at("/base/b"), Nofollow | Logout, "origin", ""}, {at("/base/c"), Nofollow, "origin", ""},
	}
	if err != nil || !slices.Equal(found, want) {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestFilesThatNameOthers(t *testing.T) {
	for _, c := range [][3]string{
		{"text/css", `a{background:image-set("a.png" 1x, url(b.png) type("image/png"))} b{c:-webkit-image-set('c.png' 2x)}`, "/d/a.png /d/b.png /d/c.png"},
		{"text/css", `@namespace svg url(http://www.w3.org/2000/svg); @IMPORT/**/"i.css" supports(content:"no"); @font-face{src:local("no"),url(f) format("no")}`, "/d/i.css /d/f"},
		{"text/css", `a{--x:url(v.png);mask:url(#local);b:src("s.png");c:u\72l("e.png")}`, "/d/v.png /d/s.png /d/e.png"},
		{"image/svg+xml", `<?xml-stylesheet href="s.css"?><svg><style><![CDATA[ a{b:url(f.woff)} ]]></style><script xlink:href="j.js"/><feImage href="i.png"/></svg>`, "/d/s.css /d/f.woff /d/j.js /d/i.png"},
		{"text/javascript", `import a from "./a.js"; import "react"; export * from '../b.js'; /* import "./no.js" */ x = 'import "./no.js"'`, "/d/a.js /b.js"},
		{"application/manifest+json", `{"icons": [{"src": "i.png"}], "start_url": "/no"}`, "/d/i.png"},
	} {
		if got := find(t, task.TextPage(c[0], c[1]), Asset); got != c[2] {
			t.Errorf("%s: got %s", c[1], got)
		}
	}
}

func TestReferer(t *testing.T) {
	from, _ := task.ParseURL("https://u:p@a.example/page?q")
	const whole, origin = "https://a.example/page?q", "https://a.example/"
	for policy, want := range map[string][3]string{ // to the same origin, another, and one without TLS
		"": {whole, origin, ""}, "no-referrer": {}, "same-origin": {whole}, "origin": {origin, origin, origin}, "strict-origin": {origin, origin},
		"origin-when-cross-origin": {whole, origin, origin}, "no-referrer-when-downgrade": {whole, whole}, "unsafe-url": {whole, whole, whole},
	} {
		for i, target := range []string{"https://a.example/x", "https://b.example/", "http://a.example/"} {
			to, _ := task.ParseURL(target)
			if got := Referer(from, to, policy); got != want[i] {
				t.Errorf("%q to %s: got %q", policy, target, got)
			}
		}
	}
}

func rewrite(t testing.TB, contentType, text string, replace func(task.URL) string) string {
	var out strings.Builder
	if err := Rewrite(&out, task.TextPage(contentType, text), here, replace); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestRewriteChangesOnlyTheLinks(t *testing.T) {
	const page = `<!-- c --><A Href=a#f Title='x>y'><base href=/b/><link rel=stylesheet href=s integrity=x crossorigin><svg viewBox="0 1"><use xlink:href="#i"/></svg>` +
		`<img srcset="1.png 1x,2.png 2x" style='b:url(3.png)'><style>a>b{c:url( 4.png )}</style><a href=mailto:x>&amp;<form action=go><iframe srcdoc="<img src=5>">`
	const want = `<!-- c --><A Href="L/b/a#f" Title='x>y'><base href=""><link rel=stylesheet href="L/b/s"  ><svg viewBox="0 1"><use xlink:href="#i"/></svg>` +
		`<img srcset="L/b/1.png 1x, L/b/2.png 2x" style="b:url(&#34;L/b/3.png&#34;)"><style>a>b{c:url("L/b/4.png")}</style><a href=mailto:x>&amp;<form action="L/b/go">` +
		`<iframe srcdoc="&lt;img src=&#34;L/b/5&#34;&gt;">`
	if got := rewrite(t, "text/html", page, func(u task.URL) string { return "L" + u.Target }); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestARewrittenPageHasTheSameLinks(t *testing.T) {
	for _, c := range htmlCases {
		rewritten := task.TextPage("text/html", rewrite(t, "text/html", c.html, task.URL.String))
		if got, want := find(t, rewritten, Pages|Asset), find(t, task.TextPage("text/html", c.html), Pages|Asset); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", rewritten.Body, got, want)
		}
	}
}

func TestJoinPlainAgreesWithTheParser(t *testing.T) {
	pieces := rapid.SliceOf(rapid.SampledFrom([]string{"a", "1", "/", "../", "..", ".", "?", ":", "\\", "\t", " ", "%2e", "é", "@"}))
	rapid.Check(t, func(t *rapid.T) {
		base, err := task.ParseURL("http://a.example:81/" + strings.Join(pieces.Draw(t, "base"), ""))
		if err != nil {
			t.Skip()
		}
		ref := strings.Join(pieces.Draw(t, "ref"), "")
		want, _ := base.Resolve(ref)
		if got, _ := base.Resolve(joinPlain(base, ref)); got != want {
			t.Fatalf("%q against %s: got %s, want %s", ref, base, got, want)
		}
	})
}

func FuzzFind(f *testing.F) {
	for _, c := range htmlCases {
		f.Add(c.html)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, contentType := range []string{"text/html", "text/css"} {
			found, err := Find(task.TextPage(contentType, text), nil, here, Page|Asset)
			if err != nil {
				t.Fatal(err)
			}
			rewrite(t, contentType, text, task.URL.String)
			seen := map[task.URL]bool{}
			for _, link := range found {
				if seen[link.URL] || link.Role == 0 || link.URL.Password != "" || !strings.HasPrefix(link.URL.Scheme, "http") {
					t.Errorf("bad link %+v", link)
				}
				seen[link.URL] = true
			}
		}
	})
}

func BenchmarkFind(b *testing.B) {
	var text strings.Builder
	for i := range 100 {
		text.WriteString(`<li class="item"><a href="../p/` + strings.Repeat("x", i) + `.html">` + strings.Repeat("word ", 50) + "</a></li>")
	}
	page := task.TextPage("text/html", text.String())
	b.SetBytes(page.Size)
	for b.Loop() {
		_, _ = Find(page, nil, here, Page)
	}
}
