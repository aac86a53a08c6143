package crawl

import (
	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Discover names the tasks that a point or a sitemap has made. It returns those that are queued as they
// are, and a visit, or nil, for those that the seen set must guard against repeats.
func Discover(parent *task.Task, children []*task.Task) (unguarded []*task.Task, _ *frontier.Visit) {
	v, name := End(parent), Frontier(parent)
	var found []frontier.Link
	for _, given := range children {
		child := lifecycle.Afresh(*given) // a point may have copied its own task
		child.Job, child.NotBefore = "", given.NotBefore
		child.State.Frontier, child.State.Key, child.State.Round = name, frontier.Key(name, child.URL), 0
		if parent.Sitemap && !child.Leads() {
			// The pages of sitemaps can be far too many to remember. One that is listed twice has one key, so one result.
			unguarded = append(unguarded, child)
			continue
		}
		if child.Crawl != nil {
			v.Budget = budgetOf(child.Crawl)
		}
		site := SiteOf(child)
		found = append(found, frontier.Link{
			URL: child.URL, Site: site, Standing: standingOf(child), Crawled: child.Leads() && site != task.NoSite, Sitemap: child.Sitemap,
			Task: child.Clone,
		})
	}
	if found == nil {
		return unguarded, nil
	}
	v.Ends, v.Links = false, func(frontier.Standing) []frontier.Link { return found }
	return unguarded, v
}

// SiteOf returns the site whose queue a new task goes to.
func SiteOf(t *task.Task) string {
	if u, err := task.ParseURL(t.URL); err == nil && t.State.Rejected == "" {
		return u.Site()
	}
	return task.NoSite
}
