package crawl

import (
	"encoding/base64"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// children makes the tasks that a page leads to.
type children struct {
	// origin is the one that the parent's credentials were meant for.
	origin task.URL
	// sameOrigin and otherOrigin are the templates of new tasks.
	sameOrigin, otherOrigin task.Task
}

func newChildren(parent *task.Task, result *task.FetchResult) *children {
	c := new(children)
	c.origin, _ = task.ParseURL(parent.URL) // one that does not parse matches no origin
	c.otherOrigin = task.Task{
		Charset: parent.Charset, Downloader: parent.Downloader, Proxy: parent.Proxy,
		Priority: parent.Priority, Crawl: parent.Crawl, Extraction: parent.Extraction, Meta: parent.Meta,
		State: task.State{Frontier: Frontier(parent), Baseline: parent.State.Baseline, Depth: parent.State.Depth, Parent: result.FinalURL},
	}
	c.sameOrigin = c.otherOrigin
	c.sameOrigin.Cookies = parent.Cookies
	if user, password, ok := c.origin.Credentials(); ok {
		c.sameOrigin.Headers.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
	}
	for name, values := range parent.Headers {
		if lower := strings.ToLower(name); lower == "range" || strings.HasPrefix(lower, "if-") || strings.HasPrefix(lower, "content-") {
			continue // these describe one request alone
		}
		c.sameOrigin.Headers.Set(name, values...)
		if task.PublicHeader(name) {
			c.otherOrigin.Headers.Set(name, values...)
		}
	}
	return c
}

// child returns a GET of u, with a route or "", at the parent's depth. It shares its maps with its siblings.
func (c *children) child(u task.URL, route string) *task.Task {
	child := c.otherOrigin
	if u.SameOrigin(c.origin) || c.origin.UpgradesTo(u) {
		child = c.sameOrigin
	}
	child.URL = u.String() + route
	child.State.Key = frontier.Key(child.State.Frontier, child.URL)
	return &child
}
