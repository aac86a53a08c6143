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
	m.cook("Millions of URLs")
	equal(m.user, "pages loaded", lines(m.read("loaded.txt")), 60)
	m.contains(m.read("loaded.txt"), fmt.Sprintln(web.Origins[0]+"/p/0", len(testenv.Page(web.Hosts[0], "/p/0"))))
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
		fmt.Fprint(w, price)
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
	equal(u, "changed", u.read("changed.txt"), "A1\n")
	equal(u, "not modified", count(testenv.Results(t, u.read("tuesday.jsonl")), task.NotModified), 3)
	equal(u, "requests through proxies", len(proxies.Visits()), len(web.Visits()))
	equal(u, "the password is in the results", strings.Contains(u.read("monday.jsonl"), "sesame"), false)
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
