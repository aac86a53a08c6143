//go:build linux

package domainweb

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

func (w *Web) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	host := (&url.URL{Host: r.Host}).Hostname()
	s := w.Site(host)
	switch s {
	case nil:
		http.Error(out, "no such site", http.StatusMisdirectedRequest)
		return
	case issuerSite:
		w.serveIntermediate(out, r)
		return
	}
	answer := w.record.arrive(s, host, r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).AddrPort().Addr())
	if s.Fate == Stalls {
		answer() // when the client gives up is its own affair
		<-r.Context().Done()
		return
	}
	time.Sleep(s.latency)
	answer()

	robots := r.URL.Path == "/robots.txt"
	switch {
	case r.TLS == nil && s.Fate != HTTPOnly && s.Fate != Expired:
		http.Redirect(out, r, w.secureURL(host, r.URL.Path), http.StatusMovedPermanently)
	case s.Fate == ToWWW && host == s.Name:
		http.Redirect(out, r, w.secureURL("www."+host, r.URL.Path), http.StatusMovedPermanently)
	case s.Fate == Unavailable:
		http.Error(out, "down for maintenance", http.StatusServiceUnavailable)
	case robots && s.Fate == Disallowed:
		fmt.Fprint(out, "User-agent: *\nDisallow: /\n")
	case robots && s.number%4 == 0:
		http.NotFound(out, r)
	case robots:
		fmt.Fprint(out, "User-agent: *\nDisallow: /admin/\n")
	case s.Fate == ToPath && r.URL.Path == "/":
		http.Redirect(out, r, "/en/", http.StatusFound)
	default:
		w.servePage(out, r, s)
	}
}

func (w *Web) servePage(out http.ResponseWriter, r *http.Request, s *Site) {
	out.Header().Set("Content-Type", "text/html; charset=utf-8")
	if s.setsCookie() {
		http.SetCookie(out, &http.Cookie{Name: "visitor", Value: fmt.Sprint(s.number), Path: "/"})
	}
	pages := w.config.GzippedPages
	if len(pages) == 0 || !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		fmt.Fprint(out, s.Name)
		return
	}
	out.Header().Set("Content-Encoding", "gzip")
	_, _ = out.Write(pages[s.number%len(pages)]) // the client may have gone
}
