package proxy

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
)

// page is a visit as the proxy serves it.
type page struct {
	*render.Visit
	// lent are the jar's cookies that the browser starts with.
	lent []fetcher.Cookie
}

func newPage(ctx context.Context, v *render.Visit) (*page, error) {
	lent, err := v.ScriptCookies(ctx)
	return &page{Visit: v, lent: lent}, err
}

// withheld are the response headers that would make the browser prompt, forget our
// cookies, or make requests of its own.
var withheld = []string{
	"Alt-Svc", "Clear-Site-Data", "Nel", "Report-To", "Reporting-Endpoints", "Strict-Transport-Security", "Www-Authenticate",
}

func setHeaders(w http.ResponseWriter, response *render.Response) http.Header {
	header := w.Header()
	header["Content-Type"] = nil // net/http must not guess one
	for name, values := range response.Header.Clone() {
		header[name] = values
	}
	for _, name := range withheld {
		header.Del(name)
	}
	for _, line := range response.SetCookie {
		header.Add("Set-Cookie", line)
	}
	return header
}

// serveDocument answers 200 whatever the real status, for which a browser might show a page of its own.
func (p *page) serveDocument(w http.ResponseWriter, withoutPlainFrames bool) {
	header := setHeaders(w, p.Document)
	header.Set("Content-Type", "text/html; charset="+p.Document.Charset)
	header.Set("Content-Length", strconv.Itoa(len(p.Document.Body)))
	header.Del("Content-Disposition")
	for _, line := range p.startingCookies() {
		header.Add("Set-Cookie", line)
	}
	if withoutPlainFrames {
		header.Add("Content-Security-Policy", "frame-src https: blob: data:; object-src https: blob: data:")
	}
	_, _ = w.Write(p.Document.Body) // a browser that hung up fails the render by itself
}

func (p *page) forward(w http.ResponseWriter, r *http.Request) {
	u, err := target(r)
	if err != nil || r.Header.Get("Upgrade") != "" {
		refuse(w)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(p.Settings.MaxSize)))
	if err != nil {
		refuse(w)
		return
	}
	request := render.Request{Method: r.Method, URL: u, Header: r.Header, Body: body}
	request.Cookies, request.UseJar = sentCookies(r)
	response, err := p.Load(r.Context(), request)
	if err != nil || response.Status < http.StatusOK {
		refuse(w)
		return
	}
	setHeaders(w, response)
	w.WriteHeader(response.Status)
	_, _ = w.Write(response.Body) // the page may have cancelled the request
}
