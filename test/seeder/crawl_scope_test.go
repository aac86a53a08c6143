package seeder

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// routes has each path's HTML. "301 /to" and "302 /to" are redirects, and a third word is a cookie to set.
type routes map[string]string

func (s routes) serve(w http.ResponseWriter, r *http.Request) {
	page, known := s[r.URL.Path+" with "+r.Header.Get("Cookie")]
	if !known {
		page, known = s[r.URL.Path]
	}
	var status int
	var to, cookie string
	switch words, _ := fmt.Sscan(page, &status, &to, &cookie); {
	case !known:
		http.NotFound(w, r)
	case words >= 2:
		if cookie != "" {
			w.Header().Set("Set-Cookie", cookie+"; Path=/")
		}
		http.Redirect(w, r, to, status)
	default:
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, page)
	}
}

func texts(results []*task.FetchResult) (all string) {
	for _, r := range results {
		all += must(r.Page.Text()) + "\n"
	}
	return all
}

func redirectsReachTheSamePages(m *member) {
	for _, status := range []string{"301", "302"} {
		web := m.web(1, routes{
			"/": status + " /gate", "/gate": status + " / seen=1", "/ with seen=1": "<a href=/open/1></a><a href=/open/2></a><a href=/ping></a>",
			"/open/1": "302 /view seen=one", "/open/2": "302 /view seen=two", "/view with seen=one": "first", "/view with seen=two": "second",
			"/ping": status + " /pong", "/pong": status + " /ping",
		}.serve)
		results := m.results(3, m.on("fetch --depth 2 "+web.Origins[0]))
		m.contains(texts(results), "/open/1", "first", "second")
		equal(m.user, "failures", count(results, task.Failed), 1)
	}
}

func TestACrawlSendsRenewedCookiesAndItsReferer(t *testing.T) {
	u := alone(t)
	var referers atomic.Int32
	cdn := testenv.StartWeb(t, 2, func(_ http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Referer(), "http://127.0.1.1:") {
			referers.Add(1)
		}
	})
	web := testenv.StartWeb(t, 1, routes{
		"/ with sid=1": "302 /home sid=2", "/home with sid=2": "<a href=/a></a><img src=/i>", "/a with sid=2": "in", "/i": "302 " + cdn.Origins[1] + "/blob",
	}.serve)
	u.contains(texts(u.results(0, "fetch --delay 0 --depth 1 --assets -H Cookie:sid=1 "+web.Origins[0])), "in\n")
	equal(u, "requests with the page's origin as referer", referers.Load(), 1)
}

func sitesShareABudget(m *member) {
	endless, small := m.web(1, serveTree(0)), m.web(1, serveTree(15))
	dead := m.web(1, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/robots.txt" {
			panic(http.ErrAbortHandler)
		}
	})
	m.run(0, m.on(fmt.Sprintf("add --depth 50 --max-pages 120 %s/p/0 %s/p/0 %s/p/0", endless.Origins[0], small.Origins[0], dead.Origins[0])))
	stdout, stderr := m.run(3, m.on("results -q --follow"))
	equal(m.user, "results", lines(stdout), 120)
	equal(m.user, "pages of the small site", len(small.Pages()), 15)
	m.contains(stderr, "--max-pages")
	status, _ := m.run(0, m.on("status"))
	m.contains(status, "NOT FOLLOWED", "nofollow", "/hidden", "budget")
	leftOut := m.status().LeftOut
	equal(m.user, "what status counts", fmt.Sprint(leftOut[0].Reason, leftOut[0].Count, leftOut[1].Reason), "nofollow2budget")
}

func TestACrawlSaysWhyItStopped(t *testing.T) {
	u := alone(t)
	web := testenv.StartWeb(t, 1, routes{"/": "<meta name=robots content=nofollow><a href=/a></a><a href=/b></a>", "/a": "", "/b": ""}.serve)
	fetch := "fetch -q --delay 0 --depth 1 " + web.Origins[0]
	u.says(0, fetch, "no link was followed from 1 seed", "--nofollow ignore")
	u.says(0, fetch+" --nofollow ignore --max-pages-per-site 2", "/b", "--max-pages-per-site")
	stdout, stderr := u.run(0, fetch+" --nofollow ignore")
	equal(u, "results, and messages", fmt.Sprint(lines(stdout), stderr), "3")
}

func pagesThatAreGoneAreNamed(m *member) {
	var day atomic.Int32
	web := m.web(1, func(w http.ResponseWriter, r *http.Request) {
		routes{"/": []string{"<a href=/a></a><a href=/b></a><a href=/c></a>", "<a href=/a></a>"}[day.Load()], "/a": "a", "/b": "b", "/c": "c"}.serve(w, r)
	})
	origin := web.Origins[0]
	m.run(0, m.on("fetch --depth 1 -o first.wacz "+origin))
	day.Store(1)
	for i, since := range []string{"first.wacz", m.job} {
		job := fmt.Sprint(" --job ", m.job, i)
		m.says(0, "fetch -q --depth 1 --since "+since+job+" "+origin+" "+origin+"/c", "1 page of the earlier run", origin+"/b")
		m.says(0, "results"+job, origin+"/b")
	}
}

func TestASitesSitemapsAreFoundAndMayBeLarge(t *testing.T) {
	u := alone(t)
	padding := strings.Repeat("<!--"+strings.Repeat(" ", 1<<20)+"-->", 40)
	web := testenv.StartWeb(t, 1, routes{"/": "<html>", "/sitemap.xml": "<urlset>" + padding + "<url><loc>/a</loc></url></urlset>", "/a": ""}.serve)
	origin := web.Origins[0]
	u.once(u.results(0, "fetch --delay 0 --no-body --sitemap "+origin), []string{origin, origin + "/sitemap.xml", origin + "/a"})
}
