package executor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/internal/web/robots"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	robotsLifetime = 24 * time.Hour
	// robotsLock is how long a site's other tokens wait for the one that is fetching robots.txt.
	robotsLock = 15 * time.Second
)

// robotsSettings follow the five redirects that RFC 9309 asks for, whatever the site's own settings say.
var robotsSettings = fetcher.Settings{Redirects: fetcher.Redirects{Follow: true, Max: 5}}

// checkRobots refuses a request that robots.txt forbids, and applies its Crawl-delay.
func (t *taskRun) checkRobots(ctx context.Context, page *call) error {
	var rules *robots.Rules
	fresh := true // the empty rules of a site that ignores robots.txt are never out of date
	if page.site.Settings.Robots != fetcher.IgnoreRobots {
		var err error
		if rules, fresh, err = t.robotsRules(ctx, page); err != nil {
			return err
		}
	}
	if err := t.applyCrawlDelay(ctx, page, rules.CrawlDelay(), fresh); err != nil {
		return err
	}
	if !rules.Allows(page.URL.Target) {
		return &task.Error{Kind: task.KindRobots, Message: page.URL.Origin() + "/robots.txt forbids this URL", Unsent: true}
	}
	return nil
}

// robotsRules looks in this worker, then in the fleet's cache, and last at the site. fresh is set in that case.
func (t *taskRun) robotsRules(ctx context.Context, page *call) (_ *robots.Rules, fresh bool, _ error) {
	file := task.URL{Scheme: page.URL.Scheme, Host: page.URL.Host, Port: page.URL.Port, Target: "/robots.txt"}
	key := t.robotsKey(page, file)
	_, tokens := page.healthToken.Health.Pace(page.healthToken.policy())
	for locked := tokens == 1; ; {
		if known, ok := page.site.robots.get(key, t.x.Scheduler.Now()); ok {
			return known.rules, false, nil
		}
		known, ok, err := t.x.sharedRobots(ctx, key)
		if err != nil {
			return nil, false, err
		}
		if ok && known.movedTo == "" {
			page.site.robots.put(key, known)
			return known.rules, false, nil
		}
		if locked {
			break
		}
		if locked, err = t.lockRobots(ctx, page); err != nil {
			return nil, false, err
		}
		if locked {
			defer page.healthToken.update(ctx, ratelimit.Update{Event: ratelimit.RobotsUnlocked})
		}
	}
	known, err := t.fetchRobots(ctx, page, file)
	if err != nil {
		return nil, false, err
	}
	page.site.robots.put(key, known)
	return known.rules, true, nil
}

// lockRobots tries to become the one token in the fleet that fetches robots.txt, and otherwise waits a moment.
func (t *taskRun) lockRobots(ctx context.Context, page *call) (locked bool, _ error) {
	// The lock is its own expiry, which chance makes unlike any other token's.
	mine := t.x.Scheduler.Latest().Add(robotsLock + ratelimit.Jittered(2*time.Second, t.x.Clock.Random()))
	if err := page.healthToken.Update(ctx, ratelimit.Update{Event: ratelimit.RobotsLocked, RobotsLock: mine}); err != nil {
		return false, storageError(err)
	}
	if page.healthToken.Health.RobotsLock == mine {
		return true, nil
	}
	return false, t.lease.nap(ctx, 50*time.Millisecond)
}

// fetchRobots gets the rules of a page's origin as RFC 9309 says: a client error means that
// there are none, and a server error that nothing may be fetched for now.
func (t *taskRun) fetchRobots(ctx context.Context, page *call, file task.URL) (robotsFile, error) {
	if err := t.admit(page); err != nil { // another token may just have failed
		return robotsFile{}, err
	}
	asked := &task.Task{URL: file.String(), Job: t.job.Name, Proxy: page.Task.Proxy, Binary: true}
	asked.State.LastProxy = page.Task.State.LastProxy
	var last robotsFile
	hops, elsewhere := 0, false
	_, err := robotsSettings.Do(ctx, func(ctx context.Context, r *fetcher.Request) (_ *task.FetchResult, err error) {
		elsewhere = !r.URL.SameOrigin(page.URL)
		r.Anonymous, r.KeepFirst = page.Anonymous || elsewhere, robots.MaxBytes
		last, err = t.robotsHop(ctx, page, &call{Request: r, purpose: forRobots, must: page.must}, hops > 0)
		hops++
		return &task.FetchResult{Status: http.StatusFound, MovedTo: last.movedTo}, err
	}, asked, nil)
	if cause, ok := errors.AsType[*task.Error](err); ok && cause.Kind == task.KindTooManyRedirects {
		last, err = robotsFile{expires: t.x.Scheduler.Now().Add(robotsLifetime)}, nil
	}
	if err != nil {
		return robotsFile{}, t.robotsFailed(ctx, page, elsewhere, err)
	}
	if hops > 1 {
		t.x.shareRobots(t.robotsKey(page, file), last)
	}
	return last, nil
}

