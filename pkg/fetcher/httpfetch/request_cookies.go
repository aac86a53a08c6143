package httpfetch

import (
	"context"
	"slices"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// setCookieHeader merges cookies by name. The jar's beat the site's, and the task's
// beat the jar's, except those that a redirect of this same task has replaced, or that it has only inherited.
func (x *exchange) setCookieHeader(ctx context.Context, ofSite, ofTask []fetcher.Cookie) error {
	if !x.anonymous {
		ofSite = override(ofSite, listCookies(x.settings.Cookies))
	}
	ofTask = override(ofTask, listCookies(x.Task.Cookies))
	var ofJar []fetcher.Cookie
	if x.usesJar() {
		var err error
		if ofJar, err = x.Jar.Cookies(ctx, x.URL); err != nil {
			return jarError(err)
		}
		inherited := x.Task.State.Parent != ""
		ofTask = slices.DeleteFunc(ofTask, func(c fetcher.Cookie) bool { return (inherited || x.setByRedirect(c.Name)) && hasCookie(ofJar, c.Name) })
	}
	var pairs []string
	for _, c := range override(override(ofSite, ofJar), ofTask) {
		if err := task.CheckCookie(c.Name, c.Value); err != nil {
			return unsent(err, task.KindInvalid)
		}
		pairs = append(pairs, c.Name+"="+c.Value)
	}
	if len(pairs) > 0 {
		x.message.set("Cookie", strings.Join(pairs, "; "))
	}
	return nil
}

func (x *exchange) setByRedirect(name string) bool {
	return slices.ContainsFunc(x.Task.State.Redirects, func(hop task.Redirect) bool {
		return slices.ContainsFunc(hop.Headers["Set-Cookie"], func(line string) bool {
			set, _, _ := strings.Cut(line, "=")
			return strings.TrimSpace(set) == name
		})
	})
}

// override may reuse the memory of weak.
func override(weak, strong []fetcher.Cookie) []fetcher.Cookie {
	return append(slices.DeleteFunc(weak, func(c fetcher.Cookie) bool { return hasCookie(strong, c.Name) }), strong...)
}

func hasCookie(cookies []fetcher.Cookie, name string) bool {
	return slices.ContainsFunc(cookies, func(c fetcher.Cookie) bool { return c.Name == name })
}

func listCookies(byName map[string]string) (cookies []fetcher.Cookie) {
	for _, name := range sortedKeys(byName) {
		cookies = append(cookies, fetcher.Cookie{Name: name, Value: byName[name]})
	}
	return cookies
}

func splitCookies(headers []string) (cookies []fetcher.Cookie) {
	for pair := range strings.SplitSeq(strings.Join(headers, ";"), ";") {
		if name, value, _ := strings.Cut(strings.TrimSpace(pair), "="); name != "" {
			cookies = append(cookies, fetcher.Cookie{Name: name, Value: value})
		}
	}
	return cookies
}
