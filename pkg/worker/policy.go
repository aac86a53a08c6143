package worker

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// How long to wait, and when to give up. Nothing here does I/O.

const (
	leastSlowdown = 100 * time.Millisecond
	// A site that refuses without saying for how long is paused for 1 s, then twice as long, up to longestGuess.
	longestGuess = time.Minute
	longestProbe = 30 * time.Second
	// What is known of an outage counts for outageMemory after its next probe was due.
	outageMemory = 2 * time.Minute
	maxOutages   = 32
	// A worker that could not reach a host leaves up to maxPasses chances to the others before it tries again.
	maxPasses = 8
	passPause = 300 * time.Millisecond
)

// doubled returns first × 2ⁿ, up to limit.
func doubled(first time.Duration, n int, limit time.Duration) time.Duration {
	for ; n > 0 && first < limit && first > 0; n-- {
		first *= 2
	}
	return min(first, limit)
}

// retryWait is the wait after a task's nth failure: from half to all of a time that doubles.
func retryWait(policy fetcher.Retry, n int) time.Duration {
	longest := doubled(policy.Wait, n-1, policy.MaxWait)
	return longest/2 + rand.N(longest/2+1)
}

// struck widens the delay from the second error in a row on.
func struck(h *ratelimit.Health, delay, limit time.Duration) {
	if h.Strikes++; h.Strikes >= 2 {
		h.Slowdown = min(max(2*h.Slowdown+delay, leastSlowdown), limit)
	}
}

// recovered narrows the delay by a quarter after a sound answer.
func recovered(h *ratelimit.Health, origin string) {
	if h.Slowdown = h.Slowdown * 3 / 4; h.Slowdown < leastSlowdown/10 {
		h.Slowdown = 0
	}
	h.Strikes, h.Throttles, h.ThrottledSince, h.RefusedUpTo = 0, 0, 0, 0
	reached(h, origin)
}

func reached(h *ratelimit.Health, origin string) {
	h.Outages = slices.DeleteFunc(h.Outages, func(o ratelimit.Outage) bool { return o.Origin == origin })
}

func refuses(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
}

// retryAfter reads the header of that name. A date counts from the server's own clock, if it gives it.
func retryAfter(headers task.Header, now time.Time) (wait time.Duration, given bool) {
	value := strings.TrimSpace(headers.Get("Retry-After"))
	if value != "" && strings.Trim(value, "0123456789.") == "" {
		seconds, err := strconv.ParseFloat(value, 64)
		const year = 365 * 24 * 3600
		return time.Duration(min(seconds, year) * float64(time.Second)), err == nil || seconds > year
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	if date, err := http.ParseTime(headers.Get("Date")); err == nil {
		now = date
	}
	return max(until.Sub(now), 0), true
}

// pauseFor is how long to leave a site that has refused a request.
func pauseFor(h *ratelimit.Health, headers task.Header, now time.Time, limit time.Duration) time.Duration {
	wait, given := retryAfter(headers, now)
	if !given || wait == 0 {
		wait = doubled(time.Second, h.Throttles, longestGuess)
	}
	return min(wait, limit)
}

// throttled pauses a site. Refusals of requests that were in flight together count as one.
func throttled(h *ratelimit.Health, now, until ratelimit.Instant) {
	if h.PausedUntil <= now {
		h.Throttles++
	}
	if h.PausedUntil = max(h.PausedUntil, until); h.ThrottledSince == 0 {
		h.ThrottledSince = now
	}
}

// unreachable reports whether an error says that the host is down, rather than anything about the task.
func unreachable(cause *task.Error) bool {
	return cause.Unsent && (cause.Kind == task.KindDNS || cause.Kind == task.KindConnect || cause.Kind == task.KindTimeout)
}

func outageOf(h *ratelimit.Health, origin string) *ratelimit.Outage {
	for i := range h.Outages {
		if h.Outages[i].Origin == origin {
			return &h.Outages[i]
		}
	}
	return nil
}

// probe is a failed try to reach an origin.
type probe struct {
	origin  string
	cause   *task.Error
	witness string
	// alone is set if no other worker could confirm the outage.
	alone  bool
	giveUp time.Duration
	// newest is the last parcel that is known to be queued.
	newest uint64
}

// failed records the probe. The tasks that are waiting end once the outage has lasted
// for giveUp and a second worker has seen it, or for twice as long if none has.
func (p *probe) failed(h *ratelimit.Health, now ratelimit.Instant) {
	h.Outages = slices.DeleteFunc(h.Outages, func(o ratelimit.Outage) bool {
		stale := now.Sub(o.NextProbe)
		return stale > outageMemory && (o.DeadUpTo == 0 || o.Origin != p.origin || stale > time.Hour)
	})
	o := outageOf(h, p.origin)
	if o == nil {
		if len(h.Outages) >= maxOutages {
			return
		}
		h.Outages = append(h.Outages, ratelimit.Outage{Origin: p.origin, Since: now, Witness: p.witness})
		o = &h.Outages[len(h.Outages)-1]
	}
	o.Kind, o.Message = string(p.cause.Kind), strings.ToValidUTF8(p.cause.Message[:min(len(p.cause.Message), 200)], "")
	o.Confirmed, o.Passes = o.Confirmed || o.Witness != p.witness, 0
	deadline := o.Since.Add(p.giveUp)
	if !o.Confirmed && !p.alone && now >= deadline && p.giveUp > 0 {
		deadline = deadline.Add(p.giveUp + longestProbe)
	}
	switch {
	case now >= deadline:
		o.DeadUpTo, o.NextProbe = max(o.DeadUpTo, p.newest), now
	case o.NextProbe <= now:
		o.NextProbe = min(now.Add(doubled(time.Second, o.Probes, longestProbe)), deadline)
		o.Probes++
	}
}
