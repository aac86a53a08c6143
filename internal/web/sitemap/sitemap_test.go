package sitemap

import (
	"bytes"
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

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func readAll(document string) (entries []Entry, err error) {
	err = Read(strings.NewReader(document), func(e Entry) error {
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

const urlset = "<urlset>\n<url><loc>http://a/1</loc></url>\n<url><loc>http://a/é</loc></url>\n</urlset>"

func declared(encoding string) string { return `<?xml version="1.0" encoding="` + encoding + `"?>` }

func TestKinds(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(declared("UTF-16") + urlset)
	both := []Entry{{"http://a/1", false, 2}, {"http://a/é", false, 3}}
	one := []Entry{{"http://a/?b=1&c=2", false, 1}}
	for name, c := range map[string]struct {
		document string
		want     []Entry
	}{
		"plain":         {urlset, both},
		"gzip":          {gzipped("\ufeff" + urlset), both},
		"UTF-16":        {utf16, both},
		"Latin-1":       {declared("ISO-8859-1") + strings.ReplaceAll(urlset, "é", "\xe9"), both},
		"warning after": {urlset + "<br /><b>Warning</b>: headers sent", both},
		"text":          {"\r\nhttp://a/1\r\n http://a/é \r\n# end", both},
		"empty":         {"<urlset/>", nil},
		"index":         {"\n\n<sitemapindex><sitemap><loc> http://a/s </loc></sitemap></sitemapindex>", []Entry{{"http://a/s", true, 3}}},
		"bare &":        {"<urlset><url><image><loc>x</loc></image><loc>http://a/?b=1&c=2</loc></url></urlset>", one},
		"RSS": {`<rss><channel><link>x</link><item><atom:link rel="self" href="x"/><guid>http://x/</guid>` +
			`<link><![CDATA[http://a/?b=1&c=2]]></link></item><item><guid>17</guid></item></channel></rss>`, one},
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

func TestNoEntryIsLostInSilence(t *testing.T) {
	packed := gzipped(urlset)
	for document, want := range map[string]string{
		urlset[:len(urlset)-20]: "line 3",
		urlset + urlset:         "follows the end",
		strings.Replace(urlset, "</url>", "</br></url>", 1): "line 2",
		packed[:len(packed)-3]:                              "unexpected EOF",
		"<urlset>" + strings.Repeat("<a>", MaxDepth):        "nest deeper",
		"<urlset>" + strings.Repeat("a", MaxTokenBytes+1):   "longer than 16 MiB",
	} {
		if _, err := readAll(document); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", document, err, want)
		}
	}
}

func TestEntitiesAreNotExpanded(t *testing.T) {
	got, err := readAll(`<!DOCTYPE urlset [<!ENTITY e "expanded">]><urlset><url><loc>http://a/&e;</loc></url></urlset>`)
	if err != nil || len(got) != 1 || got[0].URL != "http://a/&e;" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestYieldCanStop(t *testing.T) {
	stop := errors.New("stop")
	for _, document := range []string{urlset, "http://a/1\nhttp://a/2"} {
		calls := 0
		if err := Read(strings.NewReader(document), func(Entry) error { calls++; return stop }); !errors.Is(err, stop) || calls != 1 {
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
		urlset, declared("gbk") + urlset, gzipped(urlset), "http://a/\n", `<feed><entry><link href="x"/></entry></feed>`,
		"<urlset><url><loc>" + strings.Repeat("x", task.MaxURLBytes+9) + "</loc></url></urlset>",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, document string) {
		entries, _ := readAll(document)
		for _, e := range entries {
			if e.URL == "" || len(e.URL) > task.MaxURLBytes+1 || e.Line < 1 {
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
		if err := Read(bytes.NewReader(document), func(Entry) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}
