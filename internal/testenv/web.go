package testenv

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"
)

// Web is a set of sites on loopback addresses that records every request, and so can judge politeness.
type Web struct {
	// Origins has each site's scheme, host and port, and Hosts the host alone.
	Origins, Hosts []string

	mu     sync.Mutex
	visits []*Visit
}

// Visit is one request.
type Visit struct {
	Host, Method, Target string
	Header               http.Header
	Arrived              time.Time
	// Answered is just before the answer was last written to, and zero until the handler returns.
	// The client cannot have seen its end any sooner, so gaps measured from it need no tolerance.
	Answered time.Time
}

// Page is the body that Web answers with by default.
func Page(host, target string) string { return "<html><title>" + host + target + "</title></html>" }

// ServePage answers with Page, and with 404 for robots.txt.
func ServePage(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/robots.txt" {
		http.NotFound(w, r)
		return
	}
	host, _, _ := net.SplitHostPort(r.Host)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	fmt.Fprint(w, Page(host, r.URL.RequestURI()))
}

// StartWeb serves sites at 127.0.1.1 and up. A nil handler is ServePage.
func StartWeb(t testing.TB, sites int, handler http.HandlerFunc) *Web {
	t.Helper()
	if handler == nil {
		handler = ServePage
	}
	web := new(Web)
	server := &http.Server{Handler: web.record(handler), ReadHeaderTimeout: Patience}
	t.Cleanup(func() { server.Close() })
	for i := range sites {
		host := fmt.Sprintf("127.0.%d.%d", 1+i/250, 1+i%250)
		listener, err := net.Listen("tcp", host+":0")
		if err != nil {
			t.Fatal(err)
		}
		web.Hosts, web.Origins = append(web.Hosts, host), append(web.Origins, "http://"+listener.Addr().String())
		go server.Serve(listener) //nolint:errcheck // it ends with Close
	}
	return web
}

type timedWriter struct {
	http.ResponseWriter
	last time.Time
}

func (w *timedWriter) Write(p []byte) (int, error) {
	w.last = time.Now()
	return w.ResponseWriter.Write(p)
}

func (w *timedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (web *Web) record(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := net.SplitHostPort(r.Context().Value(http.LocalAddrContextKey).(net.Addr).String())
		visit := &Visit{Host: host, Method: r.Method, Target: r.URL.RequestURI(), Header: r.Header.Clone()}
		web.mu.Lock()
		visit.Arrived, web.visits = time.Now(), append(web.visits, visit)
		web.mu.Unlock()
		timed := &timedWriter{ResponseWriter: w, last: visit.Arrived}
		defer func() {
			web.mu.Lock()
			defer web.mu.Unlock()
			visit.Answered = timed.last
		}()
		handler(timed, r)
	}
}

// Visits returns the requests so far, in order of arrival.
func (web *Web) Visits() []Visit {
	web.mu.Lock()
	defer web.mu.Unlock()
	visits := make([]Visit, len(web.visits))
	for i, visit := range web.visits {
		visits[i] = *visit
	}
	return visits
}

// Pages returns the requests that were not for robots.txt.
func (web *Web) Pages() []Visit {
	return slices.DeleteFunc(web.Visits(), func(v Visit) bool { return v.Target == "/robots.txt" })
}

// Repeats counts the requests for a page that had been asked for before.
func (web *Web) Repeats() (repeats int) {
	seen := map[[2]string]bool{}
	for _, v := range web.Pages() {
		if key := [2]string{v.Host, v.Target}; seen[key] {
			repeats++
		} else {
			seen[key] = true
		}
	}
	return repeats
}

// TooSoon returns the requests that came less than delay after their site's previous answer, or before it.
func (web *Web) TooSoon(delay time.Duration) (early []Visit) {
	free := map[string]time.Time{}
	for _, v := range web.Visits() {
		if v.Arrived.Before(free[v.Host]) {
			early = append(early, v)
		}
		if v.Answered.IsZero() {
			v.Answered = v.Arrived
		}
		if next := v.Answered.Add(delay); next.After(free[v.Host]) {
			free[v.Host] = next
		}
	}
	return early
}

// URLs returns each site's URLs /p/0 and up, one site after another.
func (web *Web) URLs(perSite int) (urls []string) {
	for _, origin := range web.Origins {
		for page := range perSite {
			urls = append(urls, fmt.Sprint(origin, "/p/", page))
		}
	}
	return urls
}
