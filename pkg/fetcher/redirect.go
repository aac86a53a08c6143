package fetcher

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// NextRequest returns the request that takes a task one hop further. Once a redirect has
// left the task's origin, its credentials stay behind, even if a later one leads back.
func NextRequest(t *task.Task) (*Request, error) {
	first, err := task.ParseURL(t.URL)
	if err != nil {
		return nil, task.AsError(err, task.KindInvalid)
	}
	r := &Request{Task: t.Clone(), URL: first}
	if len(t.State.Redirects) == 0 {
		return r, nil
	}
	left, visited := false, []task.URL{first}
	for _, hop := range t.State.Redirects {
		if r.URL, err = task.ParseURL(hop.Location); err != nil {
			return nil, task.AsError(err, task.KindInvalid)
		}
		left = left || !r.URL.SameOrigin(first)
		visited = append(visited, r.URL)
	}
	// A site's credentials belong to the origin at which the chain first met that site.
	met := visited[slices.IndexFunc(visited, func(u task.URL) bool { return u.Site() == r.URL.Site() })]
	r.Anonymous = !r.URL.SameOrigin(met) && !met.UpgradesTo(r.URL)
	r.Task.URL = r.URL.String() + fragmentAfterHops(t)
	if left {
		r.Task.Cookies = nil
		for name := range r.Task.Headers {
			if !task.PublicHeader(name) {
				delete(r.Task.Headers, name)
			}
		}
		// As in a browser, a crawl still says from which origin it comes, unless that would go in the clear.
		if from, err := task.ParseURL(t.Headers.Get("Referer")); err == nil && t.Crawl != nil && (from.Scheme == "http" || r.URL.Scheme == "https") {
			r.Task.Headers.Set("Referer", from.Origin()+"/")
		}
	} else {
		r.URL.User, r.URL.Password = first.User, first.Password
	}
	if t.State.AsGet {
		r.Task.Method, r.Task.Payload = http.MethodGet, task.Payload{}
		for name := range r.Task.Headers {
			if strings.HasPrefix(strings.ToLower(name), "content-") {
				delete(r.Task.Headers, name)
			}
		}
	}
	return r, nil
}

func fragmentAfterHops(t *task.Task) string {
	fragment := task.Fragment(t.URL)
	for _, hop := range t.State.Redirects {
		fragment = fragmentAfter(fragment, hop.Status, hop.Headers, hop.Location)
	}
	return fragment
}

// FragmentAfter returns the fragment with which a browser would go on from a task's latest answer, a redirect.
func FragmentAfter(t *task.Task, result *task.FetchResult) string {
	return fragmentAfter(fragmentAfterHops(t), result.Status, result.Headers, result.MovedTo)
}

// An HTTP redirect inherits the fragment unless its Location has one. A script's navigation does not.
func fragmentAfter(fragment string, status int, headers task.Header, target string) string {
	if status != 0 && status/100 != 3 {
		return task.Fragment(target)
	}
	return cmp.Or(task.Fragment(headers.Get("Location")), fragment)
}

// Follow records the redirect that result holds in t's state, ready for NextRequest.
// It fails at the hop limit.
func (s *Settings) Follow(t *task.Task, result *task.FetchResult) *task.Error {
	if len(t.State.Redirects) >= s.Redirects.Max {
		return task.Errorf(task.KindTooManyRedirects, "still redirected after %d hops", s.Redirects.Max)
	}
	method := t.Verb()
	if t.State.AsGet {
		method = http.MethodGet
	}
	t.State.Redirects = append(t.State.Redirects, task.Redirect{
		URL: result.FinalURL, Method: method, Status: result.Status,
		Location: result.MovedTo, Headers: result.Headers, FetchedAt: result.FetchedAt,
	})
	if result.Rendering != nil {
		t.State.Redirects[len(t.State.Redirects)-1].Actions = result.Rendering.Actions
	}
	if chainBytes(t.State.Redirects) > maxChainBytes/2 {
		t.State.Redirects[len(t.State.Redirects)-1].Headers = nil
	}
	if chainBytes(t.State.Redirects) > maxChainBytes {
		t.State.Redirects = t.State.Redirects[:len(t.State.Redirects)-1]
		return task.Errorf(task.KindTooManyRedirects, "the URLs of the redirects take more than %d bytes", maxChainBytes)
	}
	switch result.Status {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	case http.StatusMovedPermanently, http.StatusFound:
		t.State.AsGet = t.State.AsGet || method == http.MethodPost && !s.Redirects.KeepPost
	default: // 303, or a page whose script went elsewhere
		t.State.AsGet = method != http.MethodHead
	}
	return nil
}

// maxChainBytes keeps a task and its redirects within one message. Past half of it, hops lose their headers.
const maxChainBytes = 192 << 10

func chainBytes(hops []task.Redirect) (size int) {
	for _, hop := range hops {
		size += len(hop.URL) + len(hop.Location)
		for name, values := range hop.Headers {
			for _, value := range values {
				size += len(name) + len(value) + len(": \r\n")
			}
		}
	}
	return size
}

// Judge sets the outcome of a whole response from its status, unless it already has one.
func (s *Settings) Judge(result *task.FetchResult) {
	switch {
	case result.Outcome != "":
	case result.Error != nil:
		result.Fail(result.Error)
	case result.Status == http.StatusNotModified:
		result.Outcome = task.NotModified
	case s.AcceptStatus.Has(result.Status), result.Status == 0 && result.Page != nil:
		result.Outcome = task.OK
	case result.MovedTo != "":
		result.Fail(task.Errorf(task.KindRedirect, "the page moved to %s", result.MovedTo))
	default:
		result.Fail(task.Errorf(task.KindStatus, "the server answered %d", result.Status))
	}
}

// FetchFunc makes one request, as PageFetcher.Fetch does.
type FetchFunc func(ctx context.Context, r *Request) (*task.FetchResult, error)

// Do fetches a task synchronously, follows its redirects as the settings say, and judges
// the answer. The site's credentials go to the task's own site alone. Waiting is up to fetch.
func (s *Settings) Do(ctx context.Context, fetch FetchFunc, t *task.Task, jar CookieJar) (*task.FetchResult, error) {
	t = t.Clone()
	t.State.Redirects, t.State.AsGet = nil, false
	home := ""
	for {
		r, err := NextRequest(t)
		if err != nil {
			return nil, err
		}
		if home == "" {
			home = r.URL.Site()
		}
		r.Jar, r.Anonymous = jar, r.Anonymous || r.URL.Site() != home
		result, err := fetch(ctx, r)
		if err != nil {
			return result, err
		}
		if result.MovedTo != "" && s.Redirects.Follow {
			result.Close()
			if tooMany := s.Follow(t, result); tooMany != nil {
				return nil, tooMany
			}
			continue
		}
		result.ID, result.Job, result.URL = t.ID, t.Job, task.WithoutCredentials(t.URL)
		result.Redirects, result.Meta, result.Attempts = t.State.Redirects, t.Meta, 1
		s.Judge(result)
		return result, nil
	}
}
