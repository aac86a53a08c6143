package worker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// errand is one task in hand, until it has a result or a successor. It is the plugins' Runtime.
type errand struct {
	*turn
	task    *task.Task
	url     task.URL // of the next request
	invalid error
	seq     uint64

	kit *siteKit
	// home is the settings of the task's own site, which rule on its redirects.
	home *fetcher.Settings
	// moved is set once the task's state is ahead of its parcel's.
	moved bool
	// tried is set once a request has been made or a point has answered.
	tried bool
	// marks are the requests that must not be repeated, and maybeSent is set if an earlier worker may have made one.
	marks     []mark
	maybeSent bool
	hop
}

// hop is what is known of the current run of the chain.
type hop struct {
	// requests counts those that points have made, and sent is set if one must not be repeated.
	requests int
	sent     bool
	// ownRequests leaves out a point's own, such as a login, which another worker might not make.
	ownRequests int
	// refusedUntil is the end of the pause that the site has just asked for.
	refusedUntil ratelimit.Instant
	// trouble is this worker's own failure in a call from a point, which is no failure of the task.
	trouble error
}

// later is the error that sends a task to the back until a time, without using an attempt.
type later struct {
	until ratelimit.Instant
	// outage is the reason, if that is a host being down.
	outage *task.Error
}

func (later) Error() string { return "the task must wait" }

// final is a cause that no retry setting overrides.
type final struct{ cause *task.Error }

func (f final) Error() string { return f.cause.Error() }
func (f final) Unwrap() error { return f.cause }

var errAnswered = errors.New("the task has been dealt with already")

// run takes the task through as many hops as this turn's token serves.
func (e *errand) run() error {
	for {
		if until, belongs := e.belongs(); !belongs {
			return e.postpone(until)
		}
		next, err := e.runHop()
		if !next {
			return err
		}
		e.moved, e.task.State.Ahead = true, true
	}
}

// belongs reports whether this turn can take the next hop, and if not, from when another may.
func (e *errand) belongs() (until ratelimit.Instant, ok bool) {
	site, rules := e.url.Site(), e.w.rules
	settings, _ := rules.settings(site)
	if until = notBefore(e.task); until != 0 && until > e.w.scheduler.Latest() {
		return until, false
	}
	if site != e.token.Key && rules.sitePaused(site) { // the other sites of its budget go on
		return e.w.scheduler.Now().Add(5 * time.Second), false
	}
	able := e.w.toolkit.downloaders[cmp.Or(e.task.Downloader, settings.Downloader)] != nil || e.w.config.Alone
	return 0, able && rules.tokenKey(site) == e.token.Key
}

// runHop runs the chain once, and reports whether a redirect is to be followed.
func (e *errand) runHop() (next bool, err error) {
	e.hop = hop{}
	settings, err := e.w.rules.settings(e.url.Site())
	if e.home = settings; len(e.task.State.Redirects) > 0 {
		own, _ := task.ParseURL(e.task.URL) // it has been validated
		e.home, _ = e.w.rules.settings(own.Site())
	}
	if err != nil {
		return false, e.afterError(settings, nil, err)
	}
	kit, release, err := e.w.toolkit.site(fetcher.Site{Name: e.url.Site(), Settings: settings})
	if err != nil {
		return false, e.afterError(settings, nil, err)
	}
	defer release()
	e.kit = kit
	defer func() { e.kit = nil }()
	if err := e.loadBaseline(); err != nil {
		return false, err
	}
	result, err := kit.chain.Fetch(plugins.WithRuntime(e.ctx, e), e.task.Clone())
	if err != nil {
		return false, e.afterError(settings, result, err)
	}
	defer result.Close()
	if e.tried = true; !e.follows(result) {
		return false, e.afterAnswer(settings, result)
	}
	target, err := task.ParseURL(result.MovedTo)
	if err != nil {
		return false, e.fail(result, task.Errorf(task.KindRedirect, "the page moved to %.200q: %v", result.MovedTo, err))
	}
	if tooMany := e.home.Follow(e.task, result); tooMany != nil {
		return false, e.fail(result, tooMany)
	}
	e.url = target
	return true, nil
}

func (e *errand) follows(result *task.FetchResult) bool {
	crawled := e.task.Crawl != nil && !e.task.Sitemap && result.Outcome == task.OK // its target is a task of its own
	return result.MovedTo != "" && e.home.Redirects.Follow && !crawled && (result.Error == nil || result.Error.Kind == task.KindRedirect)
}

