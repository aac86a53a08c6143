package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// checkHealth holds a request back from a host that is down, or ends its task if it has been for too long.
func (e *errand) checkHealth(c call) error {
	h, now := &c.token.Health, e.w.scheduler.Now
	if h.RefusedUpTo >= e.seq && now().Sub(h.PausedUntil) < outageMemory {
		return final{task.Errorf(task.KindThrottled, "the site has refused every request for over %s", c.kit.Settings.GiveUp.Throttled)}
	}
	if len(h.Outages) == 0 {
		return nil
	}
	origin := c.URL.Origin()
	switch o := outageOf(h, origin); {
	case o == nil, now().Sub(o.NextProbe) > outageMemory:
	case o.DeadUpTo >= e.seq:
		return final{&task.Error{Kind: task.Kind(o.Kind), Message: o.Message, Unsent: true}}
	case o.DeadUpTo != 0:
	case o.NextProbe > e.w.scheduler.Latest():
		return later{o.NextProbe, &task.Error{Kind: task.Kind(o.Kind), Message: o.Message}}
	case o.Witness == e.w.self.ID && !o.Confirmed && o.Passes < maxPasses && c.token == e.token && !c.must && e.w.hasHelp():
		c.token.learnLater(func(h *ratelimit.Health, _ ratelimit.Instant) {
			if o := outageOf(h, origin); o != nil {
				o.Passes++
			}
		})
		return handBack{pause: passPause}
	}
	return nil
}

// learnFrom changes the site's health by how a request went, and returns the error to go on with.
func (e *errand) learnFrom(ctx context.Context, c call, result *task.FetchResult, err error) error {
	settings := c.kit.Settings
	strike := func(h *ratelimit.Health, _ ratelimit.Instant) {
		struck(h, c.token.policy().Delay, settings.MaxSlowdown)
		if c.purpose != forRobots {
			reached(h, c.URL.Origin())
		}
	}
	cause, known := errors.AsType[*task.Error](err)
	switch _, isFinal := errors.AsType[final](err); {
	case result != nil && refuses(result.Status):
		if known && !settings.AcceptStatus.Has(result.Status) {
			err = nil // a refusal stands even if its body was cut
		}
		return cmp.Or(e.pauseSite(c, result, strike), err)
	case isFinal, ctx.Err() != nil && err != nil:
	case known && unreachable(cause):
		return e.noteOutage(ctx, c, cause)
	case known && (cause.Kind == task.KindTimeout || cause.Kind == task.KindReset), err == nil && result.Status >= http.StatusInternalServerError:
		c.token.learnLater(strike)
	case err == nil && c.token.Health.Troubled() && (c.purpose != forRobots || result.MovedTo == ""):
		origin := c.URL.Origin()
		c.token.learnLater(func(h *ratelimit.Health, _ ratelimit.Instant) { recovered(h, origin) })
	}
	return err
}

// pauseSite stops the whole fleet's requests to a site. It tells Redis and NATS at once, as either may be away or forget.
func (e *errand) pauseSite(c call, refusal *task.FetchResult, strike lesson) error {
	settings, now := c.kit.Settings, e.w.scheduler.Latest()
	wait := pauseFor(&c.token.Health, refusal.Headers, now.Time(), settings.MaxPause)
	until := now.Add(wait)
	if e.refusedUntil = until; wait >= 10*time.Second {
		e.w.config.Log.Info(fmt.Sprintf("%s answered %d; leaving it alone for %s", c.kit.Name, refusal.Status, short(wait)))
	}
	var newest uint64
	if since := c.token.Health.ThrottledSince; since != 0 && now.Sub(since) >= settings.GiveUp.Throttled {
		newest = e.newestParcel()
	}
	pause := func(h *ratelimit.Health, now ratelimit.Instant) {
		if h.PausedUntil <= now {
			strike(h, now)
		}
		throttled(h, now, until)
		h.RefusedUpTo = max(h.RefusedUpTo, newest)
	}
	var durable errgroup.Group
	if wait > 0 {
		durable.Go(func() error { return e.w.broker.Sites.Throttle(e.storing, c.token.Key, until.Time(), wait) })
	}
	if c.token.learn(e.ctx, pause) != nil {
		c.token.learnLater(pause)
	}
	return e.own(durable.Wait())
}

// noteRefusal records that the site has refused the task, and returns the cause to end it with if that has gone on too long.
func (e *errand) noteRefusal(t *token, settings *fetcher.Settings, status int) *task.Error {
	state, now := &e.task.State, e.w.scheduler.Now().Time()
	if state.ThrottledAt.IsZero() {
		state.ThrottledAt = now
	}
	if t.Health.RefusedUpTo >= e.seq || now.Sub(state.ThrottledAt) >= settings.GiveUp.Throttled {
		return task.Errorf(task.KindThrottled, "the server has answered %d for over %s", status, settings.GiveUp.Throttled)
	}
	return nil
}

// afterRefusal is the error for a refused request that is not the task's own.
func (e *errand) afterRefusal(t *token, settings *fetcher.Settings, status int) error {
	if cause := e.noteRefusal(t, settings, status); cause != nil {
		return final{cause}
	}
	return later{until: e.refusedUntil}
}

func (e *errand) newestParcel() uint64 {
	cursor, _ := e.w.scheduler.Cursor(e.ctx) // without it, later parcels make a try of their own
	return max(cursor, e.seq)
}

// noteOutage records a failed try to reach an origin, and returns what becomes of the task.
func (e *errand) noteOutage(ctx context.Context, c call, cause *task.Error) error {
	p := probe{
		origin: c.URL.Origin(), witness: e.w.self.ID, alone: !e.w.hasHelp(), giveUp: c.kit.Settings.GiveUp.Unreachable,
		cause: &task.Error{Kind: cause.Kind, Message: e.w.rules.scrub(cause.Message)}, newest: e.seq,
	}
	if o := outageOf(&c.token.Health, p.origin); p.giveUp == 0 || o != nil && e.w.scheduler.Latest().Sub(o.Since) >= p.giveUp {
		p.newest = e.newestParcel()
	}
	if err := c.token.learn(ctx, p.failed); err != nil {
		return e.own(err)
	}
	switch o := outageOf(&c.token.Health, p.origin); {
	case o == nil:
		return cause // too many of the site's origins are down to keep track of: the task's own attempts count
	case o.DeadUpTo >= e.seq:
		e.tried = true
		return final{cause}
	default:
		return later{o.NextProbe, cause}
	}
}
