package executor

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// purpose is why a request is made.
type purpose int

const (
	forPage   purpose = iota // the task's own
	forPoint                 // a point's, such as a login
	forRobots                // robots.txt
)

// call is one request with all that it needs.
type call struct {
	*fetcher.Request
	purpose purpose
	// must is set if ending the lease would undo earlier requests.
	must bool
	// fallingBack is set for a first try over HTTP. Ending the lease would undo the try over HTTPS, which is no harm in a pause.
	fallingBack bool
	// needless, if set, is asked while the call waits for another site's token, and once it has it. Its error ends the call.
	needless func() error

	site *siteRuntime
	// siteToken keeps the site's pace. healthToken takes what the answer says about the site,
	// and is the same one unless the task's own proxy could forge that.
	siteToken, healthToken *token
	// began is when the downloader was called, and turnedAway is set if it then got no place at the server.
	began      time.Time
	turnedAway bool
}

// waits reports whether the call waits for its tokens where another would end the lease.
func (c *call) waits() bool { return c.must || c.fallingBack }

// remaining is the time until both tokens may be used.
func (c *call) remaining() time.Duration {
	if c.healthToken == c.siteToken {
		return c.siteToken.remaining()
	}
	return max(c.siteToken.remaining(), c.healthToken.remaining())
}

// delay is the longer of the tokens' delays.
func (c *call) delay() time.Duration {
	site, _ := c.siteToken.Health.Pace(c.siteToken.policy())
	health, _ := c.healthToken.Health.Pace(c.healthToken.policy())
	return max(site, health)
}

// request makes the task's own request, or a point's.
func (t *taskRun) request(ctx context.Context, c *call) (response *task.FetchResult, _ error) {
	err := t.withTokens(ctx, c, func() (err error) {
		if c.purpose == forPage {
			if err := t.checkRobots(ctx, c); err != nil {
				return err
			}
		}
		response, err = t.exchange(ctx, c)
		return err
	})
	return response, err
}

// withTokens calls use with the call's site and tokens in place, if that site may be asked.
func (t *taskRun) withTokens(ctx context.Context, c *call, use func() error) error {
	if t.lease == nil {
		return errPageStage
	}
	c.site = t.site
	if name := c.URL.Site(); name != t.site.Name {
		site, release, err := t.x.openSite(name)
		if err != nil {
			return err
		}
		defer release()
		defer t.lease.releaseBorrowed(len(t.lease.borrowed))
		c.site = site
	}
	if refusal := cmp.Or(t.policy.Home.Permits(c.URL), c.site.Settings.Permits(c.URL)); refusal != nil {
		return refusal
	}
	if err := t.takeTokens(ctx, c); err != nil {
		return err
	}
	if err := t.admit(ctx, c); err != nil {
		return err
	}
	if err := t.restoreCrawlDelay(ctx, c); err != nil {
		return err
	}
	return use()
}

// exchange is the one way to the web. It waits for the call's tokens, sends it, and learns from the answer.
func (t *taskRun) exchange(ctx context.Context, c *call) (*task.FetchResult, error) {
	t.shortenProbe(ctx, c)
	response, err := t.send(ctx, c)
	t.logRequest(ctx, c, response, err)
	err = t.assess(ctx, c, response, err)
	if err != nil {
		response.Close()
	}
	return response, err
}

// takeTokens finds the call's tokens among those in hand, and borrows any that is not.
func (t *taskRun) takeTokens(ctx context.Context, c *call) (err error) {
	l, name := t.lease, c.site.Name
	siteKey, healthKey := t.x.Catalog.TokenKey(name), t.x.Catalog.HealthKey(t.job.Name, c.Task, c.URL)
	c.siteToken, c.healthToken = l.held(siteKey), l.held(healthKey)
	if c.healthToken == nil && healthKey != siteKey {
		// No wait for this one: the site's own token may be in hand, and other jobs need that.
		var due ratelimit.Instant
		c.healthToken, due, err = l.tryBorrow(ctx, healthKey, name)
		if c.healthToken == nil {
			due = max(due, t.x.Scheduler.Now().Add(time.Second))
			return cmp.Or(err, observed(lifecycle.Observation{Event: lifecycle.NotDue, Until: due.Time()}))
		}
	}
	if c.siteToken == nil {
		c.siteToken, err = l.borrow(ctx, c, siteKey)
		if err == nil && c.needless != nil {
			err = c.needless()
		}
		c.must = c.must || c.site != t.site
	}
	c.healthToken = cmp.Or(c.healthToken, c.siteToken)
	return err
}

