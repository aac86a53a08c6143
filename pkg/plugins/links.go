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

// linksPoint queues the pages that a task with a Crawl leads to.
type linksPoint struct{ settings *fetcher.Settings }

// keepRedirect makes a redirect the task's result, so that its target becomes a task and is fetched only once.
func (p linksPoint) keepRedirect(_ context.Context, t *task.Task, result *task.FetchResult) (*task.FetchResult, error) {
	if _, ok := p.redirectTarget(t, result); !ok {
		return result, nil
	}
	if limit := p.settings.Redirects.Max; t.State.Nesting >= limit {
		return result, task.Errorf(task.KindTooManyRedirects, "still redirected after %d hops", limit)
	}
	result.Outcome, result.Error = task.OK, nil
	return result, nil
}

// redirectTarget reports false for a redirect that a plain GET of a new URL cannot stand for. The worker follows those.
func (p linksPoint) redirectTarget(t *task.Task, result *task.FetchResult) (task.URL, bool) {
	target, err := task.ParseURL(result.MovedTo)
	here, _ := task.ParseURL(result.FinalURL) // one that does not parse differs from any target
	return target, err == nil && p.settings.Redirects.Follow && t.Verb() == http.MethodGet && target.String() != here.String()
}

func (p linksPoint) ProcessPage(ctx context.Context, t *task.Task, result *task.FetchResult) error {
	if result.Outcome != task.OK {
		return nil
	}
	here, err := task.ParseURL(result.FinalURL)
	if err != nil {
		return err
	}
	c := crawler{children: newChildren(ctx, t, result), settings: p.settings, rules: t.Crawl, here: here, depth: t.State.Depth}
	if c.include, err = anyOf(t.Crawl.Include); err != nil {
		return err
	}
	if c.exclude, err = anyOf(t.Crawl.Exclude); err != nil {
		return err
	}
	if result.MovedTo == "" {
		err = c.page(ctx, result)
	} else if target, ok := p.redirectTarget(t, result); ok {
		err = c.redirect(ctx, t, target)
	}
	if err != nil {
		return err
	}
	return c.flush(ctx)
}

// crawler picks, among the URLs that one answer names, those that the crawl covers.
type crawler struct {
	*children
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

func (c *crawler) redirect(ctx context.Context, t *task.Task, target task.URL) error {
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
