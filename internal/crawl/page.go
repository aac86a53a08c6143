package crawl

import (
	"regexp"

	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/internal/web/links"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// How far past the last page assets are followed. Frames go less far, as a site that answers
// each missing image with a page has them without end.
const (
	maxAssetNesting = 16
	maxFrameNesting = 4
)

// Page is the answer to a task of a crawl.
type Page struct {
	// Visit ends the task.
	Visit *frontier.Visit

	task     *task.Task
	rules    *task.Crawl
	settings *fetcher.Settings
	children *children
	// here is where the answer came from.
	here             task.URL
	include, exclude *regexp.Regexp
	links            []links.Link
	// movedTo is the target of a redirect that is kept, and zero for any other answer.
	movedTo  links.Link
	next     task.URL
	loggedIn bool
}

// Seen is what the worker knows of an answer besides its result.
type Seen struct {
	// KeptRedirect is what KeepsRedirect has said.
	KeptRedirect bool
	// Next is the next page of a chain, or zero.
	Next task.URL
	// Replaced is the downloaded page, if a point has put another in the result. The links of both count.
	Replaced *task.Page
}

// Read finds the links of an answer from a site with some settings.
func Read(t *task.Task, result *task.FetchResult, settings *fetcher.Settings, seen Seen) (p *Page, err error) {
	p = &Page{Visit: End(t), next: seen.Next, task: t, rules: t.Crawl, settings: settings, loggedIn: settings.HasCredentials(t)}
	if result.Outcome == task.NotModified {
		p.Visit.Page = frontier.Unchanged
	}
	if result.Outcome != task.OK || result.MovedTo != "" && !seen.KeptRedirect {
		return p, nil
	}
	if p.here, err = task.ParseURL(result.FinalURL); err != nil {
		return nil, err
	}
	if p.include, err = anyOf(p.rules.Include); err != nil {
		return nil, err
	}
	if p.exclude, err = anyOf(p.rules.Exclude); err != nil {
		return nil, err
	}
	if err := p.find(result, seen); err != nil {
		return nil, err
	}
	// The frontier plans one visit at a time, so the likely case is worked out here.
	p.children = newChildren(t, result)
	own, likely := p.Visit.Standing, p.judgeAll(p.Visit.Standing)
	p.Visit.Links = func(at frontier.Standing) []frontier.Link {
		if at == own {
			return likely
		}
		return p.judgeAll(at)
	}
	return p, nil
}

func (p *Page) find(result *task.FetchResult, seen Seen) (err error) {
	v := p.Visit
	if seen.KeptRedirect {
		to, err := task.ParseURL(result.MovedTo)
		to.User, to.Password = "", ""
		p.movedTo.URL = links.WithoutSession(to)
		if renders(p.task, p.settings) {
			p.movedTo.Route = fetcher.FragmentAfter(p.task, result)
			if frontier.WasFound(p.task.State.Key) {
				p.movedTo.Route = task.Route(p.movedTo.Route)
			}
		}
		v.Page, v.MovedTo = frontier.Moved, p.movedTo.String()
		return err
	}
	if links.IsHTML(result.Page) || links.IsHTML(seen.Replaced) || links.IsMarkup(result.Page) && !v.Leaf {
		v.Page = frontier.HTML
	}
	var want links.Role
	switch v.WantsPages = !v.Leaf && p.rules.Depth > 0; {
	case v.WantsPages && p.loggedIn:
		want = links.Pages
	case v.WantsPages:
		want = links.Pages &^ links.Logout
	case !v.Leaf:
		want = links.Refresh
	}
	if p.rules.Assets {
		want |= links.Asset
	}
	if want == 0 {
		return nil
	}
	if result.Rendering != nil {
		want |= links.Routes
	}
	p.links, err = links.Find(result.Page, result.Headers, p.here, want)
	if seen.Replaced != nil && err == nil {
		var original []links.Link
		original, err = links.Find(seen.Replaced, result.Headers, p.here, want)
		p.links = append(original, p.links...)
	}
	if result.Rendering != nil && p.rules.Assets {
		p.addLoaded(result.Rendering.Loaded)
	}
	return err
}

// addLoaded makes assets of what a render has loaded, which the page's HTML need not name.
func (p *Page) addLoaded(loaded []task.URL) {
	named := map[task.URL]bool{p.here: true}
	for _, link := range p.links {
		named[link.URL] = named[link.URL] || link.Role&links.Asset != 0
	}
	for _, u := range loaded {
		u.User, u.Password = "", ""
		if !named[u] {
			named[u], p.links = true, append(p.links, links.Link{URL: u, Role: links.Asset})
		}
	}
}

// Refresh returns where a page in some standing has moved to without a redirect, or "". Only a seed can.
func (p *Page) Refresh(at frontier.Standing) string {
	for _, link := range p.links {
		if link.Role&links.Refresh != 0 && at.Seed && link.URL != p.here && p.task.State.Nesting < p.settings.Redirects.Max {
			return link.String()
		}
	}
	return ""
}