// loadBaseline gives a task that a crawl or sitemap found the validators of its earlier copy.
func (e *errand) loadBaseline() (err error) {
	if t := e.task; t.State.Baseline != "" && t.State.Parent != "" && t.Since == nil {
		t.Since, err = e.w.broker.State.LookUpBaseline(e.ctx, t.Job, t.State.Baseline, t.URL)
	}
	return err
}

// afterAnswer ends the task with a whole response, unless its status calls for another try.
func (e *errand) afterAnswer(settings *fetcher.Settings, result *task.FetchResult) error {
	if settings.Judge(result); result.Outcome != task.HTTPError || e.sent {
		return e.finish(result)
	}
	switch state := &e.task.State; {
	case settings.Retry.Statuses.Has(result.Status):
		if state.Failures+1 < settings.Retry.Attempts {
			return e.retry(settings, result)
		}
	case e.refusedUntil != 0 && refuses(result.Status):
		if cause := e.noteRefusal(e.token, settings, result.Status); cause != nil {
			return e.fail(result, cause)
		}
		// One page that is always refused comes back ever more slowly, so that the rest of its site goes on.
		waits := state.Retries - state.Failures
		state.Retries, state.LastProxy = state.Retries+1, result.Proxy
		if waits == 0 {
			return e.succeed(0)
		}
		wait := min(retryWait(settings.Retry, waits), settings.GiveUp.Throttled)
		return e.succeed(e.w.scheduler.Now().Add(wait))
	}
	return e.finish(result)
}

// afterError decides between waiting, another try and the end. seen may be nil.
func (e *errand) afterError(settings *fetcher.Settings, seen *task.FetchResult, err error) error {
	_, handedBack := errors.AsType[handBack](err)
	deferral, deferred := errors.AsType[later](err)
	ours := e.ctx.Err() != nil || e.trouble != nil && errors.Is(err, e.trouble) ||
		errors.Is(err, ratelimit.ErrLapsed) || errors.Is(err, fetcher.ErrOverloaded)
	switch {
	case errors.Is(err, errAnswered):
		return nil
	case e.sent && (ours || handedBack || deferred):
		return e.fail(seen, errInterrupted)
	case deferred:
		return e.postpone(deferral.until)
	case (ours || handedBack) && e.moved:
		return e.succeed(0)
	case ours || handedBack:
		return err
	}

	cause := task.AsError(err, task.KindPlugin)
	again, asked := errors.AsType[*plugins.Retry](err)
	if asked && again.Banned {
		if err := e.banned(settings, seen); err != nil && !e.sent {
			return err
		}
	}
	_, isFinal := errors.AsType[final](err)
	restart := asked && again.FromStart && len(e.task.State.Redirects) > 0
	wanted := !isFinal && (asked || slices.Contains(settings.Retry.Kinds, cause.Kind) || unreachable(cause))
	if !wanted || e.sent || restart && !e.task.Repeatable() || e.task.State.Failures+1 >= settings.Retry.Attempts {
		e.tried = e.tried || wanted || cause.Kind == task.KindTLS // which robots.txt may have met in the page's place
		return e.fail(seen, cause)
	}
	if restart {
		e.task.State.Redirects, e.task.State.AsGet = nil, false
		e.url, _ = task.ParseURL(e.task.URL)
	}
	return e.retry(settings, seen)
}

// banned rests the proxy that the site has turned away, and pauses the site.
func (e *errand) banned(settings *fetcher.Settings, seen *task.FetchResult) error {
	if seen != nil && seen.Proxy != "" {
		f, _ := e.kit.fetcher(fetcher.HTTP)
		if rejecter, ok := f.(fetcher.ProxyRejecter); ok {
			rejecter.RejectProxy(seen.Proxy)
		}
	}
	if e.refusedUntil != 0 {
		return nil
	}
	wait := min(doubled(settings.Retry.Wait, e.task.State.Failures, settings.Retry.MaxWait), settings.MaxPause)
	return e.token.learn(e.ctx, func(h *ratelimit.Health, now ratelimit.Instant) { h.PausedUntil = max(h.PausedUntil, now.Add(wait)) })
}

func (e *errand) retry(settings *fetcher.Settings, seen *task.FetchResult) error {
	state := &e.task.State
	if state.Retries, state.Failures = state.Retries+1, state.Failures+1; seen != nil {
		state.LastProxy = seen.Proxy
	}
	return e.succeed(e.w.scheduler.Now().Add(retryWait(settings.Retry, state.Failures)))
}

// own marks an error from NATS or Redis as no fault of the task.
func (e *errand) own(err error) error {
	if err != nil && !errors.Is(err, context.DeadlineExceeded) { // a point's own deadline is the point's business
		e.trouble = err
	}
	return err
}
