package task

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/fetchpoint/fetchpoint/internal/web/selector"
)

// The limits of a task.
const (
	MaxURLBytes = 32 << 10
	MaxIDBytes  = 1 << 10
	// MaxTaskBytes bounds an encoded task, leaving room in a 1 MiB message for its redirects.
	MaxTaskBytes = 768 << 10
	// MaxNesting bounds how deep maps and lists nest in a message.
	MaxNesting  = 64
	MaxPriority = 1000

	maxHostBytes = 254
	// maxPatternBytes is small because a compiled pattern can be thousands of times its text.
	maxPatternBytes = 8 << 10
)

var methods = []string{
	http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut,
	http.MethodPatch, http.MethodDelete, http.MethodOptions, http.MethodTrace,
}

// Validate checks every field and returns the parsed URL. Its errors quote no secret.
func (t *Task) Validate() (URL, error) {
	if t.URL == "" {
		return URL{}, errors.New("the task has no url")
	}
	u, err := ParseURL(t.URL)
	if err != nil {
		return URL{}, err
	}
	switch {
	case len(t.ID) > MaxIDBytes:
		return u, fmt.Errorf("the id is longer than %d bytes", MaxIDBytes)
	case !slices.Contains(methods, t.Verb()):
		return u, fmt.Errorf("method %.20q is not one of %s", t.Method, strings.Join(methods, ", "))
	case t.forms() > 1:
		return u, errors.New("a task has at most one of body, body_base64, json, xml, form and multipart")
	case t.Priority < -MaxPriority || t.Priority > MaxPriority:
		return u, fmt.Errorf("priority %d is outside %d to %d", t.Priority, -MaxPriority, MaxPriority)
	case t.Crawl != nil && t.Crawl.Next != "" && t.Verb() != http.MethodGet:
		return u, errors.New("only a GET can be followed to its next page")
	case t.Downloader != "" && !ValidName(t.Downloader):
		return u, fmt.Errorf("%.40q is not the name of a downloader", t.Downloader)
	}
	return u, errors.Join(t.checkHeaders(), t.checkCharsets(), CheckProxy(t.Proxy), t.Crawl.check(), t.Render.check(), t.CheckExtraction())
}

func (t *Task) checkHeaders() error {
	for name, values := range t.Headers {
		if err := CheckHeader(name, values...); err != nil {
			return err
		}
	}
	for name, value := range t.Cookies {
		if err := CheckCookie(name, value); err != nil {
			return err
		}
	}
	if t.Since != nil {
		return CheckHeader("since", t.Since.ETag, t.Since.LastModified)
	}
	return nil
}

// CheckHeader refuses a name or value that would change the shape of a request.
func CheckHeader(name string, values ...string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		name, _, _ = strings.Cut(name, ":") // what follows may be a secret
		return fmt.Errorf("header name %.40q has a character that HTTP does not allow", name)
	}
	for _, value := range values {
		if !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("the value of %s has a line break or control character", name)
		}
	}
	return nil
}

// CheckCookie refuses a name or value that would change the shape of the Cookie header.
func CheckCookie(name, value string) error {
	if name == "" || strings.ContainsAny(name, "=; ") || strings.Contains(value, ";") ||
		!httpguts.ValidHeaderFieldValue(name+value) {
		name, _, _ = strings.Cut(name, "=")
		return fmt.Errorf("cookie %.40q has a separator or control character in its name or value", name)
	}
	return nil
}

// CheckProxy accepts "" or the URL of an HTTP, HTTPS or SOCKS5 proxy.
func CheckProxy(proxy string) error {
	if proxy == "" {
		return nil
	}
	u, err := url.Parse(proxy)
	if err != nil || u.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) {
		return errors.New("a proxy is written as http://, https:// or socks5://[user:password@]host:port, " +
			"with / ? # % in the password percent-encoded")
	}
	return nil
}

func (t *Task) checkCharsets() error {
	for _, label := range [...]string{t.Charset, t.FormCharset} {
		if label == "" {
			continue
		}
		if _, err := htmlindex.Get(label); err != nil {
			return fmt.Errorf("unknown charset %.40q", label)
		}
	}
	return nil
}

func (c *Crawl) check() error {
	if c == nil {
		return nil
	}
	if min(c.Depth, c.MaxPages, c.MaxPagesPerSite) < 0 {
		return errors.New("crawl depth, max_pages and max_pages_per_site cannot be negative")
	}
	switch path, inJSON := strings.CutPrefix(c.Next, selector.PathPrefix); {
	case c.Next != "" && c.Next != "link" && (!inJSON || path == "") || len(c.Next)+len(c.NextParam) > maxSelectorBytes:
		return fmt.Errorf("next is link or json:PATH, not %.40q", c.Next)
	case c.NextParam != "" && !inJSON:
		return errors.New("a parameter for a cursor needs next to be json:PATH")
	}
	return checkPatterns("crawl", slices.Concat(c.Include, c.Exclude))
}
