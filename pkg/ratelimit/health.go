package ratelimit

import "time"

// Policy is what a site's settings and its operator ask for.
type Policy struct {
	Delay       time.Duration
	Concurrency int
	// NotBefore holds the whole site back. Paused does so for as long as it is set.
	NotBefore Instant
	Paused    bool
	// Downloader is needed by those of the site's tasks that name none.
	Downloader string
}

// Health is what workers have learned about a site. The scheduler obeys the first three
// fields; what they should be is the worker's decision.
type Health struct {
	Slowdown    time.Duration // added to the delay
	CrawlDelay  time.Duration // also means one token
	PausedUntil Instant
	// Strikes counts errors since the last success, and Throttles the pauses among them.
	Strikes, Throttles int
	// ThrottledSince is when the site began to refuse every request, and RefusedUpTo
	// the last parcel that ends for that reason without a try.
	ThrottledSince Instant
	RefusedUpTo    uint64
	// RobotsUntil is how long the token that is fetching robots.txt has it to itself.
	RobotsUntil Instant
	Outages     []Outage
}

// Outage is an origin that cannot be reached.
type Outage struct {
	Origin        string
	Kind, Message string
	Since         Instant
	Probes        int
	NextProbe     Instant
	// Witness is the first worker to fail. Confirmed is set once another has too,
	// and Passes counts how often the witness has left the next probe to others.
	Witness   string
	Confirmed bool
	Passes    int
	// DeadUpTo is the last parcel whose tasks end with this cause, or zero while there is hope.
	DeadUpTo uint64
}

// Pace returns the delay and number of tokens that apply now.
func (h *Health) Pace(p Policy) (delay time.Duration, tokens int) {
	if h.CrawlDelay > 0 {
		return max(p.Delay, h.CrawlDelay) + h.Slowdown, 1
	}
	return p.Delay + h.Slowdown, max(p.Concurrency, 1)
}

// Troubled reports whether the site has had errors that it has not yet lived down.
func (h *Health) Troubled() bool {
	return h.Slowdown > 0 || h.Strikes > 0 || h.ThrottledSince != 0 || len(h.Outages) > 0
}

func (h *Health) code(c *codec) {
	known := h.Troubled() || h.CrawlDelay > 0 || h.PausedUntil != 0 || h.RobotsUntil != 0
	if c.flag(&known); !known {
		return
	}
	number(c, &h.Slowdown)
	number(c, &h.CrawlDelay)
	number(c, &h.PausedUntil)
	number(c, &h.Strikes)
	number(c, &h.Throttles)
	number(c, &h.ThrottledSince)
	number(c, &h.RefusedUpTo)
	number(c, &h.RobotsUntil)
	list(c, &h.Outages, (*Outage).code)
}

func (o *Outage) code(c *codec) {
	text(c, &o.Origin)
	text(c, &o.Kind)
	text(c, &o.Message)
	number(c, &o.Since)
	number(c, &o.Probes)
	number(c, &o.NextProbe)
	text(c, &o.Witness)
	c.flag(&o.Confirmed)
	number(c, &o.Passes)
	number(c, &o.DeadUpTo)
}
