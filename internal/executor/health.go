package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// describe puts a call in lifecycle's terms.
func (t *taskRun) describe(c *call) lifecycle.Request {
	r := lifecycle.Request{
		Settings: c.site.Settings, Robots: c.purpose == forRobots, Parcel: t.parcel, NewTask: t.Task.State.WaitingSince.IsZero(),
		Worker: t.x.WorkerID, OwnProxy: c.Task.Proxy != "" && c.healthToken == c.siteToken,
	}
	if len(c.healthToken.Health.Outages)+len(c.siteToken.Health.Outages) > 0 { // nothing else needs these, and they cost time
		r.Origin, r.Alone = c.URL.Origin(), t.x.Peers.Alone()
	}
	return r
}

// admit holds a request back from a site that is down or refuses everything.
func (t *taskRun) admit(ctx context.Context, c *call) error {
	for _, held := range [...]*token{c.siteToken, c.healthToken} {
		if !held.Health.Troubled() {
			continue
		}
		maySkip := held == t.token && !c.waits()
		o, admitted := lifecycle.Admit(&held.Health, t.describe(c), maySkip, t.x.Scheduler.Latest())
		if o.Event == lifecycle.NotDue && held == c.healthToken {
			servedAt, _ := t.x.Scheduler.Note(ctx, servedNote(held.Key)) // without it, the whole site waits
			o.WholeSite = t.holdsWholeSite(c, servedAt)
		}
		if !admitted {
			return observed(o)
		}
	}
	return nil
}

// shortenProbe gives less time to a request that tries an origin again, if the origin is not worth the wait.
func (t *taskRun) shortenProbe(ctx context.Context, c *call) {
	health := &c.healthToken.Health
	if len(health.Outages) == 0 {
		return
	}
	if o := health.Outage(c.URL.Origin(), t.x.Scheduler.Latest()); o != nil {
		stake, _ := t.stake(ctx, c)
		c.HeaderTimeout = lifecycle.ProbeTimeout(c.site.Settings, stake, o)
	}
}

// assess changes the site's health by how a request went, and returns the error to go on with.
func (t *taskRun) assess(ctx context.Context, c *call, response *task.FetchResult, err error) error {
	cause, isCause := errors.AsType[*task.Error](err)
	if _, isObstacle := errors.AsType[*obstacle](err); err != nil && (isObstacle || !isCause || ctx.Err() != nil) {
		cause = &task.Error{Kind: task.KindResources} // our own trouble, though the site may have asked for a pause
	}
	r := t.describe(c)
	if response != nil && response.Status != 0 {
		t.noteAnswer(c, response)
	}
	if lifecycle.NeedsStake(response) {
		r.Stake, _ = t.stake(ctx, c)
	}
	u := lifecycle.Assess(&c.healthToken.Health, r, response, cause, t.x.Scheduler.Latest())
	switch {
	case u.PauseUntil != 0:
		return t.pauseSite(c, r, u, response, err)
	case u.Event == ratelimit.Unreachable:
		if len(c.healthToken.Health.Outages) == 0 {
			t.x.network.failed(c.began)
		}
		return t.noteOutage(ctx, c, cause, cause.Kind == task.KindTimeout)
	case u.Event != ratelimit.NoEvent:
		c.healthToken.UpdateLater(u)
	case cause != nil && lifecycle.BlameFor(r, cause) == lifecycle.BlameProxy:
		return observed(lifecycle.Observation{Event: lifecycle.Errored, Blame: lifecycle.BlameProxy, Cause: cause})
	}
	return err
}

// pauseSite stops the whole fleet's requests to a site. It tells Redis and NATS at once, as either may be away or forget.
func (t *taskRun) pauseSite(c *call, r lifecycle.Request, u ratelimit.Update, response *task.FetchResult, err error) error {
	held, wait := c.healthToken, u.PauseUntil.Sub(t.x.Scheduler.Now())
	if wait >= 10*time.Second {
		t.x.Log.Info(fmt.Sprintf("%s answered %d; leaving it alone for %s", c.site.Name, response.Status, wait.Round(time.Second)))
	}
	durable := clock.NewGroup(t.x.Clock)
	durable.Go(func() {
		if err := t.x.Sites.Throttle(t.storing, held.Key, u.PauseUntil.Time(), max(wait, time.Millisecond)); err != nil && t.storing.Err() == nil {
			t.x.warn("cannot store a site's pause in NATS; only Redis has it", err)
		}
	})
	held.update(t.ctx, u)
	durable.Wait()

	pause := lifecycle.PauseOf(&held.Health, r, response.Status, u)
	if c.purpose != forRobots || pause.Refusal {
		t.pause = pause
	}
	_, cut := errors.AsType[*task.Error](err)
	switch {
	case !pause.Refusal || err != nil && !cut:
		return err
	case c.purpose != forPage:
		return observed(lifecycle.Observation{Event: lifecycle.Refused})
	case c.site.Settings.AcceptStatus.Has(response.Status):
		return err
	}
	return nil // a refusal stands even if its body was cut
}

// noteOutage records a failed try to reach a call's origin, and returns what becomes of the task.
func (t *taskRun) noteOutage(ctx context.Context, c *call, cause *task.Error, timedOut bool) error {
	r := t.describe(c)
	stake, servedAt := t.stake(ctx, c)
	stake.Offline = stake.Offline && cause.Kind != task.KindRobotsUnavailable // which takes a connection
	r.Origin, r.Alone, r.Stake = c.URL.Origin(), t.x.Peers.Alone(), stake
	cause = lifecycle.OutageCause(&c.healthToken.Health, r, cause, t.x.Scheduler.Latest())
	scrubbed := &task.Error{Kind: cause.Kind, Message: t.x.Catalog.Scrub(cause.Message), Definite: cause.Definite}
	if err := c.healthToken.Update(ctx, lifecycle.Unreachable(r, scrubbed, timedOut)); err != nil {
		return storageError(err)
	}
	o := lifecycle.AfterProbe(&c.healthToken.Health, r, cause, t.x.Scheduler.Latest())
	t.Tried, o.WholeSite = t.Tried || o.Permanent, o.Event == lifecycle.NotDue && t.holdsWholeSite(c, servedAt)
	return observed(o)
}
