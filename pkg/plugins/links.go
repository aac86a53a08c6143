package plugins

import (
	"context"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/web/links"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// maxAssetNesting is how far past the last page assets are followed: a frame, its style
// sheet, one that it imports, and a font.
const maxAssetNesting = 4

// linksPoint ends the chain of a task with a Crawl.
type linksPoint struct{ settings *fetcher.Settings }

func (p linksPoint) Fetch(ctx context.Context, t *task.Task, result *task.FetchResult) (*task.FetchResult, error) {
	here, err := task.ParseURL(result.FinalURL)
	if err != nil {
		return result, err
	}
	c := crawler{offspring: newOffspring(ctx, t, result), settings: p.settings, rules: t.Crawl, here: here, depth: t.State.Depth}
	if c.include, err = anyOf(t.Crawl.Include); err != nil {
		return result, err
	}
	if c.exclude, err = anyOf(t.Crawl.Exclude); err != nil {
		return result, err
	}
	switch {
	case result.MovedTo != "":
		err = c.redirect(ctx, t, result)
	case result.Outcome == task.OK:
		err = c.page(ctx, result)
	}
	if err != nil {
		return result, err
	}
	return result, c.flush(ctx)
}

// crawler picks, among the URLs that one answer names, those that the crawl covers.
type crawler struct {
	*offspring
	settings         *fetcher.Settings
	rules            *task.Crawl
	include, exclude *regexp.Regexp
	here             task.URL
	depth            int
}

func anyOf(patterns []string) (*regexp.Regexp, error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	return regexp.Compile("(?:" + strings.Join(patterns, ")|(?:") + ")")
}

func (c *crawler) page(ctx context.Context, result *task.FetchResult) error {
	var want links.Role
	if c.depth < c.rules.Depth && !slices.ContainsFunc(result.Headers.Values("X-Robots-Tag"), links.SaysNofollow) {
		want |= links.Page
	}
	if c.rules.Assets && c.depth-c.rules.Depth < maxAssetNesting {
		want |= links.Asset
	}
	found, err := links.Find(result.Page, c.here, want)
	if err != nil {
		return err
	}
	for _, link := range found {
		child := c.child(link.URL)
		child.State.Depth++
		switch {
		case c.excluded(child):
			continue
		case link.Role&links.Page != 0 && c.covers(link.URL) && (c.include == nil || c.include.MatchString(child.URL)):
		case link.Role&links.Asset != 0:
			c.asAsset(child, link.URL, link.Role)
		default:
			continue
		}
		if err := c.add(ctx, child); err != nil {
			return err
		}
	}
	return nil
}

// redirect makes the target a task of its own, so that it too is fetched only once.
// It leaves to the worker a redirect that a plain GET of a new URL cannot stand for.
func (c *crawler) redirect(ctx context.Context, t *task.Task, result *task.FetchResult) error {
	policy := c.settings.Redirects
	target, err := task.ParseURL(result.MovedTo)
	if err != nil || !policy.Follow || t.Verb() != http.MethodGet || target.String() == c.here.String() {
		return nil
	}
	if t.State.Nesting >= policy.Max {
		return task.Errorf(task.KindTooManyRedirects, "still redirected after %d hops", policy.Max)
	}
	result.Outcome, result.Error = task.OK, nil
	child := c.child(target)
	child.State.Nesting = t.State.Nesting + 1
	switch {
	case c.excluded(child):
		return nil
	case c.depth == 0 || c.covers(target): // a seed may move to another host, which the crawl then stays on
	case c.rules.Assets && namesFile(target):
		c.asAsset(child, target, links.Asset)
	default:
		return nil
	}
	return c.add(ctx, child)
}

func (c *crawler) covers(u task.URL) bool { return c.rules.AnySite || u.Site() == c.here.Site() }

func (c *crawler) excluded(child *task.Task) bool {
	return c.exclude != nil && c.exclude.MatchString(child.URL)
}

// asAsset keeps a crawl from spreading through a page embedded from elsewhere, and a file from being rendered.
func (c *crawler) asAsset(child *task.Task, u task.URL, role links.Role) {
	if !c.covers(u) {
		leaf := *c.rules
		leaf.Depth = min(leaf.Depth, child.State.Depth)
		child.Crawl = &leaf
	}
	if role&links.Page == 0 {
		skipRendering(child, c.settings)
	}
}

// namesFile guesses whether a redirect leads to an asset, as on a CDN, and not to a page.
func namesFile(u task.URL) bool {
	extension := strings.ToLower(path.Ext(u.Path()))
	return !slices.Contains([]string{"", ".html", ".htm", ".xhtml", ".shtml", ".php", ".asp", ".aspx", ".jsp"}, extension)
}
