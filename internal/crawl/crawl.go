// Package crawl works out what the answer to a task of a crawl or sitemap leads to: which links are
// in scope, and what their tasks are. Package frontier then picks those that are new. It makes no request.
package crawl

import (
	"cmp"

	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// IsPaged reports whether a task is one of a chain of pages.
func IsPaged(t *task.Task) bool {
	return t.Crawl != nil && t.Crawl.Next != "" && t.State.Depth == 0 && !t.Sitemap
}

// IsAccessory is true of a sitemap and of a page's assets, which are not fetched for their text.
func IsAccessory(t *task.Task) bool {
	return t.Sitemap || t.Crawl != nil && t.Crawl.Assets && standingOf(t).Leaf
}

// Frontier names the seen set of a task. One that is in none starts its own.
func Frontier(t *task.Task) string { return cmp.Or(t.State.Frontier, t.State.Key) }

// End returns the last visit of a task that has found nothing.
func End(t *task.Task) *frontier.Visit {
	u, _ := task.ParseURL(t.URL) // it has been validated
	v := &frontier.Visit{URL: t.URL, Site: u.Site(), Standing: standingOf(t), Budget: budgetOf(t.Crawl), Crawled: t.Leads(), Ends: true}
	if !frontier.WasFound(t.State.Key) {
		v.URL, v.Seed = u.String()+task.Route(t.URL), true
	}
	return v
}

// standingOf knows a leaf by its being deeper than its own rules allow a page to be.
func standingOf(t *task.Task) frontier.Standing {
	const deepest = 1 << 30
	return frontier.Standing{Depth: int32(min(t.State.Depth, deepest)), Leaf: t.Crawl != nil && t.State.Depth > t.Crawl.Depth}
}

func budgetOf(rules *task.Crawl) frontier.Budget {
	if rules == nil {
		return frontier.Budget{Pages: task.DefaultMaxPages}
	}
	return frontier.Budget{Pages: cmp.Or(rules.MaxPages, task.DefaultMaxPages), PerSite: rules.MaxPagesPerSite}
}

// NeedsWholePage reports whether a 304 would hide links that a task is to follow.
func NeedsWholePage(t *task.Task) bool {
	return t.Sitemap || IsPaged(t) || t.Crawl != nil && (t.State.Depth < t.Crawl.Depth || t.Crawl.Assets)
}

// SkipRendering has a file fetched as it is, where pages are rendered.
func SkipRendering(t *task.Task, settings *fetcher.Settings) {
	if renders(t, settings) {
		t.Downloader = fetcher.HTTP
	}
}

func renders(t *task.Task, settings *fetcher.Settings) bool {
	return fetcher.Renders(cmp.Or(t.Downloader, settings.Downloader))
}
