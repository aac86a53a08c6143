package worker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/internal/web/robots"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	robotsLifetime  = 24 * time.Hour
	robotsRedirects = 5
	// robotsLock is how long a site's other tokens wait for the one that is fetching robots.txt.
	robotsLock = 15 * time.Second
)

// robotsShelf is a worker's copy of the robots.txt rules of a site's origins.
type robotsShelf struct {
	// turn lets one of this worker's tokens at a time go looking.
	turn   chan struct{}
	mu     sync.Mutex
	copies map[robotsKey]robotsCopy
}

// robotsKey keeps apart what came through a task's own proxy, which must not speak for the site to other tasks.
type robotsKey struct {
	scheme, port string
	proxied      bool
}

type robotsCopy struct {
	rules   *robots.Rules
	expires ratelimit.Instant
}

func (s *robotsShelf) get(key robotsKey, now ratelimit.Instant) (*robots.Rules, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.copies[key]
	return found.rules, found.expires > now
}

func (s *robotsShelf) put(key robotsKey, found robotsCopy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.copies) == 0 || len(s.copies) >= 16 {
		s.copies = map[robotsKey]robotsCopy{}
	}
	s.copies[key] = found
}

// checkRobots refuses a request that robots.txt forbids, and applies its Crawl-delay.
func (e *errand) checkRobots(ctx context.Context, c call) error {
	var rules *robots.Rules
	obey, fresh := c.kit.Settings.Robots != fetcher.IgnoreRobots, false
	if obey {
		var err error
		if rules, fresh, err = e.robotsRules(ctx, c); err != nil {
			return err
		}
	}
	// The longest delay of a site's origins stands until one of their files is read anew.
	delay, known := min(rules.CrawlDelay(), c.kit.Settings.MaxPause), c.token.Health.CrawlDelay
	if delay > known || delay < known && (fresh || !obey) && c.token.Key == c.kit.Name {
		if err := c.token.learn(ctx, func(h *ratelimit.Health, _ ratelimit.Instant) { h.CrawlDelay = delay }); err != nil {
			return e.own(err)
		}
	}
	if c.token.Health.CrawlDelay > 0 && !c.token.sole && c.token.policy().Concurrency > 1 {
		return handBack{} // there is only one token now, and this may not be it
	}
	if !rules.Allows(c.URL.Target) {
		return &task.Error{Kind: task.KindRobots, Message: c.URL.Origin() + "/robots.txt forbids this URL", Unsent: true}
	}
	return nil
}

// robotsRules looks in this worker, then in the fleet's cache, and last at the site. fresh is set in that case.
func (e *errand) robotsRules(ctx context.Context, c call) (rules *robots.Rules, fresh bool, err error) {
	shelf, key := &c.kit.robots, robotsKey{c.URL.Scheme, c.URL.Port, c.Task.Proxy != ""}
	if rules, ok := shelf.get(key, e.w.scheduler.Now()); ok {
		return rules, false, nil
	}
	if err := e.awaitShelf(ctx, shelf); err != nil {
		return nil, false, err
	}
	defer func() { <-shelf.turn }()
	if rules, ok := shelf.get(key, e.w.scheduler.Now()); ok {
		return rules, false, nil
	}
	name := c.URL.Origin() + " " + strconv.FormatUint(xxh3.HashString(c.kit.Settings.UserAgent+strconv.FormatBool(key.proxied))>>32, 36)
	_, tokens := c.token.Health.Pace(c.token.policy())
	for locked := tokens == 1; ; {
		note, err := e.w.scheduler.Recall(ctx, name)
		if err != nil {
			return nil, false, e.own(err)
		}
		if found, ok := decodeRobots(note); ok && found.expires > e.w.scheduler.Now() {
			shelf.put(key, found)
			return found.rules, false, nil
		}
		if locked {
			break
		}
		if locked, err = e.lockRobots(ctx, c); err != nil {
			return nil, false, err
		} else if locked {
			defer c.token.learn(ctx, func(h *ratelimit.Health, _ ratelimit.Instant) { h.RobotsUntil = 0 }) //nolint:errcheck // the lock lapses anyway
		}
	}
	if rules, err = e.fetchRobots(ctx, c); err != nil {
		return nil, false, err
	}
	found := robotsCopy{rules, e.w.scheduler.Now().Add(robotsLifetime)}
	shelf.put(key, found)
	encoded, err := rules.MarshalBinary()
	if err == nil {
		e.w.scheduler.Remember(name, string(binary.BigEndian.AppendUint64(nil, uint64(found.expires)))+string(encoded))
	}
	return rules, true, err
}

