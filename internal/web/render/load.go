package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/cookies"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Request is one hop of something that a page asks for.
type Request struct {
	Method string
	URL    task.URL
	Header http.Header
	Body   []byte
	// UseJar sends and keeps the job's cookies, provided that URL is of the page's own domain.
	UseJar bool
	// Cookies are those that the engine holds for URL. They override the jar's, but for HttpOnly ones.
	Cookies []fetcher.Cookie
}

// Response is a whole response. It may be shared through the cache: do not change it.
type Response struct {
	Status int
	// Header has no Set-Cookie, and nothing about how the body travelled.
	Header http.Header
	// SetCookie has the Set-Cookie lines, less the HttpOnly ones that the job's jar took.
	SetCookie []string
	Body      []byte
	// Charset is set for the document alone.
	Charset string
	// MovedTo is the absolute target of a redirect.
	MovedTo string
}

func newResponse(result *task.FetchResult, setCookie []string) (*Response, error) {
	body, err := result.Page.Bytes()
	if err != nil {
		return nil, task.AsError(err, task.KindRender)
	}
	response := &Response{Status: result.Status, Header: http.Header{}, SetCookie: setCookie, Body: body, MovedTo: result.MovedTo}
	if result.Page != nil {
		response.Charset = result.Page.Charset
	}
	for name, values := range result.Headers {
		if !transportHeader(name) && name != "Set-Cookie" && name != "Content-Encoding" {
			response.Header[name] = values
		}
	}
	return response, nil
}

func transportHeader(name string) bool {
	switch name {
	case "Connection", "Content-Length", "Expect", "Host", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade":
		return true
	}
	return strings.HasPrefix(name, "Proxy-")
}

// Load makes a request for the page, and reports a failure among its script errors. It follows no redirect.
func (v *Visit) Load(ctx context.Context, r Request) (*Response, error) {
	if err := v.admit(); err != nil {
		v.Report("%v", err)
		return nil, err
	}
	response, err := v.load(ctx, r)
	v.account(r, response)
	switch {
	case errors.Is(err, fetcher.ErrOverloaded), errors.Is(err, fetcher.ErrRenderLater):
		v.abort(err)
	case err != nil && ctx.Err() == nil:
		v.Report("could not load %s: %v", r.URL, err)
	}
	return response, err
}

// TooManyRequests is the error for a sub-request beyond the site's render.max_requests.
func (v *Visit) TooManyRequests() error {
	return fmt.Errorf("refused requests beyond render.max_requests (%d)", v.Settings.Render.MaxRequests)
}

func (v *Visit) admit() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.requests >= v.Settings.Render.MaxRequests {
		return v.TooManyRequests()
	}
	v.requests++
	v.inFlight++
	return nil
}

func (v *Visit) account(r Request, response *Response) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.inFlight--
	v.lastBusy = time.Now()
	if response == nil {
		return
	}
	if r.Method == http.MethodGet && response.Status < http.StatusBadRequest {
		v.loaded = append(v.loaded, r.URL)
	}
	if v.received += int64(len(response.Body)); v.received > int64(v.Settings.Render.MaxMemory) {
		v.abort(v.OutOfMemory())
	}
}

// idle reports whether no request has been under way for a time, counted from since at the earliest.
func (v *Visit) idle(since time.Time, quiet time.Duration) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.inFlight == 0 && min(time.Since(since), time.Since(v.lastBusy)) >= quiet
}

func (v *Visit) load(ctx context.Context, r Request) (*Response, error) {
	if refusal := v.Settings.Permits(r.URL); refusal != nil {
		return nil, refusal
	}
	jar := &requestJar{engine: r.Cookies}
	if r.UseJar && cookies.Domain(r.URL.Site()) == cookies.Domain(v.URL.Site()) {
		jar.kept = v.jar
	}
	request := v.subRequest(r)
	request.Jar = jar

	cache := v.site.source.cache
	key, cacheable := keyFor(v.site.id, request, jar.kept != nil)
	if cacheable {
		if response := cache.get(key); response != nil {
			return response, nil
		}
	}

	select {
	case v.parallel <- struct{}{}:
		defer func() { <-v.parallel }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	result, err := v.fetchThroughGate(ctx, request)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	setCookie := jar.received
	if jar.kept != nil {
		setCookie = withoutHTTPOnly(setCookie)
	}
	response, err := newResponse(result, setCookie)
	if err == nil && cacheable && len(jar.received) == 0 {
		cache.put(key, response)
	}
	return response, err
}

func (v *Visit) fetchThroughGate(ctx context.Context, r *fetcher.Request) (*task.FetchResult, error) {
	gate := v.request.SubRequests
	if gate == nil {
		return v.site.http.Fetch(ctx, r)
	}
	if err := gate.Admit(ctx, r); err != nil {
		return nil, err
	}
	result, err := v.site.http.Fetch(ctx, r)
	if result != nil {
		err = cmp.Or(gate.Observe(ctx, r, result), err)
	}
	if err != nil {
		result.Close()
	}
	return result, err
}

// subRequest adds to r what the task asks for. Its credentials go to the page's own origin alone.
func (v *Visit) subRequest(r Request) *fetcher.Request {
	page, home := v.request.Task, r.URL.SameOrigin(v.URL)
	t := &task.Task{
		ID: page.ID, Job: page.Job, URL: r.URL.String(), Method: r.Method, Proxy: page.Proxy,
		Payload: task.Payload{BodyBytes: r.Body}, Binary: true,
	}
	for name, values := range r.Header {
		if !transportHeader(name) && !identityHeader(name) {
			t.Headers.Set(name, values...)
		}
	}
	for name, values := range page.Headers {
		if !documentHeader(name) && t.Headers.Values(name) == nil && (home || task.PublicHeader(name)) {
			t.Headers.Set(name, values...)
		}
	}
	if t.Headers.Values("Range") == nil {
		t.Headers.Set("Range") // a header with no value removes the site's, which would cut scripts short
	}
	if home {
		t.Cookies, t.State.Parent = page.Cookies, page.State.Parent // which says whether the jar's cookies come first
		r.URL.User, r.URL.Password = v.URL.User, v.URL.Password
	}
	return &fetcher.Request{Task: t, URL: r.URL, Anonymous: v.request.Anonymous || !home}
}

// identityHeader reports whether a header identifies the client. Those come from the site's settings, not from the page.
func identityHeader(name string) bool {
	switch name {
	case "Accept-Encoding", "Accept-Language", "Cookie", "User-Agent":
		return true
	}
	return strings.HasPrefix(name, "Sec-Ch-")
}

// documentHeader reports whether a task's header describes its own request, and no other.
func documentHeader(name string) bool {
	name = http.CanonicalHeaderKey(name)
	return name == "Accept" || name == "Range" || name == "Referer" || strings.HasPrefix(name, "Content-") || strings.HasPrefix(name, "If-")
}

// UserAgent is what the page's requests are sent with.
func (v *Visit) UserAgent() string {
	if agent := v.request.Task.Headers.Get("User-Agent"); agent != "" {
		return agent
	}
	return v.Settings.UserAgent
}

// Tokens returns the items of a comma-separated header, in lower case.
func Tokens(header http.Header, name string) []string {
	return strings.FieldsFunc(strings.ToLower(strings.Join(header.Values(name), ",")), func(r rune) bool {
		return r == ',' || r == ' ' || r == '\t'
	})
}
