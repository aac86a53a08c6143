package script

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script/internal/sandbox"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const maxRedirects = 20

// errReported is a failure that the visit has already put among the script errors.
var errReported = errors.New("the request failed")

// exchange is one request of a page, through its redirects. The same-origin rule is
// enforced here, in the parent, where no script can tamper with it.
type exchange struct {
	visit *render.Visit
	asked *sandbox.Request
	hop   render.Request
	// crossed is set for good once a hop has left the page's origin.
	crossed bool
	// origin is the page's, or "null" once another origin has redirected the request to a third.
	origin string
}

func fetchResource(ctx context.Context, v *render.Visit, asked *sandbox.Request) *sandbox.Resource {
	e := &exchange{visit: v, asked: asked, origin: v.URL.Origin()}
	resource, err := e.run(ctx)
	if err != nil {
		if !errors.Is(err, errReported) {
			v.Report("could not load %.200s: %v", task.WithoutCredentials(asked.URL), err)
		}
		resource = &sandbox.Resource{Failed: true}
	}
	resource.ID = asked.ID
	return resource
}

func (e *exchange) run(ctx context.Context) (*sandbox.Resource, error) {
	u, err := task.ParseURL(e.asked.URL)
	if err != nil {
		return nil, err
	}
	method := strings.ToUpper(e.asked.Method)
	if forbiddenMethod(method) {
		return nil, fmt.Errorf("a page may not use the method %.20q", method)
	}
	e.hop = render.Request{Method: method, URL: u, Header: allowedHeaders(e.asked.Headers), Body: e.asked.Body}
	for range maxRedirects {
		response, err := e.send(ctx)
		if err != nil {
			return nil, err
		}
		if response.MovedTo == "" {
			return e.reveal(response)
		}
		if err := e.follow(response); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("too many redirects")
}

func (e *exchange) send(ctx context.Context) (*render.Response, error) {
	e.crossed = e.crossed || !e.hop.URL.SameOrigin(e.visit.URL)
	if err := e.checkRequest(ctx); err != nil {
		return nil, err
	}
	request := e.hop
	request.UseJar = e.asked.Credentials == sandbox.Include || e.asked.Credentials != sandbox.Omit && !e.crossed
	response, err := e.load(ctx, request)
	if err == nil && e.underCORS() && !e.allowsOrigin(response) {
		return nil, errors.New("its origin does not share it with this page (CORS)")
	}
	return response, err
}

// load adds the headers that a page cannot choose.
func (e *exchange) load(ctx context.Context, request render.Request) (*render.Response, error) {
	page := e.visit.URL
	request.Header = request.Header.Clone()
	if request.Header.Get("Accept") == "" {
		request.Header.Set("Accept", "*/*")
	}
	if e.underCORS() || request.Method != http.MethodGet && request.Method != http.MethodHead {
		request.Header.Set("Origin", e.origin)
	}
	if request.URL.SameOrigin(page) {
		request.Header.Set("Referer", page.String())
	} else if page.Scheme == "http" || request.URL.Scheme == "https" {
		request.Header.Set("Referer", page.Origin()+"/")
	}
	response, err := e.visit.Load(ctx, request)
	if err != nil {
		return nil, errReported
	}
	return response, nil
}

func (e *exchange) follow(response *render.Response) error {
	next, err := task.ParseURL(response.MovedTo)
	if err != nil {
		return err
	}
	if !next.SameOrigin(e.hop.URL) {
		e.hop.Header.Del("Authorization")
		if !e.hop.URL.SameOrigin(e.visit.URL) {
			e.origin = "null"
		}
	}
	if response.Status == http.StatusSeeOther && e.hop.Method != http.MethodHead ||
		response.Status < http.StatusSeeOther && e.hop.Method == http.MethodPost {
		e.hop.Method, e.hop.Body = http.MethodGet, nil
		e.hop.Header.Del("Content-Type")
	}
	e.hop.URL = next
	return nil
}

// reveal returns as much of a response as the page may have.
func (e *exchange) reveal(response *render.Response) (*sandbox.Resource, error) {
	_, parameters, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	resource := &sandbox.Resource{Body: response.Body, Charset: parameters["charset"]}
	if e.asked.Mode == sandbox.Classic && response.Status/100 != 2 {
		return nil, fmt.Errorf("the server answered %d", response.Status)
	}
	switch {
	case !e.crossed:
		resource.Header = response.Header
	case e.underCORS():
		resource.Header = e.exposedHeaders(response.Header)
	case e.asked.Mode != sandbox.Classic:
		return &sandbox.Resource{}, nil
	default:
		resource.Opaque = true
		return resource, nil
	}
	resource.Status, resource.URL = response.Status, e.hop.URL.String()
	return resource, nil
}
