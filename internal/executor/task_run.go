package executor

import (
	"cmp"
	"context"
	"strconv"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/catalog"
	"github.com/fetchpoint/fetchpoint/internal/crawl"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// taskRun is one task in hand, until it has a result or is back in the queue. It is the points' plugins.Runtime.
type taskRun struct {
	x *Executor
	// lease is nil in the page stage, which runs beside the lease and so must not touch it.
	lease *leaseRun
	// token is the lease's, for the page stage to see whether that has lapsed.
	token   *token
	job     *broker.Job
	results *backpressure
	// ctx is that of the points, and storing that of the task's last write.
	ctx, storing context.Context

	lifecycle.State
	// url is that of the next request, and zero if the task is invalid.
	url     task.URL
	invalid error
	// untouched is the task as it was queued, if that is also how a retry would queue it, and no chain has run since.
	untouched []byte
	// The task is in a parcel, and crashes counts the workers that died while they held it.
	parcel  uint64
	crashes int
	markers []sendMarker
	// newSite is the last site that had served no page when this task came to it.
	newSite *siteRuntime
	// leftFrontier is set once its crawl knows that it is over.
	leftFrontier bool
	hop
}

// hop is what is known of the current run of the chain.
type hop struct {
	site   *siteRuntime
	policy lifecycle.Policy
	// requested is set by any request. pointRequests leaves out robots.txt, and ownRequests a login too.
	requested                  bool
	pointRequests, ownRequests int
	pause                      *lifecycle.Pause
	keepsRedirect              bool
	// downloaded is a crawl's page before the points saw it, if there are any.
	downloaded *task.Page
}

// newTaskRun opens a task of a parcel. One that an application published is named after its place.
func (l *leaseRun) newTaskRun(parcel *broker.Message, index int, encoded []byte, crashes int) *taskRun {
	t := &taskRun{x: l.x, lease: l, token: l.token, job: l.job, results: l.seat.jobLoad.results, ctx: l.ctx, storing: l.storing, parcel: parcel.Seq, crashes: crashes}
	opened, url, invalid := lifecycle.Open(encoded)
	if job, _ := l.x.Namespace.SplitTaskSubject(parcel.Subject); job != l.job.Name {
		invalid = broker.CheckJobName(job)
	}
	if lifecycle.IsFresh(opened) {
		t.untouched = encoded
	}
	if !lifecycle.HasKey(opened) {
		opened.State.Key = "p" + strconv.Itoa(index) + "." + strconv.FormatUint(parcel.Seq, 10)
	}
	opened.Job = l.job.Name
	t.Task, t.invalid = *opened, invalid
	if invalid == nil {
		t.url = url
	}
	return t
}

// run takes the task through as many hops as the lease's token serves, and reports whether it needs no more of the lease.
func (t *taskRun) run() (handled bool) {
	if answered := t.x.Answered; answered != nil && answered(t.job.Name, broker.ResultID(t.Task.State.Key, t.Task.State.Round)) {
		return true
	}
	for {
		action, handled := t.runHop()
		if action != lifecycle.Redirect {
			return handled
		}
	}
}

// runHop runs the chain once, and does what lifecycle decides. Its frame stays on the stack
// of every fetch that waits, so the large values are left to the functions before and after.
func (t *taskRun) runHop() (_ lifecycle.Action, handled bool) {
	closeSite, refusal := t.beginHop()
	if refusal != nil {
		return t.settle(*refusal)
	}
	response, err := t.fetch()
	return t.endHop(response, err, closeSite)
}

// beginHop opens the site, or else returns why the chain is not to run.
func (t *taskRun) beginHop() (closeSite func(), _ *lifecycle.Observation) {
	t.hop = hop{policy: t.currentPolicy()}
	cancelled := t.token.Cancelled || t.x.Catalog.SiteState(t.job.Name, t.url.Site()) == scheduler.Cancelled
	if o, runnable := lifecycle.Screen(t.invalid, cancelled, t.crashes); !runnable {
		return nil, new(o)
	}
	if o, belongs := t.belongs(); !belongs {
		return nil, new(o)
	}
	site, closeSite, err := t.x.openSite(t.url.Site())
	if err != nil {
		return nil, new(t.observe(nil, err))
	}
	t.site, t.untouched = site, nil
	return closeSite, nil
}

func (t *taskRun) endHop(response *task.FetchResult, err error, closeSite func()) (_ lifecycle.Action, handled bool) {
	o := t.observe(response, err)
	if o.Event == lifecycle.Answered && t.hasPageWork() && t.decide(o).Action == lifecycle.Complete {
		t.startPageStage(response, closeSite)
		return lifecycle.Complete, true
	}
	defer closeSite()
	defer response.Close()
	defer t.downloaded.Close()
	return t.settle(o)
}

func (t *taskRun) hasPageWork() bool {
	return t.Task.Leads() || t.site.chain.HasProcessors() || t.extraction().Wanted()
}

func (t *taskRun) currentPolicy() lifecycle.Policy {
	p := lifecycle.Policy{Chance: t.x.Clock.Random()}
	p.Site, _ = t.x.Catalog.Settings(t.url.Site()) // openSite reports the error
	p.Home = p.Site
	if len(t.Task.State.Redirects) > 0 {
		p.Home, _ = t.x.Catalog.Settings(t.homeSite())
	}
	return p
}

// homeSite is that of the task's own URL, wherever its redirects have led.
func (t *taskRun) homeSite() string {
	if t.invalid == nil && len(t.Task.State.Redirects) == 0 {
		return t.url.Site()
	}
	if own, err := task.ParseURL(t.Task.URL); err == nil {
		return own.Site()
	}
	return task.NoSite
}

// belongs reports whether this lease can take the next hop. If not, the observation says from when another may.
func (t *taskRun) belongs() (_ lifecycle.Observation, ok bool) {
	notDue := lifecycle.Observation{Event: lifecycle.NotDue}
	site, known := t.url.Site(), t.x.Catalog
	if due := lifecycle.DueAt(&t.Task); due != 0 && due > t.x.Scheduler.Latest() {
		notDue.Until = due.Time()
		return notDue, false
	}
	paused := known.SiteState(t.job.Name, site) == scheduler.Paused
	if catalog.Shared(t.token.Key) && (paused || known.SitePaused(site)) { // the other sites of its budget go on
		notDue.Until = t.x.Scheduler.Now().Add(pausedRecheck).Time()
		return notDue, false
	}
	downloader, key := cmp.Or(t.Task.Downloader, t.policy.Site.Downloader), known.HealthKey(t.job.Name, &t.Task, t.url)
	switch {
	case paused, !t.x.Alone && t.x.Downloaders.ByName[downloader] == nil, t.Redirected && !t.lease.jobRuns():
		return notDue, false
	case t.token.Key == key, t.token.Key == known.TokenKey(site):
		return notDue, true
	case t.Redirected && downloader == fetcher.HTTP && !known.SitePaused(site) && t.lease.moveTo(key, site): // others have limits that only the queue keeps
		t.token = t.lease.token
		return notDue, true
	}
	return notDue, false
}

func (t *taskRun) fetch() (*task.FetchResult, error) {
	if state := &t.Task.State; state.Baseline != "" && state.Parent != "" && t.Task.Since == nil { // a crawl or sitemap found it
		since, err := t.x.State.LookUpBaseline(t.ctx, t.job.Name, state.Baseline, t.Task.URL)
		if err != nil {
			return nil, storageError(err)
		}
		t.Task.Since = since
	}
	asked := t.Task.Clone()
	if asked.Sitemap {
		crawl.SkipRendering(asked, t.site.Settings)
	}
	response, err := t.site.chain.Fetch(plugins.WithRuntime(t.ctx, t), asked)
	if err == nil {
		err = t.judgeRedirect(response)
	}
	return response, err
}

func (t *taskRun) observe(response *task.FetchResult, err error) lifecycle.Observation {
	if err == nil {
		t.policy.Site.Judge(response)
	}
	o := observe(response, err, t.ctx.Err() != nil)
	o.Requested, o.Pause, o.KeepRedirect = t.requested, t.pause, t.keepsRedirect
	return o
}

func (t *taskRun) decide(o lifecycle.Observation) lifecycle.Decision {
	return lifecycle.Decide(t.State, o, t.policy, t.x.Scheduler.Latest().Time())
}

// settle decides what an observation means, and applies that.
func (t *taskRun) settle(o lifecycle.Observation) (_ lifecycle.Action, handled bool) {
	d := t.decide(o)
	return d.Action, t.apply(d, o)
}
