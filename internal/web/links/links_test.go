package links

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var here = task.URL{Scheme: "http", Host: "a.example", Target: "/d/page?q=/x"}

func find(t *testing.T, page *task.Page, want Role) string {
	t.Helper()
	found, err := Find(page, here, want)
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
}

func TestHTML(t *testing.T) {
	for _, c := range htmlCases {
		page := task.TextPage("text/html", c.html)
		if pages, assets := find(t, page, Page), find(t, page, Asset); pages != c.pages || assets != c.assets {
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
	if _, err := Find(task.TextPage("text/html", string(text)), here, Page); err == nil || task.AsError(err, "").Kind != task.KindTooLarge {
		t.Errorf("got %v", err)
	}
}

func TestSaysNofollow(t *testing.T) {
	for directives, want := range map[string]bool{
		"NONE": true, "noindex nofollow": true, "fetchpoint: nofollow": true, "max-snippet: 5, nofollow": true,
		"otherbot: noindex, nofollow": false, "max-image-preview: none": false, "follow": false,
	} {
		if SaysNofollow(directives) != want {
			t.Errorf("%q should give %v", directives, want)
		}
	}
}

func TestHiddenFieldsComeFromTheLoginForm(t *testing.T) {
	got, err := HiddenFields(strings.NewReader(`<form method=get><input type=hidden name=search value=1></form>
		<form><input type=password name=pw><input type=HIDDEN name=csrf value="a&amp;b"></form><form id=x><input type=hidden name=late></form>`))
	if err != nil || !maps.Equal(got, map[string]string{"csrf": "a&b"}) {
		t.Errorf("got %v, %v", got, err)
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
			found, err := Find(task.TextPage(contentType, text), here, Page|Asset)
			if err != nil {
				t.Fatal(err)
			}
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
		_, _ = Find(page, here, Page)
	}
}
