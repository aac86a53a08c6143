package extract

import (
	"encoding/json"
	"flag"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var manualStep = flag.Int("manual-step", 25, "read one in so many pages of each manual")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func page(contentType, body string) *task.FetchResult {
	return &task.FetchResult{Outcome: task.OK, FinalURL: "https://a.example/shop/list?sort=a%20b&after=1", Page: task.TextPage(contentType, body)}
}

func extracted(r *task.FetchResult, contents ...task.Content) *task.Extracted {
	Open(r).Extract(task.Extraction{Extract: contents}, nil)
	return r.Extracted
}

func asJSON[T any](value T) string { return string(must(json.Marshal(value))) }

func TestAWholePage(t *testing.T) {
	got := extracted(page("text/html", `<html lang=de><title> A  page </title><base href="/docs/"><meta name=description content="About it">
		<link rel=canonical href=a><script type="application/ld+json">{"@type": "Product", "n": 1}</script><script type="application/ld+json">{broken</script>
		<nav><a href="/">Home</a></nav><main><h1>Nails</h1><p>See <a href="b#x">this</a>, <a href="b">again</a> and <a href="javascript:go()">that</a>.
		<ul><li>one<li>two</ul><table><tr><th>Size<th>Price<tr><td>3<td>4</table><pre><code class="language-go">if a {
	b()
}</code></pre></main><footer>Imprint</footer>`), task.Contents...)
	want := &task.Extracted{
		Title: "A page", Language: "de", Description: "About it", Canonical: "https://a.example/docs/a",
		JSONLD: []task.Value{must(task.ValueOf(json.RawMessage(`{"@type":"Product","n":1}`)))},
		Text:   "Nails\n\nSee this, again and that.\n\none\ntwo\n\nSize\tPrice\n3\t4\n\nif a {\n\tb()\n}",
		Markdown: "# Nails\n\nSee [this](https://a.example/docs/b#x), [again](https://a.example/docs/b) and that.\n\n- one\n- two\n\n" +
			"| Size | Price |\n|---|---|\n| 3 | 4 |\n\n```go\nif a {\n\tb()\n}\n```",
		Links: []string{"https://a.example/", "https://a.example/docs/b"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %s\nwant %s", asJSON(got), asJSON(want))
	}
}

func TestFields(t *testing.T) {
	const shop = `<p class=price> 9.99&nbsp;€ </p><p class=price>5</p><a class=more href=../x data-SKU=7></a><i hidden>3</i><a href="mailto:a@b">m</a>`
	const api = `{"data": {"price": 9.50, "items": [{"id": 1}, {"id": 12345678901234567890}], "none": null}}`
	for _, c := range []struct{ contentType, body, key, selector, want string }{
		{"text/html", shop, "f", ".price", `"9.99 €"`},
		{"text/html", shop, "f[]", "p.price", `["9.99 €","5"]`},
		{"text/html", shop, "f", "a@href", `"https://a.example/x"`},
		{"text/html", shop, "f", "a @data-SKU", `"7"`},
		{"text/html", shop, "f", "a.more", `""`},
		{"text/html", shop, "f", "i", `"3"`},
		{"text/html", shop, "f", `a[href="mailto:a@b"]`, `"m"`},
		{"text/html", shop, "f", ".cost", `null`},
		{"text/html", shop, "f[]", "p@title", `null`},
		{"text/html", shop, "f", "$.data.price", `null`},
		{"application/json", api, "f", "data.price", `9.5`},
		{"text/html", api, "f", "$.data.items[1].id", `12345678901234567890`},
		{"application/json", api, "f", ".data.items[].id", `[1,12345678901234567890]`},
		{"application/json", api, "f", "json:data.items.#(id==1)", `{"id":1}`},
		{"application/json", api, "f", "data.cost", `null`},
	} {
		r, want := page(c.contentType, c.body), task.Extraction{Select: map[string]string{c.key: c.selector}}
		Open(r).Extract(want, nil)
		stored := must(task.DecodeResult(must(task.AppendResult(nil, r))))
		if got := asJSON(stored.Extracted); got != `{"fields":{"f":`+c.want+"}}" || want.CheckExtraction() != nil || (c.want == "null") != (len(stored.Extracted.Unmatched()) == 1) {
			t.Errorf("%s: %s, not %s (%v)", c.selector, got, c.want, want.CheckExtraction())
		}
	}
}

func TestPagesThatCannotBeExtracted(t *testing.T) {
	binary := page("application/pdf", "%PDF")
	binary.Page.Charset = ""
	for cause, r := range map[string]*task.FetchResult{
		"application/pdf, not text":    binary,
		"the page is empty":            page("text/html", ""),
		"not valid JSON":               page("application/json", `{"a":`),
		"nests more than 256":          page("application/json", strings.Repeat("[", 1<<20)),
		"selectors need HTML":          page("text/plain", "words"),
		"larger than 8 MiB":            page("text/html", strings.Repeat("a", maxBytes+1)),
		"more than 500000 tags":        page("text/html", strings.Repeat("<br>", maxTags+1)),
		"512":                          page("text/html", strings.Repeat("<div>", 100_000)),
		"too deeply for its size":      page("text/html", strings.Repeat("<ul><li>", 120)+strings.Repeat("a<br>", 30_000)),
		"too deep for a selector of 7": page("text/html", strings.Repeat("<div>", 200)),
		"links come to more":           page("text/html", `<base href="/`+strings.Repeat("a", 30_000)+`/">`+numberedLinks(1000)),
	} {
		Open(r).Extract(task.Extraction{Extract: task.Contents, Select: map[string]string{"f": "#a div div div div div div"}}, nil)
		if r.Outcome != task.OK || r.Snapshot != "" || !strings.Contains(r.Extracted.Error, cause) {
			t.Errorf("%s: %s, %q", cause, r.Outcome, r.Extracted.Error)
		}
	}
}

func numberedLinks(count int) (links string) {
	for i := range count {
		links += fmt.Sprintf("<a href=%d></a>", i)
	}
	return links
}

func TestATableCannotClaimEndlessCells(t *testing.T) {
	got := extracted(page("text/html", `<table><tr><td colspan=99999999 rowspan=99999999>a<tr><td>b</table>`), task.Markdown)
	if len(got.Markdown) > 1000 || !strings.Contains(got.Markdown, "b") {
		t.Errorf("%.200s", asJSON(got))
	}
}

// TestDayAfterDay plays a site that answers 304 when it may, while its page and the user's selectors change at random.
func TestDayAfterDay(t *testing.T) {
	type day struct{ price, name, selector string }
	rapid.Check(t, func(t *rapid.T) {
		var since *task.Validators
		var before day
		for i := range 6 {
			pick := func(label string, values ...string) string { return rapid.SampledFrom(values).Draw(t, label) }
			now := day{pick("price", "1", "2", strings.Repeat("9", maxKeptBytes)), pick("name", "a", "b"), pick("selector", "p", "p", "p", "h1")}
			clock := pick("clock", "10:00", "11:30")
			body := fmt.Sprintf(`<input value=%s><h1>%s</h1><p>%s at %s</p>`, pick("token", "x", "y"), now.name, now.price, clock)
			want := task.Extraction{Select: map[string]string{"f": now.selector}, Ignore: []string{` at \d\d:\d\d$`}}
			r := page("text/html", body)
			if r.ETag = body; since != nil && since.ETag == body && !NeedsPage(want, since) {
				r.Outcome, r.Page, r.Validators = task.NotModified, nil, *since
			}
			Open(r).Extract(want, since)
			value := func(d day) string { return map[string]string{"p": d.price, "h1": d.name}[d.selector] }
			if !strings.HasPrefix(asJSON(r.Extracted.Fields["f"]), `"`+value(now)) {
				t.Fatalf("day %d: %.200s", i, asJSON(r.Extracted))
			}
			if differs := now.selector != before.selector || value(now) != value(before); since != nil && r.Differs(*since) != differs {
				t.Fatalf("day %d: differs is not %v", i, differs)
			}
			previous, has := r.Extracted.Previous["f"]
			if carries := now.selector == before.selector && value(now) != value(before) && len(value(before)) < 10; has != carries ||
				has && !strings.HasPrefix(asJSON(previous), `"`+value(before)) {
				t.Fatalf("day %d: previous is %.50s", i, asJSON(previous))
			}
			since, before = &r.Validators, now
		}
	})
}

func TestIgnoreAloneComparesTheBody(t *testing.T) {
	snapshotOf := func(body string) task.Validators {
		r := page("text/html", body)
		if Open(r).Extract(task.Extraction{Ignore: []string{`token=\w+`}}, nil); r.Extracted != nil {
			t.Errorf("extracted %s", asJSON(r.Extracted))
		}
		return r.Validators
	}
	if first := snapshotOf("a token=1"); snapshotOf("a token=2").Differs(first) || !snapshotOf("b token=1").Differs(first) {
		t.Error("the pattern hides too much or too little")
	}
}

func TestNext(t *testing.T) {
	for _, c := range []struct{ next, param, link, body, want string }{
		{"link", "", `</a>; rel="prev", <?p=2>; rel="next last"`, `[]`, "https://a.example/shop/list?p=2"},
		{"link", "", "", `<base href=/b/><a rel="nofollow NEXT" href=2>`, "https://a.example/b/2"},
		{"link", "", "", `<a rel=next href="#"></a><a rel=next href="javascript:;">`, ""},
		{"json:links.next", "", "", `{"links": {"next": "https://u:p@a.example/2"}}`, "https://a.example/2"},
		{"json:$.c", "after", "", `{"c": "a+b/=="}`, "https://a.example/shop/list?sort=a%20b&after=a%2Bb%2F%3D%3D"},
		{"json:c", "page", "", `{"c": 9007199254740993}`, "https://a.example/shop/list?sort=a%20b&after=1&page=9007199254740993"},
		{"json:c", "after", "", `{"c": null}`, ""},
		{"json:c", "", "", `{"c": "abc"}`, "--next-param"},
		{"json:c", "", "", `{"c": {}}`, "neither a URL nor a cursor"},
		{"json:typo", "", "", `{"c": "/2"}`, "nothing at typo"},
		{"json:c", "", "", `<p>`, "not JSON"},
	} {
		r := page("text/html", c.body)
		r.Headers.Set("Link", c.link)
		next, err := Open(r).Next(&task.Crawl{Next: c.next, NextParam: c.param}, true)
		switch {
		case err != nil && c.want != "" && strings.Contains(err.Error(), c.want):
		case err == nil && next.User == "" && (next.String() == c.want || next.Host+c.want == ""):
		default:
			t.Errorf("%+v: %s, %v", c, next, err)
		}
	}
}
