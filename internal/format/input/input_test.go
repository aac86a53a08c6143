package input

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestArguments(t *testing.T) {
	t.Chdir(t.TempDir())
	save("saved.com", "https://in.example/")
	for arg, want := range map[string]string{
		"example.com":         "https://example.com",
		"Example.com/A.txt":   "https://example.com/A.txt",
		"bücher.de":           "https://bücher.de",
		"localhost:3000":      "http://localhost:3000",
		"127.0.0.1/a":         "http://127.0.0.1/a",
		"[::1]:8080":          "http://[::1]:8080",
		"example.com:443":     "https://example.com:443",
		"saved.com":           "https://in.example/",
		"http://":             "!argument 1: not a URL…",
		"ftp://example.com/a": "!argument 1: the URL must start with…",
		".":                   `error: "." is a folder…`,
	} {
		expect(t, arg, describe(readAll(Options{}, arg)), want)
	}
	for _, name := range []string{"urls.txt", "urls.cvs", "urls", "urls.csv.gz", "urls.zip", "data/urls.txt", "./a.com", "*.com", "2030", ""} {
		expect(t, name, describe(readAll(Options{}, "example.com", name)), fmt.Sprintf("error: %q: …", name))
	}
	got := describe(readAll(Options{Sitemap: true}, "example.com/map.xml", "saved.com"))
	expect(t, "--sitemap", got, "https://example.com/map.xml sitemap\nhttps://in.example/")
}

func TestTemplate(t *testing.T) {
	template := task.Task{
		Method: "PUT", Headers: task.Header{"A": {"1"}, "B": {"2"}}, Payload: task.Payload{Body: "x"}, Priority: 5, Crawl: &task.Crawl{Depth: 2},
	}
	lines := `a.example
{"url":"a.example","headers":{"a":"own"},"json":[1],"priority":0,"crawl":{"depth":0}}
{"url":"a.example","method":"GET","id":"i"}`
	var got []string
	for _, read := range must(readAll(Options{Stdin: strings.NewReader(lines), Template: template}, "-")) {
		got = append(got, string(must(json.Marshal(read))))
	}
	expect(t, lines, strings.Join(got, "\n"),
		`{"url":"https://a.example","method":"PUT","headers":{"A":["1"],"B":["2"]},"body":"x","priority":5,"crawl":{"depth":2}}
{"url":"https://a.example","method":"PUT","headers":{"B":["2"],"a":["own"]},"json":[1],"crawl":{"depth":0}}
{"id":"i","url":"https://a.example","method":"GET","headers":{"A":["1"],"B":["2"]},"priority":5,"crawl":{"depth":2}}`)

	expect(t, "a bad template", describe(readAll(Options{Template: task.Task{Method: "FETCH"}})), `error: method "FETCH"…`)
}

func TestUnique(t *testing.T) {
	lines := `https://a.example/
A.example:443#top
http://a.example/
{"url":"a.example/","id":"again"}
{"url":"a.example/1","form":{"a":"1","b":"2"}}
{"url":"a.example/1","form":{"b":"2","a":"1"}}
{"url":"a.example/1","form":{"a":"2"}}
x
x`
	expect(t, lines, describe(readAll(Options{Stdin: strings.NewReader(lines), Unique: true}, "-", "a.example")),
		"https://a.example/\nhttp://a.example/\nhttps://a.example/1\nhttps://a.example/1\n!stdin:8…\n!stdin:9…")
}

func TestRejectedLinesAreSafeToShow(t *testing.T) {
	lines := `{"id":"7","meta":1,"url":"https://u:secret@a.example/","method":"X"}
{"url":"https://a.example/","headers":{"Authorization":"secret"
{"cookies":{"a":"secret"}}
see https://u:secret@a.example/
u:secret@a.example
` + "\x1b[2J" + strings.Repeat("é", 5000)
	tasks := must(readAll(Options{Stdin: strings.NewReader(lines)}, "-"))
	for _, got := range tasks {
		shown := got.URL + got.State.Rejected
		if got.URL == "" || got.State.Rejected == "" || strings.Contains(shown, "secret") || strings.Contains(shown, "\x1b") || len(shown) > 2*maxShownBytes {
			t.Errorf("%.200q", shown)
		}
	}
	if len(tasks) != 6 || tasks[0].ID != "7" || tasks[0].Meta == nil {
		t.Errorf("%d tasks, the first %+v", len(tasks), tasks[0])
	}
}

