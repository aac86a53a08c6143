package worker

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The three ways in which an errand ends. Each returns only once NATS has confirmed it.

var errOutgrown = task.Errorf(task.KindTooLarge, "with its redirects, the task no longer fits in a message")

// maxShownURL keeps what a publisher or a point has made up from outgrowing a result. Escapes can triple a real URL.
const maxShownURL = 3 * task.MaxURLBytes

// storeContext never gives up on what cannot be fetched again.
func (e *errand) storeContext() context.Context {
	if len(e.marks) > 0 {
		return e.w.life
	}
	return e.storing
}

// postpone queues a task again that has made no request in this hop.
func (e *errand) postpone(until ratelimit.Instant) error {
	if e.moved {
		return e.succeed(until)
	}
	if e.task.NotBefore = (time.Time{}); until != 0 {
		e.task.NotBefore = until.Time()
	}
	if e.parked.Len() == 0 {
		e.beforeParked = e.done
	}
	if e.parked.Add(e.url.Site(), e.task, e.w.broker.Queue.MaxMessage()) != nil {
		return e.fail(nil, errOutgrown)
	}
	return nil
}

// succeed queues the task's next try or hop, ahead of its site's backlog.
func (e *errand) succeed(notBefore ratelimit.Instant) error {
	t := e.task
	if t.NotBefore, t.State.Ahead = (time.Time{}), true; notBefore != 0 {
		t.NotBefore = notBefore.Time()
	}
	data, err := task.AppendTask(nil, t)
	if err == nil && len(data) > e.w.broker.Queue.MaxMessage() {
		t.State.Redirects = broker.WithoutHeaders(t.State.Redirects)
		data, err = task.AppendTask(nil, t)
	}
	if err != nil || len(data) > e.w.broker.Queue.MaxMessage() {
		return e.fail(nil, errOutgrown)
	}
	id := fmt.Sprintf("%s/%x/%s/%d/%d/%d", t.Job, e.job.Created.UnixNano(), t.State.Key, t.State.Round, t.State.Retries, len(t.State.Redirects))
	if err := e.w.broker.Queue.Publish(e.storeContext(), broker.Parcel{Job: t.Job, Site: e.url.Site(), Data: data, ID: id}); err != nil {
		return err
	}
	return e.closeMarks()
}

// fail ends the task with a cause. seen, if not nil, is what is known of the response.
func (e *errand) fail(seen *task.FetchResult, cause *task.Error) error {
	if seen == nil {
		seen = new(task.FetchResult)
	}
	return e.finish(seen.Fail(cause))
}

// finish stores the task's result.
func (e *errand) finish(r *task.FetchResult) error {
	t, site := e.task, task.NoSite
	if own, err := task.ParseURL(t.URL); err == nil {
		site = own.Site()
	}
	e.complete(r)
	first, err := e.w.broker.Results.Store(e.storeContext(), site, r, func() broker.Failure { return e.failure(site, r) })
	if err == nil {
		err = e.closeMarks()
	}
	if !first {
		return err
	}
	if e.w.results.Add(1); e.w.config.Stored != nil {
		e.w.config.Stored(r)
	}
	if err := e.notify(site, r); err != nil {
		e.w.warn("a plugin's hook failed", err)
	}
	return err
}

// notify tells the hooks of the task's own site, wherever its redirects have led.
func (e *errand) notify(site string, r *task.FetchResult) error {
	kit := e.kit
	if kit == nil || kit.Name != site {
		if e.invalid != nil {
			return nil
		}
		var release func()
		var err error
		if kit, release, err = e.w.openSite(site); err != nil {
			return nil // a site that cannot be built has no hooks, and its tasks' results say why
		}
		defer release()
	}
	return kit.chain.Notify(e.storing, e.task, r)
}

// complete fills in what comes from the task, and mends what a point may have left unsound.
func (e *errand) complete(r *task.FetchResult) {
	t := e.task
	r.Key, r.ID, r.Job, r.Meta = t.State.Key, cmp.Or(t.ID, t.State.Key), t.Job, t.Meta
	r.URL = task.WithoutCredentials(t.URL)
	if e.invalid != nil {
		r.ID, r.URL = clip(r.ID, task.MaxIDBytes), clip(r.URL, task.MaxURLBytes)
	} else if r.FinalURL == "" {
		r.FinalURL = e.url.String()
	}
	r.Redirects, r.Round, r.Depth, r.Parent = t.State.Redirects, t.State.Round, t.State.Depth, t.State.Parent
	r.FinalURL, r.MovedTo, r.Parent = clip(r.FinalURL, maxShownURL), clip(r.MovedTo, maxShownURL), clip(r.Parent, maxShownURL)
	if r.Attempts = t.State.Retries; e.invalid != nil {
		r.Attempts = 0
	} else if e.tried || len(r.Redirects) > 0 && r.Attempts == 0 {
		r.Attempts++
	}
	if r.FetchedAt.IsZero() {
		r.FetchedAt = time.Now().UTC()
	}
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
	if r.Error != nil {
		r.Error = &task.Error{Kind: r.Error.Kind, Message: clip(e.w.rules.scrub(r.Error.Message), 4096), Unsent: r.Error.Unsent}
	}
	compareWithEarlier(t, r)
}

// compareWithEarlier says whether the page has changed, and carries its validators forward if not.
func compareWithEarlier(t *task.Task, r *task.FetchResult) {
	switch since := t.Since; {
	case since == nil:
		if r.Status == http.StatusNotModified && r.Outcome == task.NotModified &&
			r.RequestHeaders.Get("If-None-Match")+r.RequestHeaders.Get("If-Modified-Since") == "" {
			r.Fail(task.Errorf(task.KindStatus, "the server answered 304 to a request that named no earlier copy"))
		}
	case r.Outcome == task.NotModified:
		r.Validators = task.Validators{
			ETag: cmp.Or(r.ETag, since.ETag), LastModified: cmp.Or(r.LastModified, since.LastModified), Digest: since.Digest,
		}
		r.Changed = new(false)
	case r.Outcome != task.OK:
	case since.Digest != "" && r.Digest != "":
		r.Changed = new(r.Digest != since.Digest)
	default:
		r.Changed = new(since.ETag == "" || r.ETag != since.ETag)
	}
}

// failure is what `seeder retry` needs to queue the task afresh.
func (e *errand) failure(site string, r *task.FetchResult) broker.Failure {
	if e.invalid != nil {
		return broker.Failure{Site: site}
	}
	t, s := *e.task, e.task.State
	t.NotBefore = time.Time{}
	t.State = task.State{
		Key: s.Key, Round: s.Round, Frontier: s.Frontier, Depth: s.Depth, Nesting: s.Nesting, Parent: s.Parent, Baseline: s.Baseline,
	}
	sent := len(e.marks) > 0 || e.maybeSent || len(s.Redirects) > 0 || r.Status != 0
	return broker.Failure{Task: &t, Site: site, Sent: sent && !t.Repeatable()}
}

func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "\uFFFD")
}

// warn logs at most once in ten seconds, as one cause often hits many tasks.
func (w *Worker) warn(message string, err error) {
	w.warnings.Do(func() { w.config.Log.Warn(message, "error", w.rules.scrub(err.Error())) })
}
