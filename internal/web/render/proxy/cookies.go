package proxy

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/cookies"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// marker stands in for the job's HttpOnly cookies, which the browser never gets. They are
// added to just those requests on which the browser, by its own rules, sends the marker.
const marker = "fetchpoint-credentials"

// Cookie is a cookie in a browser.
type Cookie struct {
	Name, Value, Path string
	// Domain starts with a dot unless the cookie is for one host.
	Domain           string
	Secure, HTTPOnly bool
	// Expires is in seconds since 1970, and not positive for a session cookie.
	Expires float64
}

// startingCookies are the Set-Cookie lines that go with the document, beside its own.
func (p *page) startingCookies() []string {
	lines := []string{marker + "=1; Path=/; HttpOnly; SameSite=Lax; Domain=" + cookies.Domain(p.URL.Site())}
	for _, cookie := range p.fromEarlierPages() {
		lines = append(lines, p.wholeHostLine(cookie.Name, cookie.Value))
	}
	return lines
}

func (p *page) fromEarlierPages() []fetcher.Cookie {
	return slices.DeleteFunc(slices.Clone(p.lent), func(c fetcher.Cookie) bool {
		return slices.ContainsFunc(p.Document.SetCookie, func(line string) bool { return render.CookieName(line) == c.Name })
	})
}

func (p *page) wholeHostLine(name, value string) string {
	line := name + "=" + value + "; Path=/"
	if p.URL.Scheme == "https" && strings.HasPrefix(name, "__") {
		line += "; Secure" // the __Secure- and __Host- prefixes demand it
	}
	return line
}

func sentCookies(r *http.Request) (sent []fetcher.Cookie, marked bool) {
	// Request.Cookies would drop values, such as JSON, that browsers and servers accept.
	for pair := range strings.SplitSeq(r.Header.Get("Cookie"), "; ") {
		switch name, value, ok := strings.Cut(pair, "="); {
		case name == marker:
			marked = true
		case ok && task.CheckCookie(name, value) == nil:
			sent = append(sent, fetcher.Cookie{Name: name, Value: value})
		}
	}
	return sent, marked
}

// KeepCookies gives the job's jar what scripts did to the page's cookies, which the browser now has as held.
func (p *Proxy) KeepCookies(ctx context.Context, held []Cookie) error {
	page := p.page
	known, err := page.ScriptCookies(ctx)
	if err != nil {
		return err
	}
	known = append(known, page.lent...)
	var lines []string
	for _, lent := range page.fromEarlierPages() {
		if !slices.ContainsFunc(held, func(c Cookie) bool { return c.Name == lent.Name }) {
			lines = append(lines, page.wholeHostLine(lent.Name, "")+"; Max-Age=0")
		}
	}
	for _, cookie := range held {
		if !cookie.HTTPOnly && !slices.Contains(known, fetcher.Cookie{Name: cookie.Name, Value: cookie.Value}) {
			lines = append(lines, cookie.line())
		}
	}
	for _, line := range lines {
		if err := page.SetScriptCookie(ctx, line); err != nil {
			return err
		}
	}
	return nil
}

func (c Cookie) line() string {
	line := c.Name + "=" + c.Value + "; Path=" + c.Path
	if strings.HasPrefix(c.Domain, ".") {
		line += "; Domain=" + c.Domain
	}
	if c.Secure {
		line += "; Secure"
	}
	if c.Expires > 0 {
		line += "; Expires=" + time.Unix(int64(c.Expires), 0).UTC().Format(http.TimeFormat)
	}
	return line
}