// A read-ahead would leave every goroutine blocked, which synctest reports.
func TestALineOnAPipeArrivesAtOnce(t *testing.T) {
	for _, pieces := range [][]string{
		{"a.example\n", "b.example\r", "\nnonsense\n"},
		{`{"url":"a.example"}` + "\n", "{\n"},
		{"\ufeffn,url\n1,a.example\n", "\"2\n\",b.example\n"},
		{"<urlset><url><loc>a.example</loc></url>", "<url><loc>b.example</loc></url>"},
	} {
		synctest.Test(t, func(t *testing.T) {
			stdin, feed := io.Pipe()
			r := must(Open([]string{"-"}, Options{Stdin: stdin}))
			defer r.Close()
			for _, piece := range pieces {
				go func() { _, _ = io.WriteString(feed, piece) }()
				if _, err := r.Next(); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

func TestFingerprint(t *testing.T) {
	t.Chdir(t.TempDir())
	of := func(options Options, args ...string) string { return must(Open(args, options)).Fingerprint() }
	save("a", "a.example")
	first := of(Options{}, "a", "b.example")
	if again := of(Options{}, "./a", "b.example"); again != first {
		t.Error("the same input has another fingerprint")
	}
	all := []string{
		first, of(Options{}, "b.example", "a"), of(Options{}, "a"), of(Options{Unique: true}, "a"), of(Options{Column: "1"}, "a"),
		of(Options{Sitemap: true}, "a"), of(Options{Template: task.Task{Priority: 1}}, "a"), of(Options{}, save("a", "ab.example")),
	}
	if slices.Sort(all); len(slices.Compact(slices.Clone(all))) != len(all) {
		t.Errorf("some are the same: %v", all)
	}
}

func TestDigestTellsPipesApart(t *testing.T) {
	afterTwo := func(lines string) string {
		r := must(Open([]string{"-"}, Options{Stdin: strings.NewReader(lines)}))
		must(r.Next())
		must(r.Next())
		if !r.Piped() {
			t.Error("not piped")
		}
		return r.Digest()
	}
	if first := afterTwo("a.com\nb.com\nc.com"); first != afterTwo("a.com\nb.com\nd.com") || first == afterTwo("x.com\nb.com\nc.com") {
		t.Error("the digest does not cover exactly the lines read")
	}
}

func BenchmarkNext(b *testing.B) {
	for _, kind := range []struct{ name, header, line string }{
		{"list", "", "https://www.shop.example/catalog/item-%d.html\n"},
		{"unique", "", "https://www.shop.example/catalog/item-%d.html\n"},
		{"bare", "", "shop-%d.com\n"},
		{"csv", "sku,url,name\n", "A-%[1]d,https://www.shop.example/catalog/item-%[1]d.html,\"Nails, small\"\n"},
		{"jsonl", "", `{"id":"%[1]d","url":"https://www.shop.example/catalog/item-%[1]d.html","meta":{"sku":"A-%[1]d"}}` + "\n"},
	} {
		b.Run(kind.name, func(b *testing.B) {
			file := bytes.NewBufferString(kind.header)
			for i := range b.N {
				fmt.Fprintf(file, kind.line, i)
			}
			r := must(Open([]string{"-"}, Options{Stdin: file, Unique: kind.name == "unique"}))
			b.ReportAllocs()
			b.ResetTimer()
			for range b.N {
				if t := must(r.Next()); t.State.Rejected != "" {
					b.Fatal(t.State.Rejected)
				}
			}
		})
	}
}

func TestOnlyABareNameMayFallBackToHTTP(t *testing.T) {
	for written, want := range map[string]bool{
		"example.com": true, `"Example.com/a"`: true, `{"url": "example.com"}`: true,
		"https://example.com": false, "example.com:443": false, "localhost:3000": false,
		`{"url": "example.com", "body": "x"}`: false, `{"url": "example.com", "method": "DELETE"}`: false,
	} {
		t.Chdir(t.TempDir())
		if got := must(readAll(Options{}, save("list", written+"\n")))[0].SchemeGuessed(); got != want {
			t.Errorf("%s: the scheme counts as guessed: %v", written, got)
		}
	}
}