func (t *taskRun) send(ctx context.Context, c *call) (*task.FetchResult, error) {
	downloader, settings := fetcher.HTTP, c.site.Settings
	if c.purpose == forPage {
		downloader = cmp.Or(c.Task.Downloader, settings.Downloader)
	}
	f, err := c.site.fetcher(downloader)
	if err != nil {
		return nil, err
	}
	c.Anonymous = c.Anonymous || !settings.Trusts(t.job.Name)
	// A site that comes back later, as with tasks that trickle in, has served before.
	if !c.site.served.Load() {
		t.newSite = c.site
	}
	c.Last = c.purpose == forPage && !fetcher.Renders(downloader) && c.siteToken.Backlog <= 1 && c.site == t.newSite && !t.Task.Leads()
	jar := &t.lease.jar
	if c.purpose != forRobots && settings.CookieJar {
		if err := jar.load(ctx, c.URL); err != nil { // now, so that no wait for NATS comes after the lease is checked
			return nil, storageError(err)
		}
		c.Jar = jar
	}
	if err := t.lease.awaitTokens(ctx, c); err != nil {
		return nil, err
	}
	var gate *subRequestGate
	if fetcher.Renders(downloader) {
		gate = t.newSubRequestGate(c)
		c.SubRequests = gate
	}
	var response *task.FetchResult
	if c.purpose == forPage && !c.Task.Repeatable() {
		response, err = t.fetchOnce(ctx, c, f)
	} else {
		response, err = t.fetchUnderTokens(ctx, c, f)
	}
	if gate != nil {
		err = gate.finish(ctx, c.healthToken, err)
	}
	if failure := jar.takeFailure(); failure != nil && err != nil {
		err = storageError(failure)
	}
	switch {
	case response == nil && err == nil:
		err = task.Errorf(task.KindPlugin, "the %s downloader gave neither a result nor an error", downloader)
	case response != nil && response.Downloader == "":
		response.Downloader = downloader
	}
	return response, err
}

// fetchUnderTokens calls the downloader, and keeps the books even if that panics.
func (t *taskRun) fetchUnderTokens(ctx context.Context, c *call, f fetcher.PageFetcher) (_ *task.FetchResult, err error) {
	l := t.lease
	c.began, c.turnedAway = t.x.Clock.Now(), false
	c.AdmitServer = func(ctx context.Context, address netip.Addr) error {
		err := l.admitServer(ctx, c, address)
		c.turnedAway = err != nil
		return err
	}
	fetch := t.x.activity.begin(t.job.Name, c.URL, c.began, c.patience())
	defer func() {
		t.x.activity.end(fetch, t.x.Clock.Now(), c.purpose == forPage && err == nil)
		l.seat.progress()
		if c.turnedAway {
			return
		}
		cause, known := errors.AsType[*task.Error](err)
		if !known || !cause.Unsent || cause.Kind != task.KindPrivateAddress { // which reached nobody, so the next need not wait
			now := t.x.Clock.Now()
			c.siteToken.Used, c.healthToken.Used = now, now
		}
		t.requested = true
		if c.purpose != forRobots {
			t.pointRequests++
		}
		if c.purpose == forPage {
			t.ownRequests++
			t.Tried = t.Tried || !known || cause.Kind.Outcome() != task.Blocked
		}
	}()
	return f.Fetch(ctx, c.Request)
}
