package render

import (
	"context"
	"slices"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const maxCookieBytes = 4096

// ScriptCookies returns the cookies that the page's scripts may read.
func (v *Visit) ScriptCookies(ctx context.Context) ([]fetcher.Cookie, error) {
	all, err := v.jar.Cookies(ctx, v.URL)
	visible := slices.DeleteFunc(slices.Clone(all), func(c fetcher.Cookie) bool { return c.HTTPOnly })
	for _, name := range v.Settings.Render.Cookies {
		value, given := v.request.Task.Cookies[name]
		if !given && !v.request.Anonymous {
			value, given = v.Settings.Cookies[name]
		}
		if given && !slices.ContainsFunc(all, func(c fetcher.Cookie) bool { return c.Name == name }) {
			visible = append(visible, fetcher.Cookie{Name: name, Value: value})
		}
	}
	return visible, err
}

// SetScriptCookie keeps what a script assigned to document.cookie, unless it
// would make or replace an HttpOnly cookie.
func (v *Visit) SetScriptCookie(ctx context.Context, line string) error {
	if len(line) > maxCookieBytes || httpOnly(line) {
		return nil
	}
	present, err := v.jar.Cookies(ctx, v.URL)
	if err != nil || protected(present, CookieName(line)) {
		return err
	}
	return v.jar.SetCookies(ctx, v.URL, []string{line})
}

// CookieName returns the name in a Set-Cookie line.
func CookieName(line string) string {
	name, _, _ := strings.Cut(line, "=")
	return strings.TrimSpace(name)
}

func protected(cookies []fetcher.Cookie, name string) bool {
	return slices.ContainsFunc(cookies, func(c fetcher.Cookie) bool { return c.HTTPOnly && c.Name == name })
}

func httpOnly(line string) bool {
	return slices.ContainsFunc(strings.Split(line, ";")[1:], func(attribute string) bool {
		return strings.EqualFold(CookieName(attribute), "HttpOnly")
	})
}

func withoutHTTPOnly(lines []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), httpOnly)
}

// requestJar is the jar of one request. It notes the Set-Cookie lines, which a result has only redacted.
type requestJar struct {
	// kept is nil for a request that may not touch the job's cookies.
	kept     fetcher.CookieJar
	engine   []fetcher.Cookie
	received []string
}

func (j *requestJar) Cookies(ctx context.Context, u task.URL) ([]fetcher.Cookie, error) {
	if j.kept == nil {
		return j.engine, nil
	}
	kept, err := j.kept.Cookies(ctx, u)
	var merged []fetcher.Cookie
	for _, cookie := range kept {
		if cookie.HTTPOnly || !slices.ContainsFunc(j.engine, func(c fetcher.Cookie) bool { return c.Name == cookie.Name }) {
			merged = append(merged, cookie)
		}
	}
	for _, cookie := range j.engine {
		if !protected(kept, cookie.Name) {
			merged = append(merged, cookie)
		}
	}
	return merged, err
}

func (j *requestJar) SetCookies(ctx context.Context, u task.URL, lines []string) error {
	j.received = append(j.received, lines...)
	if j.kept == nil {
		return nil
	}
	return j.kept.SetCookies(ctx, u, lines)
}
