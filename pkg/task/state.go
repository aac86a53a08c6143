package task

import (
	"net/http"
	"time"
)

// State is what a task carries from one parcel to the next: who it is, and how far it got.
type State struct {
	// Key identifies one submission of a task, whatever its ID.
	Key string `msgpack:"key,omitempty"`
	// Round rises each time that a finished task is queued again.
	Round int `msgpack:"round,omitempty"`
	// Rejected is why the seeder could make no task of an input line.
	Rejected string `msgpack:"rejected,omitempty"`
	// Front puts the task at the front of its site's queue.
	Front bool `msgpack:"ahead,omitempty"`

	// Retries counts the tries that did not end the task, and Failures those
	// of them that count against the site's retry limit.
	Retries  int `msgpack:"retries,omitempty"`
	Failures int `msgpack:"failures,omitempty"`
	// WaitingSince is when a request of this task first had to be made again at no cost in
	// attempts: the site asked for a pause, or the worker could not keep the answer.
	WaitingSince time.Time `msgpack:"throttled_at,omitempty"`
	// LastProxy is the proxy of the previous try, without credentials.
	LastProxy string `msgpack:"last_proxy,omitempty"`

	// Redirects are the hops so far; the last one's Location is the next URL to request.
	Redirects []Redirect `msgpack:"redirects,omitempty"`
	// AsGet is set once a redirect has turned the request into a GET. Before any redirect it means SchemeGuessed.
	AsGet bool `msgpack:"as_get,omitempty"`

	// Frontier names the set of URLs that this task's crawl or sitemap has queued.
	Frontier string `msgpack:"frontier,omitempty"`
	// Depth counts links, and Nesting sitemap levels or crawl redirects, from the seed.
	Depth   int    `msgpack:"depth,omitempty"`
	Nesting int    `msgpack:"nesting,omitempty"`
	Parent  string `msgpack:"parent,omitempty"`
	// Scope is the folder of the seed, in a crawl with Subdomains or NoParent. In any other the task's own site is the scope.
	Scope string `msgpack:"scope,omitempty"`
	// Baseline names the stored validators that discovered tasks look theirs up in.
	Baseline string `msgpack:"baseline,omitempty"`
}

// NextURL returns the URL to request now: the task's own, or the last redirect's target.
func (t *Task) NextURL() string {
	if hops := t.State.Redirects; len(hops) > 0 {
		return hops[len(hops)-1].Location
	}
	return t.URL
}

// MarkSchemeGuessed says that the URL was given without a scheme, and that https was put in. Such a task
// falls back to HTTP if the host has no working HTTPS. It does nothing to a task that is not a plain GET.
//
// The mark is stored in a field that every worker of format version 1 knows, as they refuse any other.
func (t *Task) MarkSchemeGuessed() { t.State.AsGet = t.Verb() == http.MethodGet && !t.HasPayload() }

// SchemeGuessed reports whether the task is so marked, and has yet to get an answer.
func (t *Task) SchemeGuessed() bool { return t.State.AsGet && len(t.State.Redirects) == 0 }
