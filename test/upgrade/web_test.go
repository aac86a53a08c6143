package upgrade

import (
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

const (
	delay     = 20 * time.Millisecond
	userAgent = "UpgradeBot/1"
	// treePages is the size of the binary tree of links under /tree/1.
	treePages = 15
)

// siteSettings let a page that answers 500 be retried for as long as a test needs.
var siteSettings = fmt.Sprintf(`defaults:
  delay: %s
  max_slowdown: 100ms
  user_agent: %s
  timeouts: {header: 2m}
  retry: {attempts: 1000, wait: 500ms, max_wait: 2s, kinds: [timeout]}
`, delay, userAgent)

// largeBody is too large for one NATS message, compressed or not.
var largeBody = sync.OnceValue(func() []byte {
	body := make([]byte, 3<<20)
	must(rand.NewChaCha8([32]byte{}).Read(body))
	return body
})

// web is a set of sites with the same pages. Some of them are in trouble until recover is called.
type web struct {
	*testenv.Web
	t         *testing.T
	recovered chan struct{}
	recover   func()
	// proxy is the URL of a proxy that adds a Via header.
	proxy string

	// used counts the sites that site has handed out.
	used int

	// mu lets handlers see Web, which is set only once they are running.
	mu sync.Mutex
}

func startWeb(t *testing.T, sites int) *web {
	w := &web{t: t, recovered: make(chan struct{})}
	w.recover = sync.OnceFunc(func() { close(w.recovered) })
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Web = testenv.StartWeb(t, sites, w.serve)

	direct := new(http.Transport)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: direct, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.Header.Set("Via", "1.1 proxy") },
	})
	t.Cleanup(func() { proxy.Close(); direct.CloseIdleConnections() })
	w.proxy = proxy.URL
	return w
}

// site returns the origin of a site that nothing has used yet.
func (w *web) site() string {
	w.used++
	return w.Origins[w.used-1]
}

func (w *web) serve(out http.ResponseWriter, r *http.Request) {
	troubled := true
	select {
	case <-w.recovered:
		troubled = false
	default:
	}
	kind, rest, _ := strings.Cut(r.URL.Path[1:], "/")
	sent, _ := io.ReadAll(r.Body)
	out.Header().Set("Content-Type", "text/html; charset=utf-8")

	switch {
	case kind == "robots.txt":
		out.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(out, "User-agent: *\nDisallow: /private\n")
		return
	case kind == "large":
		out.Header().Set("Content-Type", "application/octet-stream")
		_, _ = out.Write(largeBody())
		return
	case kind == "stuck" && troubled:
		<-r.Context().Done()
		return
	case kind == "wait":
		select {
		case <-w.recovered:
		case <-r.Context().Done():
		}
	case kind == "broken" && troubled:
		panic(http.ErrAbortHandler)
	case kind == "down" && troubled, kind == "flaky" && w.isFirst(r):
		out.WriteHeader(http.StatusInternalServerError)
	case kind == "busy" && w.isFirst(r):
		out.Header().Set("Retry-After", rest)
		out.WriteHeader(http.StatusTooManyRequests)
	case kind == "hop":
		out.Header().Set("Location", r.URL.RawQuery)
		out.WriteHeader(http.StatusFound)
	case kind == "login" && troubled: // so a later request can have the cookie only from the stored jar
		out.Header().Set("Set-Cookie", "session=1; Path=/")
	case kind == "members" && r.Header.Get("Cookie") != "session=1":
		out.WriteHeader(http.StatusForbidden)
	case kind == "tree":
		n, _ := strconv.Atoi(rest)
		fmt.Fprintf(out, `<a href="/tree/1?%s">top</a>`, r.URL.RawQuery)
		if 2*n < treePages {
			fmt.Fprintf(out, `<a href="/tree/%d?%[3]s">left</a><a href="/tree/%[2]d?%[3]s">right</a>`, 2*n, 2*n+1, r.URL.RawQuery)
		}
		if n == 2 && r.URL.RawQuery == "stuck" {
			fmt.Fprint(out, `<a href="/stuck/link">more</a>`)
		}
	}
	fmt.Fprint(out, signature("http://"+r.Host+r.URL.RequestURI(), string(sent)))
}

// signature ends each page, and ties it to its request.
func signature(url, sent string) string { return "<!-- " + url + " " + sent + " -->" }

func (w *web) isFirst(r *http.Request) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.visitsTo("http://"+r.Host+r.URL.RequestURI())) == 1
}

func (w *web) urlOf(v testenv.Visit) string {
	return w.Origins[slices.Index(w.Hosts, v.Host)] + v.Target
}

func (w *web) visitsTo(url string) []testenv.Visit {
	return slices.DeleteFunc(w.Visits(), func(v testenv.Visit) bool { return w.urlOf(v) != url })
}

func (w *web) awaitVisits(count int, urls ...string) {
	w.t.Helper()
	for _, url := range urls {
		testenv.Eventually(w.t, fmt.Sprintf("%s has had %d requests", url, count), func() bool { return len(w.visitsTo(url)) >= count })
	}
}

// checkRequests judges all requests so far by the site settings and the promises.
func (w *web) checkRequests() {
	w.t.Helper()
	for _, v := range w.TooSoon(delay) {
		w.t.Errorf("%s came too soon", w.urlOf(v))
	}
	seen, pausedUntil := map[string]bool{}, map[string]time.Time{}
	for _, v := range w.Visits() {
		url, direct := w.urlOf(v), v.Header.Get("Via") == ""
		switch {
		case v.Method == http.MethodPost && seen[url]:
			w.t.Errorf("the POST to %s was sent twice", url)
		case v.Arrived.Before(pausedUntil[v.Host]) && direct:
			w.t.Errorf("%s came within a Retry-After", url)
		case strings.HasPrefix(v.Target, "/private"):
			w.t.Errorf("%s was fetched against robots.txt", url)
		case v.Header.Get("User-Agent") != userAgent:
			w.t.Errorf("%s was fetched without its site's settings", url)
		case direct && strings.HasSuffix(v.Target, "proxied"):
			w.t.Errorf("%s was fetched without its task's proxy", url)
		}
		// What a task's own proxy passes on need not pause the site for other jobs.
		path, _, _ := strings.Cut(v.Target, "?")
		if seconds, busy := strings.CutPrefix(path, "/busy/"); busy && direct && !seen[url] {
			pausedUntil[v.Host] = v.Answered.Add(must(time.ParseDuration(seconds + "s")))
		}
		seen[url] = true
	}
}