func (e *errand) awaitShelf(ctx context.Context, shelf *robotsShelf) error {
	select {
	case shelf.turn <- struct{}{}:
		return nil
	default:
	}
	return e.w.idle(ctx, func(ctx context.Context) error {
		select {
		case shelf.turn <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func decodeRobots(note string) (robotsCopy, bool) {
	found := robotsCopy{rules: new(robots.Rules)}
	if len(note) < 8 || found.rules.UnmarshalBinary([]byte(note[8:])) != nil {
		return found, false
	}
	found.expires = ratelimit.Instant(binary.BigEndian.Uint64([]byte(note[:8])))
	return found, true
}

// lockRobots tries to become the one token in the fleet that fetches robots.txt, and otherwise waits a moment.
func (e *errand) lockRobots(ctx context.Context, c call) (locked bool, err error) {
	err = c.token.learn(ctx, func(h *ratelimit.Health, now ratelimit.Instant) {
		if locked = h.RobotsUntil <= now; locked {
			h.RobotsUntil = now.Add(robotsLock)
		}
	})
	if err != nil {
		return false, e.own(err)
	}
	if !locked {
		err = e.w.nap(ctx, 50*time.Millisecond)
	}
	return locked, err
}

// fetchRobots gets the rules of a request's origin as RFC 9309 says: a client error means that
// there are none, and a server error that nothing may be fetched for now.
func (e *errand) fetchRobots(ctx context.Context, page call) (*robots.Rules, error) {
	if err := e.checkHealth(page); err != nil { // another token may just have failed
		return nil, err
	}
	target := task.URL{Scheme: page.URL.Scheme, Host: page.URL.Host, Port: page.URL.Port, Target: "/robots.txt"}
	for hops := 0; hops <= robotsRedirects; hops++ {
		c := page
		c.purpose, c.must = forRobots, page.must || hops > 0
		c.Request = &fetcher.Request{
			Task: &task.Task{URL: target.String(), Job: e.job.Name, Proxy: page.Task.Proxy, Binary: true, State: task.State{LastProxy: page.Task.State.LastProxy}},
			URL:  target, Anonymous: page.Anonymous || !target.SameOrigin(page.URL), KeepFirst: robots.MaxBytes,
		}
		result, err := e.requestUnder(ctx, c)
		if _, cut := errors.AsType[*task.Error](err); cut && result != nil && result.Status/100 == 4 && !refuses(result.Status) {
			return nil, nil
		} else if err != nil {
			return nil, e.robotsFailed(ctx, page, !target.SameOrigin(page.URL), err)
		}
		body, err := result.Page.Bytes()
		result.Close()
		switch status := result.Status; {
		case err != nil:
			return nil, e.own(err)
		case refuses(status):
			return nil, e.afterRefusal(page.token, page.kit.Settings, status)
		case status >= http.StatusInternalServerError:
			return nil, e.noteOutage(ctx, page, robotsUnavailable(page, fmt.Sprint("the server answered ", status)))
		case status/100 == 2:
			return robots.Parse(body, page.kit.Settings.UserAgent), nil
		}
		if target, err = task.ParseURL(result.MovedTo); err != nil {
			break
		}
	}
	return nil, nil
}

// robotsFailed turns a broken answer, or trouble at another origin that the file has moved to, into
// an outage of the page's origin. An error that the page would meet too stays as it is.
func (e *errand) robotsFailed(ctx context.Context, page call, elsewhere bool, err error) error {
	cause, known := errors.AsType[*task.Error](err)
	if deferral, _ := errors.AsType[later](err); elsewhere && deferral.outage != nil {
		cause, known = deferral.outage, true
	}
	if _, isFinal := errors.AsType[final](err); !known || ctx.Err() != nil || !elsewhere && (isFinal || cause.Unsent) {
		return err
	}
	return e.noteOutage(ctx, page, robotsUnavailable(page, cause.Error()))
}

func robotsUnavailable(page call, why string) *task.Error {
	return &task.Error{Kind: task.KindRobotsUnavailable, Message: "cannot read " + page.URL.Origin() + "/robots.txt: " + why, Unsent: true}
}
