package crawl

import (
	"slices"

	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/internal/web/links"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// judge applies a crawl's rules to the links of a page in one standing.
type judge struct {
	*Page
	at frontier.Standing
	// scopes has one, or for a seed that was redirected to another site, two.
	scopes []scope
}

func (p *Page) judgeAll(at frontier.Standing) []frontier.Link {
	j := judge{Page: p, at: at, scopes: []scope{scopeOf(p.task)}}
	if at.Seed {
		own, moved := j.scopes[0], j.scopes[0].afterMove(p.children.origin, p.here)
		j.scopes[0] = moved
		if withoutWWW(own.root.Site()) != withoutWWW(moved.root.Site()) {
			j.scopes = append(j.scopes, own)
		}
	}
	if p.movedTo.URL.Host != "" {
		from, _ := task.ParseURL(p.task.Headers.Get("Referer")) // zero if it had none
		return []frontier.Link{j.move(p.movedTo, from)}
	}
	judged, refresh := make([]frontier.Link, 0, len(p.links)), p.Refresh(at)
	if p.next.Host != "" && at.Depth == 0 {
		judged = append(judged, j.nextPage())
	}
	for _, link := range p.links {
		if refresh != "" && link.String() == refresh {
			judged = append(judged, j.move(link, p.here))
		} else if link.Role&links.Asset != 0 || p.Visit.WantsPages {
			judged = append(judged, j.link(link))
		}
	}
	return judged
}

// move judges where a page has moved to. Only a seed takes the scope with it: any other target outside it is a leaf.
func (j *judge) move(to links.Link, from task.URL) frontier.Link {
	judged := frontier.Link{URL: to.String(), Site: to.URL.Site(), Standing: j.at, Crawled: true}
	within, covered := j.scopeFor(to.URL)
	switch {
	case j.exclude != nil && j.exclude.MatchString(judged.URL):
		judged.LeftOut = frontier.Pattern
	case j.at.Seed:
		within = j.scopes[0].afterMove(j.here, to.URL)
	case !covered && !j.at.Leaf:
		judged.Standing = frontier.Standing{Depth: j.at.Depth + 1, Leaf: true}
	}
	judged.Task = func() *task.Task {
		child := j.child(to, from, judged.Standing, within)
		child.State.Nesting, child.State.Front = j.task.State.Nesting+1, true
		return child
	}
	return judged
}

// nextPage judges the next page of a chain. It is as deep as this one, and --include does not hold it back.
func (j *judge) nextPage() frontier.Link {
	judged := frontier.Link{URL: j.next.String(), Site: j.next.Site(), Crawled: true}
	switch within, covered := j.scopeFor(j.next); {
	case !covered:
		judged.LeftOut = frontier.OutOfScope
	case j.exclude != nil && j.exclude.MatchString(judged.URL):
		judged.LeftOut = frontier.Pattern
	default:
		judged.Task = func() *task.Task { return j.child(links.Link{URL: j.next}, j.here, frontier.Standing{}, within) }
	}
	return judged
}

func (j *judge) link(link links.Link) frontier.Link {
	judged := frontier.Link{URL: link.String(), Site: link.URL.Site(), Standing: frontier.Standing{Depth: j.at.Depth + 1}, Crawled: true}
	within, covered := j.scopeFor(link.URL)
	isPage := link.Role&(links.Page|links.Nofollow|links.Refresh) != 0 && j.Visit.WantsPages
	if isPage {
		judged.LeftOut = j.whyNoPage(link, judged.URL, covered)
	}
	if link.Role&links.Asset != 0 && (!isPage || judged.LeftOut != 0) {
		judged.Leaf, judged.LeftOut = true, j.whyNoAsset()
	}
	if (covered || judged.Leaf) && j.exclude != nil && j.exclude.MatchString(judged.URL) {
		judged.LeftOut = frontier.Pattern
	}
	if judged.LeftOut == 0 {
		standing := judged.Standing
		judged.Task = func() *task.Task { return j.child(link, j.here, standing, within) }
	}
	return judged
}

func (j *judge) whyNoPage(link links.Link, url string, covered bool) frontier.Reason {
	switch {
	case !covered:
		return frontier.OutOfScope
	case j.include != nil && !j.include.MatchString(url):
		return frontier.Pattern
	case j.loggedIn && (link.Role&links.Logout != 0 || logoutURL.MatchString(link.URL.Target)):
		return frontier.Logout
	case link.Role&(links.Page|links.Refresh) == 0 && !j.rules.IgnoreNofollow:
		return frontier.Nofollow
	case int(j.at.Depth) >= j.rules.Depth:
		return frontier.TooDeep
	}
	return 0
}

func (j *judge) whyNoAsset() frontier.Reason {
	if nesting := int(j.at.Depth) - j.rules.Depth; nesting >= maxAssetNesting || nesting >= maxFrameNesting && j.Visit.Page == frontier.HTML {
		return frontier.TooDeep
	}
	return 0
}

func (j *judge) scopeFor(u task.URL) (_ scope, covered bool) {
	i := slices.IndexFunc(j.scopes, func(s scope) bool { return s.covers(u) })
	return j.scopes[max(i, 0)], i >= 0
}

// child makes the task for a link that a browser would follow from a URL, which may be zero.
func (j *judge) child(link links.Link, from task.URL, standing frontier.Standing, within scope) *task.Task {
	child := j.children.child(link.URL, link.Route)
	child.State.Depth, child.State.Scope = int(standing.Depth), within.stored()
	if standing.Leaf && child.State.Depth <= j.rules.Depth {
		rules := *j.rules
		rules.Depth = child.State.Depth - 1
		child.Crawl = &rules
	}
	if standing.Leaf && link.Role == links.Asset {
		SkipRendering(child, j.settings)
	}
	child.Headers = child.Headers.Clone()
	child.Headers.Del("Referer")
	if _, fixed := j.settings.Headers["Referer"]; from.Host != "" && !fixed {
		if referer := links.Referer(from, link.URL, link.Policy); referer != "" {
			child.Headers.Set("Referer", referer)
		}
	}
	return child
}
