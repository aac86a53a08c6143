package lifecycle

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/text"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// FillResult makes a response, or an empty result with a cause, the result of a task. next is the
// URL of its last hop, and zero if the task is not valid.
func FillResult(r *task.FetchResult, s *State, next task.URL, now time.Time) {
	t := &s.Task
	r.Key, r.ID, r.Job = t.State.Key, cmp.Or(t.ID, t.State.Key), t.Job
	if err := r.CheckValues(); err != nil {
		r.Meta, r.Extracted = nil, nil
		r.Fail(task.Errorf(task.KindPlugin, "a point set a value that cannot be stored: %v", err))
	}
	if r.Meta == nil {
		r.Meta = t.Meta
	}
	r.URL, r.Redirects = task.WithoutCredentials(t.URL), t.State.Redirects
	if fellBack(t) {
		r.Redirects = r.Redirects[1:]
	}
	r.Round, r.Depth, r.Parent = t.State.Round, t.State.Depth, t.State.Parent
	if next == (task.URL{}) {
		r.ID, r.URL, r.Attempts = text.Clip(r.ID, task.MaxIDBytes), text.Clip(r.URL, task.MaxURLBytes), 0
	} else {
		r.Attempts = attempts(s)
		if r.FinalURL == "" {
			r.FinalURL = next.String()
		}
	}
	for _, url := range [...]*string{&r.FinalURL, &r.MovedTo, &r.Parent} {
		*url = text.Clip(*url, maxShownURL)
	}
	if r.FetchedAt.IsZero() {
		r.FetchedAt = now.UTC()
	}
	mendOutcome(r)
	compareWithEarlier(t.Since, r)
}

func attempts(s *State) int {
	state := &s.Task.State
	if s.Tried || len(state.Redirects) > 0 && state.Retries == 0 {
		return state.Retries + 1
	}
	return state.Retries
}

// mendOutcome makes the outcome and the error agree, whatever a point has set them to.
func mendOutcome(r *task.FetchResult) {
	switch {
	case !slices.Contains(task.Outcomes, r.Outcome):
		r.Fail(task.Errorf(task.KindPlugin, "a point set the unknown outcome %.40q", r.Outcome))
	case r.Error != nil && !task.ValidName(string(r.Error.Kind)):
		r.Fail(task.Errorf(task.KindPlugin, "%s (its kind %.40q is not %s)", r.Error.Message, r.Error.Kind, task.NameRule))
	case r.Outcome.Success() && r.Error != nil:
		r.Fail(r.Error)
	case !r.Outcome.Success() && r.Error == nil:
		r.Error = task.Errorf(task.KindPlugin, "a point set the outcome %s without a cause", r.Outcome)
	}
}

// compareWithEarlier says whether the page has changed, and carries its validators forward if not.
func compareWithEarlier(since *task.Validators, r *task.FetchResult) {
	switch {
	case since == nil:
		if r.Status == http.StatusNotModified && r.Outcome == task.NotModified &&
			r.RequestHeaders.Get("If-None-Match")+r.RequestHeaders.Get("If-Modified-Since") == "" {
			r.Fail(task.Errorf(task.KindStatus, "the server answered 304 to a request that named no earlier copy"))
		}
	case r.Outcome == task.NotModified:
		r.Validators, r.Changed = r.Confirmed(*since), new(false)
	case r.Outcome == task.OK:
		r.Changed = new(r.Differs(*since))
	}
}

// WithoutPage returns a failed copy of a result whose page is lost.
func WithoutPage(r *task.FetchResult, cause *task.Error) *task.FetchResult {
	lost := *r
	lost.Page, lost.Screenshot, lost.Extracted, lost.Validators, lost.Changed = nil, nil, nil, task.Validators{}, nil
	return lost.Fail(cause)
}

// Afresh returns a task as `seeder retry` queues it again: without its tries, hops and waits.
func Afresh(t task.Task) *task.Task {
	s, guessed := t.State, t.SchemeGuessed() || fellBack(&t)
	t.NotBefore = time.Time{}
	t.State = task.State{
		Key: s.Key, Round: s.Round, Frontier: s.Frontier, Depth: s.Depth, Nesting: s.Nesting, Parent: s.Parent,
		Scope: s.Scope, Baseline: s.Baseline, Rejected: s.Rejected, AsGet: guessed,
	}
	return &t
}

// IsFresh reports whether a task has a key, and nothing that Afresh would take away.
func IsFresh(t *task.Task) bool {
	s := &t.State
	return HasKey(t) && t.NotBefore.IsZero() && s.WaitingSince.IsZero() && !s.Front && s.Retries+s.Failures+len(s.Redirects)+len(s.LastProxy) == 0
}