// errRobotsShared ends the wait to fetch a file that another lease has now fetched.
var errRobotsShared = errors.New("the file is in the fleet's cache")

// robotsHop gets one URL on the way to a robots.txt. Many sites may lead to the same one, so it too goes through the fleet's cache.
func (t *taskRun) robotsHop(ctx context.Context, page, c *call, redirected bool) (file robotsFile, _ error) {
	key := t.robotsKey(page, c.URL)
	lookUp := func() error {
		known, ok, err := t.x.sharedRobots(ctx, key)
		if ok {
			file, err = known, errRobotsShared
		}
		return err
	}
	c.needless = lookUp
	var response *task.FetchResult
	var err error
	if redirected || page.healthToken.Health.Troubled() { // after trouble, this may be a second try at a file that has moved
		err = lookUp()
	}
	if err == nil {
		c.must = c.must || redirected
		response, err = t.request(ctx, c)
	}
	if errors.Is(err, errRobotsShared) {
		return file, nil
	}
	defer response.Close()
	file, err = t.readRobots(page, response, err)
	if err == nil {
		t.x.shareRobots(key, file)
	}
	return file, err
}

func (t *taskRun) readRobots(page *call, response *task.FetchResult, err error) (robotsFile, error) {
	file := robotsFile{expires: t.x.Scheduler.Now().Add(robotsLifetime)}
	_, cut := errors.AsType[*task.Error](err)
	switch {
	case cut && response != nil && response.Status/100 == 4:
		return file, nil
	case err != nil:
		return robotsFile{}, err
	case response.Status >= http.StatusInternalServerError:
		return robotsFile{}, task.Errorf(task.KindStatus, "the server answered %d", response.Status)
	case response.MovedTo != "":
		return robotsFile{movedTo: response.MovedTo, expires: t.x.Scheduler.Now().Add(robotsMoveLifetime)}, nil
	case response.Status/100 != 2:
		return file, nil
	}
	body, err := response.Page.Bytes()
	if err != nil {
		return robotsFile{}, fmt.Errorf("%w: reading robots.txt: %w", fetcher.ErrOverloaded, err)
	}
	file.rules = robots.Parse(body, page.site.Settings.UserAgent)
	return file, nil
}

// robotsFailed turns a broken answer, or trouble at another origin that the file has moved to, into
// an outage of the page's origin. An error that the page would meet too stays as it is.
func (t *taskRun) robotsFailed(ctx context.Context, page *call, elsewhere bool, err error) error {
	cause, known := errors.AsType[*task.Error](err)
	o, isObstacle := errors.AsType[*obstacle](err)
	if isObstacle && elsewhere && o.Event == lifecycle.NotDue && o.Cause != nil {
		cause, known = o.Cause, true
	}
	if !known || ctx.Err() != nil || !elsewhere && (isObstacle || cause.Unsent) {
		return err
	}
	why := cause.Error()
	if cause.Kind == task.KindStatus {
		why = cause.Message
	}
	unavailable := &task.Error{Kind: task.KindRobotsUnavailable, Message: "cannot read " + page.URL.Origin() + "/robots.txt: " + why, Unsent: true}
	if t.describe(page).OwnProxy && (elsewhere || cause.Kind != task.KindStatus) {
		return observed(lifecycle.Observation{Event: lifecycle.Errored, Blame: lifecycle.BlameProxy, Cause: unavailable})
	}
	return t.noteOutage(ctx, page, unavailable)
}
