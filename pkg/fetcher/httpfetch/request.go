package httpfetch

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"net/textproto"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// message is a request, ready for either protocol.
type message struct {
	method, host string
	fields       []field
	body         []byte
}

// field is one header line, with its name in canonical form.
type field struct{ name, value string }

// ownFields frame a message or steer its connection, so no task or site may set them.
var ownFields = []string{
	"Connection", "Content-Length", "Expect", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// set replaces a header. With no values, it removes it.
func (m *message) set(name string, values ...string) {
	m.fields = slices.DeleteFunc(m.fields, func(f field) bool { return f.name == name })
	for _, value := range values {
		m.fields = append(m.fields, field{name, value})
	}
}

// get returns the lines of a header, joined by commas.
func (m *message) get(name string) string {
	var values []string
	for _, f := range m.fields {
		if f.name == name {
			values = append(values, f.value)
		}
	}
	return strings.Join(values, ",")
}

func (m *message) has(name string) bool {
	return slices.ContainsFunc(m.fields, func(f field) bool { return f.name == name })
}

// shown returns the headers as a result shows them.
func (m *message) shown() task.Header {
	header, values := make(task.Header, len(m.fields)), make([]string, len(m.fields))
	for i, f := range m.fields {
		values[i] = task.Redacted
		if task.PublicHeader(f.name) {
			values[i] = strings.ToValidUTF8(f.value, "\uFFFD")
		}
		// The lines of one header are always together.
		header[f.name] = values[i-len(header[f.name]) : i+1 : i+1]
	}
	return header
}

// compose builds the message: our defaults, overridden by the site, overridden by the task.
func (x *exchange) compose(ctx context.Context) error {
	t, m := x.Task, &x.message
	x.anonymous = !x.earnsCredentials()
	*m = message{method: t.Verb(), host: x.URL.Authority(), fields: make([]field, 0, 6)}
	m.set("User-Agent", cmp.Or(x.settings.UserAgent, fetcher.DefaultUserAgent))
	m.set("Accept", "*/*")

	var siteCookies, taskCookies []fetcher.Cookie
	for _, name := range sortedKeys(x.settings.Headers) {
		if !x.anonymous || task.PublicHeader(name) {
			m.merge(name, &siteCookies, x.settings.Headers[name])
		}
	}
	if err := m.check(); err != nil {
		return settingsError(err)
	}
	if x.KeepFirst > 0 { // the site's Range is meant for its pages, and would cut robots.txt
		m.set("Range")
	}
	if user, password, ok := x.URL.Credentials(); ok {
		m.set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
	}
	x.setValidators()
	body, contentType, err := encodePayload(&t.Payload)
	if err != nil {
		return unsent(err, task.KindInvalid)
	}
	// A site's Content-Type describes raw bodies; the other forms know their own.
	m.body = body
	if contentType != "" && (!m.has("Content-Type") || t.Body == "" && len(t.BodyBytes) == 0) {
		m.set("Content-Type", contentType)
	}
	for _, name := range sortedKeys(t.Headers) {
		m.merge(name, &taskCookies, t.Headers[name]...)
	}
	if len(t.Multipart) > 0 { // only this one has the boundary
		m.set("Content-Type", contentType)
	}
	switch {
	case m.has("Accept-Encoding"):
	case x.settings.Compression && !m.has("Range"): // a part of a gzip stream cannot be inflated
		m.set("Accept-Encoding", "gzip")
	default:
		m.set("Accept-Encoding", "identity")
	}
	if err := x.setCookieHeader(ctx, siteCookies, taskCookies); err != nil {
		return err
	}
	if err := errors.Join(m.check(), x.checkRequestLine()); err != nil {
		return unsent(err, task.KindInvalid)
	}
	return nil
}

// earnsCredentials reports whether the site's credentials may go with this request.
// A task must not be able to steer them to another host, or past a proxy of its own that could read them.
func (x *exchange) earnsCredentials() bool {
	return !x.Anonymous && x.URL.Site() == x.site.Name && x.settings.Trusts(x.Task.Job) &&
		!x.settings.ProxyCanRead(x.Task, x.URL) && x.Task.Headers.Values("Host") == nil
}

// merge takes a header from the site or the task. Cookies are set aside, to be merged by name.
func (m *message) merge(name string, cookies *[]fetcher.Cookie, values ...string) {
	name = textproto.CanonicalMIMEHeaderKey(name)
	switch {
	case name == "Cookie":
		*cookies = append(*cookies, splitCookies(values)...)
	case name == "Host":
		m.host = cmp.Or(first(values), m.host)
	case !slices.Contains(ownFields, name):
		m.set(name, values...)
	}
}

func (x *exchange) setValidators() {
	since, m := x.Task.Since, &x.message
	if since == nil || m.method != http.MethodGet && m.method != http.MethodHead {
		return
	}
	if since.ETag != "" {
		m.set("If-None-Match", since.ETag)
	}
	if since.LastModified != "" {
		m.set("If-Modified-Since", since.LastModified)
	}
}

// check is needed although tasks are validated: a plugin may have changed this one since.
func (m *message) check() error {
	for _, f := range m.fields {
		if err := task.CheckHeader(f.name, f.value); err != nil {
			return err
		}
	}
	return nil
}

func (x *exchange) checkRequestLine() error {
	splits := func(r rune) bool { return r <= ' ' || r == 0x7f }
	switch m := &x.message; {
	case !httpguts.ValidHeaderFieldName(m.method) || m.method == http.MethodConnect:
		return errors.New("the method is not one that can be sent")
	case !httpguts.ValidHostHeader(m.host) || strings.ContainsFunc(x.URL.Host, splits):
		return errors.New("the host has a character that HTTP does not allow")
	case !strings.HasPrefix(x.URL.Target, "/") || strings.ContainsFunc(x.URL.Target, splits):
		return errors.New("the path has a character that HTTP does not allow")
	}
	return nil
}

func sortedKeys[M ~map[string]V, V any](m M) []string {
	if len(m) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(m))
}
