package sitemap

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func readAll(document string) (entries []Entry, err error) {
	err = Read(strings.NewReader(document), Source{}, func(e Entry) error {
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	w.Close()
	return packed.String()
}

func TestCollectedSitemaps(t *testing.T) {
	folder := os.Getenv("FETCHPOINT_TESTDATA")
	if folder == "" {
		t.Skip("FETCHPOINT_TESTDATA is not set")
	}
	load := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(folder, "sitemaps", name))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	var expected map[string]struct {
		Kind string
		URLs []string
	}
	if err := json.Unmarshal(load("expected.json"), &expected); err != nil || len(expected) == 0 {
		t.Fatal(len(expected), err)
	}
	for name, want := range expected {
		got, err := readAll(string(load(name)))
		same := func(e Entry, url string) bool { return e.URL == url && e.Nested == (want.Kind == "sitemapindex") }
		if err != nil || !slices.EqualFunc(got, want.URLs, same) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

const twoPages = "<urlset>\n<url><loc>http://a/1</loc></url>\n<url><loc>http://a/é</loc></url>\n</urlset>"

func declared(encoding string) string { return `<?xml version="1.0" encoding="` + encoding + `"?>` }

func TestKinds(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(declared("UTF-16") + twoPages)
	both := []Entry{{"http://a/1", false, 2}, {"http://a/é", false, 3}}
	one := []Entry{{"http://a/?b=1&c=2", false, 1}}
	for name, c := range map[string]struct {
		document string
		want     []Entry
	}{
		"plain":         {twoPages, both},
		"gzip":          {gzipped("\ufeff" + twoPages), both},
		"UTF-16":        {utf16, both},
		"Latin-1":       {declared("ISO-8859-1") + strings.ReplaceAll(twoPages, "é", "\xe9"), both},
		"warning after": {twoPages + "<br /><b>Warning</b>: headers sent", both},
		"text":          {"\r\nhttp://a/1\r\n http://a/é \r\n# end", both},
		"empty":         {"<urlset/>", nil},
		"index":         {"\n\n<sitemapindex><sitemap><loc> http://a/s </loc></sitemap></sitemapindex>", []Entry{{"http://a/s", true, 3}}},
		"bare &":        {"<urlset><url><image><loc>x</loc></image><loc>http://a/?b=1&c=2</loc></url></urlset>", one},
		"RSS": {`<rss><channel><link>x</link><item><atom:link rel="self" href="x"/><guid>http://x/</guid>` +
			`<link><![CDATA[http://a/?b=1&c=2]]></link></item></channel></rss>`, one},
		"RSS 1.0": {`<rdf:RDF><item><link>http://a/?b=1&amp;c=2</link></item></rdf:RDF>`, one},
		"Atom":    {`<feed><link href="x"/><entry><link rel="edit" href="x"/><link href="http://a/?b=1&amp;c=2"/></entry></feed>`, one},
	} {
		if got, err := readAll(c.document); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestOtherDocumentsAreRefused(t *testing.T) {
	for _, document := range []string{"", " \n", "Not found", "# only this", `{"a":1}`, "\x89PNG", "<!DOCTYPE html><html><p>404", "<!-- -->"} {
		if got, err := readAll(document); !errors.Is(err, ErrNotSitemap) || got != nil {
			t.Errorf("%q: got %v, %v", document, got, err)
		}
	}
}

func TestADocumentThatEndsEarlySaysSo(t *testing.T) {
	packed := gzipped(twoPages)
	for document, want := range map[string]string{
		twoPages[:len(twoPages)-20]:                       "still open on line 3",
		packed[:len(packed)-3]:                            "unexpected EOF",
		"<urlset>" + strings.Repeat("a", MaxTokenBytes+1): "longer than 16 MiB",
	} {
		if _, err := readAll(document); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", document, err, want)
		}
	}
}

func TestAFlawLosesNoOtherEntry(t *testing.T) {
	at, _ := task.ParseURL("http://a.example/blog/feed")
	for document, want := range map[string]string{
		"<urlset><url><loc>/1</loc><url><loc>/2<url><loc>/3</url></urlset>":                                                                          "/1 /2 /3",
		"<urlset><url><loc>/1</loc><loc>/2</loc></url><loc>/3</loc></br></urlset><urlset><loc>/4</loc></urlset>":                                     "/1 /2 /3 /4",
		"<urlset><url><lastmod>x</lastmod></url><url><loc/></url><url>http://a.example/1</url></urlset>":                                             "none none /1",
		"<s:urlset><s:url><i:image><i:loc>/no</i:loc></i:image><s:loc>/1</s:loc></s:url></s:urlset>":                                                 "/1",
		"\x00Notice: <b>x</b> y<?xml version='1.0'?><URLSET><URL><LOC>/\b1\n</LOC></URL></URLSET>":                                                   "/1",
		"<urlset><!-- <url><loc>/no</loc></url> --><url><loc>/1?a&copy=&#38;&amp;</loc></url></urlset>":                                              "/1?a&copy=&&",
		"<urlset><url><loc>www.a.example/1</loc></url><url><loc>2</loc></url><url><loc>no url</loc></url></urlset>":                                  "http://www.a.example/1 /blog/2 no url",
		"<rss><item><title>a <b \xff</title><link>/1</link></item><item><description><a href=\"x</description><link>/2</link></item></rss>":          "/1 /2",
		"<rss><item><description><![CDATA[ open <link>http://a.example/1</link></item><item><link><![CDATA[/2]]></link></item></rss>":                "/1 /2",
		"<rss><image><link>/no</link></image><item><guid>17</guid></item><item><guid>http://a.example/1</guid></item></rss>":                         "none /1",
		`<feed xml:base="/x/"><entry xml:base="y/"><source><link href="no"/></source><link href="1"/></entry><entry><link href="2"/></entry></feed>`: "/x/y/1 /x/2",
		`<feed><entry><link type="audio/mpeg" href="/no"/><link type="text/html" href="/1"/></entry></feed>`:                                         "/1",
		"<rss><item><link>http://a.example/\xcd\xee\xe2</link></item><item><link>http://a.example/é</link></item></rss>":                             "/Нов /é",
		"<b>Notice</b>\nhttp://a.example/1\n/2": "<b>Notice</b> /1 /2",
	} {
		var urls []string
		err := Read(strings.NewReader(document), Source{URL: at, Charset: "windows-1251"}, func(e Entry) error {
			urls = append(urls, cmp.Or(strings.TrimPrefix(e.URL, at.Origin()), "none"))
			return nil
		})
		if got := strings.Join(urls, " "); err != nil || got != want {
			t.Errorf("%q:\ngot  %s, %v\nwant %s", document, got, err, want)
		}
	}
}

func TestDamageToOneEntryLeavesTheOthers(t *testing.T) {
	junk := rapid.SliceOf(rapid.SampledFrom([]string{"<", ">", "&", "\"", "='", "</url>", "<url>", "<x", "</x>", "\x00", "\xff", "<!--", "<![CDATA[", "<?"}))
	rapid.Check(t, func(t *rapid.T) {
		const middle = "<url><loc>http://a/2</loc><lastmod>x</lastmod></url>"
		from := rapid.IntRange(0, len(middle)).Draw(t, "from")
		damaged := middle[:from] + strings.Join(junk.Draw(t, "junk"), "") + middle[rapid.IntRange(from, len(middle)).Draw(t, "to"):]
		entries, err := readAll("<urlset><url><loc>http://a/1</loc></url>" + damaged + "<url><loc>http://a/3</loc></url></urlset>")
		if err != nil || entries[0].URL != "http://a/1" || entries[len(entries)-1].URL != "http://a/3" {
			t.Fatalf("%q gave %v, %v", damaged, entries, err)
		}
	})
}

func TestEntitiesAreNotExpanded(t *testing.T) {
	got, err := readAll(`<!DOCTYPE urlset [<!ENTITY e "expanded">]><urlset><url><loc>http://a/&e;</loc></url></urlset>`)
	if err != nil || len(got) != 1 || got[0].URL != "http://a/&e;" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestYieldCanStop(t *testing.T) {
	stop := errors.New("stop")
	for _, document := range []string{twoPages, "http://a/1\nhttp://a/2"} {
		calls := 0
		if err := Read(strings.NewReader(document), Source{}, func(Entry) error { calls++; return stop }); !errors.Is(err, stop) || calls != 1 {
			t.Errorf("%d calls, %v", calls, err)
		}
	}
}

func TestCapFailsInsteadOfEnding(t *testing.T) {
	if _, err := io.ReadAll(&capped{r: strings.NewReader("12345"), left: 4}); err == nil {
		t.Error("no error")
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		twoPages, declared("gbk") + twoPages, gzipped(twoPages), "http://a/\n", `<feed><entry><link href="x"/></entry></feed>`,
		"<urlset><url><loc>" + strings.Repeat("x", task.MaxURLBytes+9) + "</loc></url></urlset>",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, document string) {
		entries, _ := readAll(document)
		for _, e := range entries {
			if len(e.URL) > task.MaxURLBytes+1 || e.Line < 1 {
				t.Fatalf("got %.80v", e)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	document := []byte("<urlset>")
	for i := range 10_000 {
		document = fmt.Appendf(document, "<url><loc>https://shop.example/item/%d</loc><lastmod>2030-01-02</lastmod></url>\n", i)
	}
	document = append(document, "</urlset>"...)
	b.SetBytes(int64(len(document)))
	for b.Loop() {
		if err := Read(bytes.NewReader(document), Source{}, func(Entry) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}
