// Package ratelimit is the arithmetic of politeness: when a site's rate tokens may be used,
// and how errors, refusals and outages slow it down. It does no I/O and reads no clock.
//
// A site has a number of tokens. Each request holds one, which then rests for the site's delay.
package ratelimit

import (
	"slices"
	"time"
)

// Policy is what a site's settings and its operator ask for.
type Policy struct {
	Delay       time.Duration
	Concurrency int
	// NotBefore holds the whole site back. Paused does so for as long as it is set.
	NotBefore Instant
	Paused    bool
}

// Pace returns the delay and the number of tokens that apply to a site in this health.
func (h *Health) Pace(p Policy) (delay time.Duration, tokens int) {
	if h.CrawlDelay > 0 {
		return max(p.Delay, h.CrawlDelay) + h.Slowdown, 1
	}
	return p.Delay + h.Slowdown, max(p.Concurrency, 1)
}

// OpensAt returns when the site's pauses end, or zero if it has had none. recoveryEnd, if not zero,
// is the last moment at which a token that the fleet has lost track of may have been in use.
func (h *Health) OpensAt(p Policy, recoveryEnd Instant) Instant {
	opens := max(p.NotBefore, h.PausedUntil)
	if recoveryEnd == 0 {
		return opens
	}
	delay, _ := h.Pace(p)
	return max(opens, recoveryEnd.Add(delay))
}

// Rests are when a site's resting tokens were last used, earliest first.
type Rests []Instant

// Add notes a token whose response ended at an instant.
func (r *Rests) Add(ended Instant) {
	i, _ := slices.BinarySearch(*r, ended)
	*r = slices.Insert(*r, i, ended)
}

// Remove takes a token out, and reports whether it was resting.
func (r *Rests) Remove(ended Instant) bool {
	i := slices.Index(*r, ended)
	if i >= 0 {
		*r = slices.Delete(*r, i, i+1)
	}
	return i >= 0
}

// Expire frees the tokens that have rested for the delay. If the site now has fewer tokens
// than are resting, the most recently used ones stay.
func (r *Rests) Expire(now Instant, delay time.Duration, tokens int) {
	for len(*r) > 0 && ((*r)[0].Add(delay) <= now || len(*r) > tokens) {
		*r = (*r)[1:]
	}
}

// Next returns when the most rested of the unheld tokens was last used, or zero if one is free.
func (r Rests) Next(unheld int) Instant {
	if len(r) < unheld {
		return 0
	}
	return r[len(r)-unheld]
}
