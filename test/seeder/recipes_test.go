package seeder

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// cook runs the commands under a heading of docs/recipes.md, with each example host replaced by its stand-in.
func (u *user) cook(heading string, standIns ...string) {
	u.Helper()
	_, section, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "recipes.md")))), "\n## "+heading)
	section, _, _ = strings.Cut(section, "\n## ")
	var script string
	for _, block := range shellBlock.FindAllStringSubmatch(section, -1) {
		script += strings.NewReplacer(standIns...).Replace(block[1])
	}
	if script == "" || strings.Contains(script, ".example") || strings.Contains(script, "https://") {
		u.Fatalf("the recipe is missing, or names a host that has no stand-in:\n%s", script)
	}
	u.linkExamples()
	u.shell(script).Run(u, 0)
}

func recipeWeekly(m *member) {
	web := m.web(3, nil)
	m.write("urls.txt", append(web.URLs(20), "no URL")...)
	m.shell("gzip urls.txt").Run(m, 0)
	m.cook("Millions of URLs", "127.0.0.1:8420", testenv.Address(testenv.FreePort(m)))
	loaded := m.shell(`python3 -c 'import sqlite3; [print(*row) for row in sqlite3.connect("pages.db").execute("select url, text from pages")]'`).Run(m, 0)
	equal(m.user, "results loaded", lines(loaded), 61)
	m.contains(loaded, fmt.Sprintln(web.Origins[0]+"/p/0", testenv.Page(web.Hosts[0], "/p/0")))
}

func recipeService(m *member) {
	web := m.web(1, nil)
	m.cook("An always-on service", "https://docs.example", web.Origins[0])
	equal(m.user, "results", lines(m.read("previews.jsonl")), 2)
	m.contains(m.read("previews.jsonl"), testenv.Page(web.Hosts[0], "/guide"))
}

// shop's sessions last for three pages, and the price of /p/1 changes each time that it is read.
type shop struct {
	mu                     sync.Mutex
	session, left, changes int
}

func (s *shop) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case r.URL.Path == "/robots.txt":
	case r.URL.Path == "/session" && r.PostFormValue("password") == "sesame":
		s.session, s.left = s.session+1, 3
		w.Header().Set("Set-Cookie", fmt.Sprint("session=", s.session))
	case r.Header.Get("Cookie") != fmt.Sprint("session=", s.session) || s.left == 0:
		w.WriteHeader(http.StatusUnauthorized)
	default:
		price := `"1"`
		if s.left--; r.URL.Path == "/p/1" {
			s.changes++
			price = fmt.Sprintf(`"%d"`, s.changes)
		}
		if w.Header().Set("ETag", price); r.Header.Get("If-None-Match") == price {
			w.WriteHeader(http.StatusNotModified)
		}
		fmt.Fprintf(w, `<html><input type=hidden value=%d><p class=price>%s`, s.session, strings.Trim(price, `"`))
	}
}

func TestRecipePriceList(t *testing.T) {
	u := alone(t)
	web := testenv.StartWeb(t, 1, new(shop).serve)
	forward := &httputil.ReverseProxy{Transport: new(http.Transport), Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Host = strings.TrimPrefix(web.Origins[0], "http://")
	}}
	proxies := testenv.StartWeb(t, 2, forward.ServeHTTP)
	rows := []string{"sku;page"}
	for i, url := range web.URLs(4) {
		rows = append(rows, fmt.Sprint("A", i, ";", url))
	}
	u.write("prices.csv", rows...)
	u.env = append(u.env, "FETCHPOINT_SECRET_SHOP=sesame")
	u.cook("A price list", "https://shop.example", web.Origins[0], "shop.example", web.Hosts[0],
		"http://proxy-a.example:3128", proxies.Origins[0], "http://proxy-b.example:3128", proxies.Origins[1])
	equal(u, "changed", u.read("changed.tsv"), "A1\t1\t2\n")
	equal(u, "not modified", count(testenv.Results(t, u.read("tuesday.jsonl")), task.NotModified), 3)
	equal(u, "requests through proxies", len(proxies.Visits()), len(web.Visits()))
	equal(u, "the password is in the results", strings.Contains(u.read("monday.csv"), "sesame"), false)
}

func TestRecipeArchive(t *testing.T) {
	u := alone(t)
	web := testenv.StartWeb(t, 1, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, `<a href="/guide"></a><a href="/calendar/next"></a><img src="/logo.png">`)
	})
	origin := web.Origins[0]
	u.cook("A whole site", "https://docs.example", origin)
	archive := must(io.ReadAll(must(gzip.NewReader(strings.NewReader(u.read("site.warc.gz"))))))
	var targets []string
	for _, match := range regexp.MustCompile(`WARC-Target-URI: (http\S+)`).FindAllSubmatch(archive, -1) {
		targets = append(targets, strings.TrimPrefix(string(match[1]), origin))
	}
	slices.Sort(targets)
	equal(u, "archived", strings.Join(slices.Compact(targets), " "), "/ /guide /logo.png")
}

func TestRecipeDomains(t *testing.T) {
	u := alone(t)
	live, dead := strings.TrimPrefix(testenv.StartWeb(t, 1, nil).Origins[0], "http://"), testenv.Address(testenv.FreePort(t))
	u.write("domains.txt", live, dead)
	u.cook("The home page of each domain")
	equal(u, "home pages", count(testenv.Results(t, u.read("homes.jsonl")), task.OK), 1)
	u.contains(u.read("dead.tsv"), dead)
}

func TestRecipeCorpus(t *testing.T) {
	u := alone(t)
	u.needs("duckdb")
	web := testenv.StartWeb(t, 1, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<html><title>About %s</title><nav><a href="/guide">Menu</a></nav><main><h1>Heading</h1><p>Words</main>`, r.URL.Path)
	})
	u.cook("A text corpus", "https://docs.example", web.Origins[0])
	u.contains(u.read("corpus.csv"), web.Origins[0]+"/guide,About /guide,\"# Heading\n\nWords\"")
	equal(u, "navigation is in the corpus", strings.Contains(u.read("corpus.csv"), "Menu"), false)
}

func TestRecipePagedAPI(t *testing.T) {
	u := alone(t)
	web := testenv.StartWeb(t, 1, func(w http.ResponseWriter, r *http.Request) {
		page := map[string]string{"": `[1, 2], "next_cursor": "a+/="`, "a+/=": `[3], "next_cursor": "b"`, "b": `[{"id": 4}], "next_cursor": null`}
		if r.FormValue("limit") == "100" {
			fmt.Fprintf(w, `{"items": %s}`, page[r.FormValue("cursor")])
		}
	})
	u.cook("A paged API", "https://api.example", web.Origins[0])
	equal(u, "orders", u.read("orders.jsonl"), "1\n2\n3\n{\"id\":4}\n")
}
