package crawl

import (
	"net/http"
	"slices"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// KeepsRedirect reports whether a redirect is to be a task's result, with its target as a task of its own that
// is fetched once. That is so for a permanent one, and for one to an excluded URL. Any other is followed
// within the task, since where it leads can depend on cookies. home has the settings of the task's own site.
func KeepsRedirect(t *task.Task, response *task.FetchResult, home *fetcher.Settings) (bool, error) {
	if t.Crawl == nil || t.Sitemap || response.MovedTo == "" || !home.Redirects.Follow || t.Verb() != http.MethodGet {
		return false, nil
	}
	target, err := task.ParseURL(response.MovedTo)
	if err != nil || response.Error != nil && response.Error.Kind != task.KindRedirect {
		return false, nil
	}
	if exclude, err := anyOf(t.Crawl.Exclude); err != nil || exclude != nil && exclude.MatchString(target.String()) {
		return err == nil, err
	}
	// A task that has followed a permanent redirect did so as it closed a loop, which may be a cookie gate.
	inLoop := slices.ContainsFunc(t.State.Redirects, func(hop task.Redirect) bool { return permanent(hop.Status) })
	switch {
	case !permanent(response.Status), inLoop, target.String() == response.FinalURL:
		return false, nil
	case t.State.Nesting >= home.Redirects.Max:
		return false, task.Errorf(task.KindTooManyRedirects, "still redirected after %d hops", home.Redirects.Max)
	}
	return true, nil
}

func permanent(status int) bool {
	return status == http.StatusMovedPermanently || status == http.StatusPermanentRedirect
}
