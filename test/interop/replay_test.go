package interop

import (
	"flag"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/format/output"
	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var whole = flag.Bool("whole", false, "crawl all of Python's and PostgreSQL's documentation")

func TestPythonsDocumentationReplays(t *testing.T) {
	const folder = "/usr/share/doc/python3/html"
	if *whole {
		replays(t, serveFolder(t, folder, "/", "/", "/library/turtle.html", "/library/pathlib.html", "/howto/logging.html", "/genindex-A.html", "/whatsnew/3.0.html"))
	} else {
		replays(t, serveFolder(t, folder, "/tutorial/", "/tutorial/", "/tutorial/classes.html"))
	}
}

func TestPostgreSQLsDocumentationReplays(t *testing.T) {
	folders, _ := filepath.Glob("/usr/share/doc/postgresql-doc-*/html")
	if !*whole || folders == nil {
		t.Skip("it needs -whole, and Debian's postgresql-doc")
	}
	replays(t, serveFolder(t, folders[0], "/", "/", "/gin-implementation.html", "/geqo-intro2.html", "/storage-page-layout.html", "/sql-select.html"))
}

func TestDjangosAdminReplays(t *testing.T) {
	s, _ := startDjango(t, "sesame")
	replays(t, s)
}

func TestDjangoGetsAWrongPasswordOnce(t *testing.T) {
	s, server := startDjango(t, "wrong")
	stdout := s.fetch(t, t.TempDir(), s.origin+"/admin/auth/", s.origin+"/admin/auth/user/", s.origin+"/admin/auth/group/")
	for _, r := range testenv.Results(t, stdout) {
		if r.Error == nil || r.Error.Kind != task.KindLogin {
			t.Errorf("%s: %s, %v", r.URL, r.Outcome, r.Error)
		}
	}
	testenv.Eventually(t, "Django has logged the login", func() bool { return strings.Contains(server.Stderr.String(), `"POST `) })
	if posts := strings.Count(server.Stderr.String(), `"POST `); posts != 1 {
		t.Errorf("the password was sent %d times", posts)
	}
}

func (s *site) fetch(t *testing.T, dir string, args ...string) (stdout string) {
	p := testenv.Seeder(t, dir, slices.Concat([]string{"fetch", "--allow-net", "loopback", "--delay", "0", "--assets", "--depth", "30"}, s.flags, args)...)
	p.Dir, p.Env = dir, append(p.Env, "FETCHPOINT_NATS=", "FETCHPOINT_DATA=")
	if status := p.Start(t).Wait(); status != 0 && status != 3 { // real sites have broken links
		t.Fatalf("the seeder ended with status %d", status)
	}
	t.Log(p.Stderr.String())
	return p.Stdout.String()
}

// replays crawls a site, compares that with what wget and Chromium load, and then looks at the copies with the server stopped.
func replays(t *testing.T, s *site) {
	dir, browser := t.TempDir(), startChromium(t)
	s.fetch(t, dir, "-o", "site.wacz", s.origin+s.seed)
	s.fetch(t, dir, "--format", "mirror", "-o", "mirror", s.origin+s.seed)
	fetched := map[string]bool{}
	must(0, output.ReadCaptures(filepath.Join(dir, "site.wacz"), func(c output.Capture) { fetched[c.URL], fetched[c.Original.URL] = true, true }))

	if s.logIn != nil {
		s.logIn(browser)
	}
	expected, live := s.wget(t), map[string]view{}
	byWget := len(expected)
	for _, path := range s.samples {
		live[path] = browser.show(s.origin + path)
		expected = append(expected, live[path].loaded...)
	}
	for _, url := range expected {
		if !fetched[must(task.ParseURL(url)).String()] {
			t.Errorf("the crawl did not find %s", url)
		}
	}
	t.Logf("the crawl has %d URLs, wget %d, and Chromium made %d requests", len(fetched), byWget, len(expected)-byWget)
	s.stop()

	mirror := filepath.Join(dir, "mirror", strings.ReplaceAll(strings.TrimPrefix(s.origin, "http://"), ":", "_"))
	t.Logf("%d relative links in the mirror resolve", checkLinks(t, mirror))
	wabac := serveWabac(t, dir)
	replay := browser.loadWACZ(wabac, "/site.wacz")
	for _, path := range s.samples {
		file := path
		if strings.HasSuffix(path, "/") {
			file += "index.html"
		}
		for copy, got := range map[string]view{"mirror": browser.show("file://" + mirror + file), "WACZ": browser.showFramed(wabac, replay+s.origin+path)} {
			if want := live[path]; got.looks != want.looks || len(got.failed) > len(want.failed) {
				t.Errorf("%s in the %s lacks %v\nlooks %s\nwant  %s", path, copy, got.failed, got.looks, want.looks)
			}
		}
	}
}

var wgetLine = regexp.MustCompile(`URL: ?(\S+) .*->`)

func (s *site) wget(t *testing.T) (urls []string) {
	wget := exec.Command("wget", slices.Concat([]string{"--no-proxy", "-nv", "-r", "-l", "inf", "-p", "-P", t.TempDir()}, s.wgetFlags, []string{s.origin + s.seed})...)
	log, _ := wget.CombinedOutput() // it fails for a broken link
	for _, line := range wgetLine.FindAllStringSubmatch(string(log), -1) {
		urls = append(urls, line[1])
	}
	if len(urls) < len(s.samples) {
		t.Fatalf("wget found nothing:\n%s", log)
	}
	return urls
}

var relativeLink = regexp.MustCompile(`<[^<>]* (?:href|src)="([^":#]+)[#"]`)

func checkLinks(t *testing.T, mirror string) (count int) {
	must(0, filepath.WalkDir(mirror, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".html" {
			return err
		}
		for _, link := range relativeLink.FindAllSubmatch(must(os.ReadFile(name)), -1) {
			count++
			target := must(url.PathUnescape(strings.ReplaceAll(string(link[1]), "&amp;", "&")))
			if _, err := os.Stat(filepath.Join(filepath.Dir(name), target)); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		return nil
	}))
	return count
}

// serveWabac serves the service worker, and the files of a folder.
func serveWabac(t *testing.T, dir string) (origin string) {
	files := http.NewServeMux()
	files.Handle("/", http.FileServer(http.Dir(dir)))
	files.Handle("/sw.js", http.FileServer(http.Dir("node_modules/@webrecorder/wabac/dist")))
	server := httptest.NewServer(files)
	t.Cleanup(server.Close)
	return server.URL
}
