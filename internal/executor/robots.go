package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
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
	// Files over largeRobots are parsed one at a time, as each takes several times its size meanwhile.
	largeRobots = 64 << 10
)

// robotsSettings follow the five redirects that RFC 9309 asks for, whatever the site's own settings say.
var robotsSettings = fetcher.Settings{Redirects: fetcher.Redirects{Follow: true, Max: 5}}

func robotsURL(u task.URL) task.URL {
	return task.URL{Scheme: u.Scheme, Host: u.Host, Port: u.Port, Target: "/robots.txt"}
}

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

// robotsRules gets the rules of a page's origin as RFC 9309 says: a client error means that there are none,
// and a server error that nothing may be fetched for now. fresh is set unless a cache had them.
func (t *taskRun) robotsRules(ctx context.Context, page *call) (_ *robots.Rules, fresh bool, _ error) {
	key := t.robotsKey(page, robotsURL(page.URL))
	file, ok := t.x.robots.get(key, t.x.Scheduler.Now())
	if ok {
		return file.rules, false, nil
	}
	asked := &task.Task{URL: key.url.String(), Job: t.job.Name, Proxy: page.Task.Proxy, Binary: true}
	asked.State.LastProxy = page.Task.State.LastProxy
	var path []task.URL
	elsewhere := false
	_, err := robotsSettings.Do(ctx, func(ctx context.Context, r *fetcher.Request) (_ *task.FetchResult, err error) {
		path, elsewhere = append(path, r.URL), !r.URL.SameOrigin(page.URL)
		r.Anonymous, r.KeepFirst = page.Anonymous || elsewhere, robots.MaxBytes
		file, fresh, err = t.robotsHop(ctx, page, &call{Request: r, purpose: forRobots, must: page.must, fallingBack: page.fallingBack})
		return &task.FetchResult{Status: http.StatusFound, MovedTo: file.movedTo}, err
	}, asked, nil)
	if cause, ok := errors.AsType[*task.Error](err); ok && cause.Kind == task.KindTooManyRedirects {
		file, err = robotsFile{expires: t.x.Scheduler.Now().Add(robotsLifetime)}, nil
	}
	if err != nil {
		if o, isObstacle := errors.AsType[*obstacle](err); !isObstacle || o.Event != lifecycle.Stopped {
			for _, moved := range path[:max(len(path)-1, 0)] { // they may lead somewhere else by the next try
				t.x.shareRobots(t.robotsKey(page, moved), robotsFile{})
			}
		}
		return nil, false, t.robotsFailed(ctx, page, elsewhere, err)
	}
	if len(path) > 1 {
		t.x.shareRobots(key, file)
	}
	t.x.robots.put(key, file)
	return file.rules, fresh || len(path) > 1, nil
}

// errRobotsShared ends the wait to fetch a file that another lease has now fetched.
var errRobotsShared = errors.New("the file is in the fleet's cache")

// robotsHop gets one URL on the way to a robots.txt. Many sites and tokens may need the same one,
// so it is looked up in the fleet's cache first, and again after any wait.
func (t *taskRun) robotsHop(ctx context.Context, page, c *call) (file robotsFile, fetched bool, _ error) {
	key := t.robotsKey(page, c.URL)
	c.needless = func() error {
		known, ok, err := t.x.sharedRobots(ctx, key)
		if ok {
			file, err = known, errRobotsShared
		}
		return err
	}
	err := c.needless()
	if err == nil {
		err = t.withTokens(ctx, c, func() error {
			return t.withRobotsLock(ctx, c, func() error {
				response, err := t.exchange(ctx, c)
				file, err = t.readRobots(ctx, page, response, err)
				response.Close()
				if err == nil {
					t.x.shareRobots(key, file)
				}
				return err
			})
		})
	}
	if errors.Is(err, errRobotsShared) {
		return file, false, nil
	}
	return file, true, err
}

// withRobotsLock calls fetch once this is the one token of its site that is fetching a robots.txt.
func (t *taskRun) withRobotsLock(ctx context.Context, c *call, fetch func() error) error {
	held := c.healthToken
	if _, tokens := held.Health.Pace(held.policy()); tokens == 1 {
		return fetch()
	}
	for {
		// The lock is its own expiry, which chance makes unlike any other token's.
		mine := t.x.Scheduler.Latest().Add(robotsLock + ratelimit.Jittered(2*time.Second, t.x.Clock.Random()))
		if err := held.Update(ctx, ratelimit.Update{Event: ratelimit.RobotsLocked, RobotsLock: mine}); err != nil {
			return storageError(err)
		}
		if held.Health.RobotsLock == mine {
			break
		}
		if err := cmp.Or(t.lease.nap(ctx, c, 50*time.Millisecond), c.needless()); err != nil {
			return err
		}
	}
	defer held.update(ctx, ratelimit.Update{Event: ratelimit.RobotsUnlocked})
	if err := cmp.Or(c.needless(), t.admit(ctx, c)); err != nil { // another token may just have got it, or failed to
		return err
	}
	return fetch()
}

func (t *taskRun) readRobots(ctx context.Context, page *call, response *task.FetchResult, err error) (robotsFile, error) {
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
		return robotsFile{movedTo: response.MovedTo, expires: file.expires}, nil
	case response.Status/100 != 2:
		return file, nil
	}
	if response.Page != nil && response.Page.Size > largeRobots {
		if _, err := t.x.Clock.Wait(ctx, t.x.largeRobotsTurn, clock.Forever); err != nil {
			return robotsFile{}, err
		}
		defer t.x.largeRobotsTurn.Raise()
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
	return t.noteOutage(ctx, page, unavailable, cause.Kind == task.KindTimeout)
}
