package script

import (
	"context"
	"errors"
	"mime"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script/internal/sandbox"
)

func forbiddenMethod(method string) bool {
	return !httpguts.ValidHeaderFieldName(method) || method == http.MethodConnect || method == http.MethodTrace || method == "TRACK"
}

// allowedHeaders drops those that a page may not set. The visit drops more, such as Cookie and Host.
func allowedHeaders(pairs [][2]string) http.Header {
	header := http.Header{}
	for _, pair := range pairs {
		name, value := http.CanonicalHeaderKey(pair[0]), pair[1]
		reserved := name == "Origin" || name == "Referer" || strings.HasPrefix(name, "Sec-") || strings.HasPrefix(name, "Access-Control-")
		if !reserved && httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) {
			header.Add(name, value)
		}
	}
	return header
}

// unsafeHeaders lists, in lower case, those that a form could not send to another origin.
func unsafeHeaders(header http.Header) (names []string) {
	for name, values := range header {
		switch name {
		case "Accept", "Accept-Language", "Content-Language":
			continue
		case "Content-Type":
			switch kind, _, _ := mime.ParseMediaType(strings.Join(values, ",")); kind {
			case "application/x-www-form-urlencoded", "multipart/form-data", "text/plain":
				continue
			}
		}
		names = append(names, strings.ToLower(name))
	}
	slices.Sort(names)
	return names
}

func (e *exchange) underCORS() bool {
	return e.crossed && e.asked.Mode != sandbox.NoCORS && e.asked.Mode != sandbox.Classic
}

// checkRequest sends a CORS preflight before any request to another origin that a form could not make.
func (e *exchange) checkRequest(ctx context.Context) error {
	method, unsafe := e.hop.Method, unsafeHeaders(e.hop.Header)
	plainMethod := method == http.MethodGet || method == http.MethodHead || method == http.MethodPost
	switch {
	case !e.crossed:
		return nil
	case e.asked.Mode == sandbox.SameOrigin:
		return errors.New("it is not of the page's origin")
	case plainMethod && len(unsafe) == 0:
		return nil
	case !e.underCORS():
		return errors.New("its method or headers need CORS")
	}
	question := http.Header{"Access-Control-Request-Method": {method}}
	if len(unsafe) > 0 {
		question.Set("Access-Control-Request-Headers", strings.Join(unsafe, ","))
	}
	answer, err := e.load(ctx, render.Request{Method: http.MethodOptions, URL: e.hop.URL, Header: question})
	if err != nil {
		return err
	}
	allowed := answer.Status/100 == 2 && e.allowsOrigin(answer) &&
		(plainMethod || e.lists(answer.Header, "Access-Control-Allow-Methods", method)) &&
		!slices.ContainsFunc(unsafe, func(name string) bool { return !e.lists(answer.Header, "Access-Control-Allow-Headers", name) })
	if !allowed {
		return errors.New("its origin does not allow this request (CORS preflight)")
	}
	return nil
}

func (e *exchange) allowsOrigin(response *render.Response) bool {
	allowed := response.Header.Get("Access-Control-Allow-Origin")
	if e.asked.Credentials == sandbox.Include {
		return allowed == e.origin && response.Header.Get("Access-Control-Allow-Credentials") == "true"
	}
	return allowed == e.origin || allowed == "*"
}

func (e *exchange) lists(header http.Header, list, item string) bool {
	items := render.Tokens(header, list)
	return slices.Contains(items, strings.ToLower(item)) || slices.Contains(items, "*") && e.asked.Credentials != sandbox.Include
}

func (e *exchange) exposedHeaders(all http.Header) http.Header {
	always := []string{"Cache-Control", "Content-Language", "Content-Type", "Expires", "Last-Modified", "Pragma"}
	exposed := http.Header{}
	for name, values := range all {
		if slices.Contains(always, name) || e.lists(all, "Access-Control-Expose-Headers", name) {
			exposed[name] = values
		}
	}
	return exposed
}
