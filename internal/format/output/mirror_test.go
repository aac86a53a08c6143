package output

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func fetched(url, contentType, body string) *task.FetchResult {
	return &task.FetchResult{
		URL: url, FinalURL: url, Outcome: task.OK, Status: 200, Page: task.TextPage(contentType, body),
		Validators: task.Validators{Digest: fmt.Sprintf("%x", body), ETag: `"1"`},
	}
}

func unchanged(r *task.FetchResult) *task.FetchResult {
	return &task.FetchResult{URL: r.URL, FinalURL: r.FinalURL, Outcome: task.NotModified, Status: 304, Validators: r.Validators}
}

func finishAll(options Options, results ...*task.FetchResult) {
	w := must(Open(options, Position{}))
	for _, r := range results {
		must(0, w.Write(r))
	}
	must(0, w.Finish())
}

func readText(parts ...string) string {
	return strings.TrimPrefix(string(must(os.ReadFile(filepath.Join(parts...)))), "\ufeff")
}

func TestAMirrorLinksToWhatItHasAndToTheWebForTheRest(t *testing.T) {
	const site = "https://a.example"
	moved, followed := fetched(site+"/old", "text/html", "moved"), fetched(site+"/go", "text/html", "new")
	moved.Status, moved.MovedTo, followed.FinalURL = 301, site+"/docs/", site+"/new?v=1"
	legacy := fetched(site+"/docs/", "text/html", "<meta charset=latin1>caf\xe9<a href=/>")
	legacy.Page.Charset = "windows-1252"
	results := []*task.FetchResult{
		fetched(site+"/", "text/html", `<a href="/old#x"><a href=go><a href=missing><link rel=stylesheet href="s.php?a=1">`), moved, followed, legacy,
		fetched(site+"/s.php?a=1", "text/css", `a{b:url(//cdn.example/i.png)}`), fetched("https://cdn.example/i.png", "image/png", "PNG"),
	}
	dir := t.TempDir()
	for _, run := range []string{"first", "refreshed"} {
		finishAll(Options{Format: Mirror, Path: dir}, results...)
		for name, want := range map[string]string{
			"a.example/index.html":      `<a href="docs/index.html#x"><a href="new@v=1.html"><a href="https://a.example/missing"><link rel=stylesheet href="s.php@a=1.css">`,
			"a.example/docs/index.html": `<meta charset=latin1>café<a href="../index.html">`,
			"a.example/s.php@a=1.css":   `a{b:url("../cdn.example/i.png")}`,
			"cdn.example/i.png":         "PNG",
		} {
			if got := readText(dir, name); got != want {
				t.Errorf("%s run: %s has %s", run, name, got)
			}
			must(0, os.Remove(filepath.Join(dir, name)))
		}
		for i, r := range results {
			if r != moved {
				results[i] = unchanged(r)
			}
		}
	}
	if FormatFor(dir) != Mirror || !strings.Contains(readText(dir, "index.html"), `href="a.example/index.html"`) {
		t.Error("the folder is not known for a mirror, or has no page to start from")
	}
}

func TestEachURLOfAMirrorHasItsOwnFileWithinIt(t *testing.T) {
	top := t.TempDir()
	segment := rapid.SampledFrom([]string{"a", "A", "a.html", "", "%2e%2e%2f", "..%5c", "con", "%00", ".partial", "?", "?a", " ", "é", "index", strings.Repeat("x", 300)})
	host := rapid.SampledFrom([]string{"http://a.example/", "https://a.example/", "http://[::1]:8/", "http://.originals/", "http://index.html/"})
	rapid.Check(t, func(t *rapid.T) {
		dir, start := must(os.MkdirTemp(top, "")), ""
		results := map[string]*task.FetchResult{}
		for range rapid.IntRange(1, 8).Draw(t, "pages") {
			url := must(task.ParseURL(host.Draw(t, "host") + strings.Join(rapid.SliceOfN(segment, 0, 5).Draw(t, "path"), "/"))).String()
			results[url] = fetched(url, rapid.SampledFrom([]string{"text/html", "text/plain"}).Draw(t, "type"), url)
		}
		var all []*task.FetchResult
		for url, r := range results {
			all, start = append(all, r), start+`<a href="`+url+`">`
		}
		finishAll(Options{Format: Mirror, Path: dir + "/m"}, append(all, fetched("http://start/", "text/html", start))...)
		folded := map[string]bool{}
		for i, link := range regexp.MustCompile(`href="([^"]*)"`).FindAllStringSubmatch(readText(dir, "m/start/index.html"), -1) {
			name := must(url.PathUnescape(link[1]))
			if got := readText(dir, "m/start", name); got != all[i].URL || folded[strings.ToLower(name)] {
				t.Fatalf("%s leads to %s, which has %s", all[i].URL, name, got)
			}
			folded[strings.ToLower(name)] = true
		}
		if beside := must(fs.Glob(os.DirFS(dir), "*")); len(beside) != 1 {
			t.Fatalf("beside the mirror are %v", beside)
		}
	})
}
