package ratelimit

import (
	"slices"
	"time"
)

// Health is what the fleet has learned about a site from its answers. Only Apply changes it.
type Health struct {
	Slowdown    time.Duration // added to the delay
	CrawlDelay  time.Duration // also means one token
	PausedUntil Instant
	// Strikes counts the errors and refusals since the last sound answer.
	Strikes int
	// RefusedSince is when the site began to refuse every request, and RefusedTasks counts the
	// different tasks that it has refused since. Parcels up to RefusedUpTo end without a try.
	RefusedSince Instant
	RefusedTasks int
	RefusedUpTo  uint64
	// Recovered is set if the site has served a page after a run of refusals, during this backlog.
	Recovered bool
	// RobotsLock is until when one token has the fetching of robots.txt to itself.
	RobotsLock Instant
	Outages    []Outage
}

// Troubled reports whether the site's errors still count.
func (h *Health) Troubled() bool {
	return h.Slowdown > 0 || h.Strikes > 0 || h.RefusedSince != 0 || len(h.Outages) > 0
}

// Refusing reports whether the site keeps refusing requests. It may be only those pages
// that it refuses, so the next request should be for an unrelated one.
func (h *Health) Refusing() bool { return h.RefusedSince != 0 && h.Strikes >= 2 }

// Stuck reports whether the tasks at the front of the site's queue may be holding up others that would succeed.
func (h *Health) Stuck() bool {
	return h.Refusing() || slices.ContainsFunc(h.Outages, func(o Outage) bool { return o.DeadUpTo == 0 && h.PausedUntil >= o.NextProbe })
}

// GaveUpOn reports whether a parcel's tasks are to end untried, as the site refuses everything.
func (h *Health) GaveUpOn(parcel uint64, now Instant) bool {
	return h.RefusedUpTo >= parcel && now.Sub(h.PausedUntil) < verdictLifetime
}

// Clone returns a copy that shares nothing.
func (h *Health) Clone() Health {
	c := *h
	c.Outages = slices.Clone(h.Outages)
	return c
}

// Event is what an Update reports.
type Event int

const (
	// NoEvent changes nothing but the pause.
	NoEvent Event = iota
	// Answered is a sound answer. It ends a run of errors, and narrows the delay.
	Answered
	// Errored is a server error, a timeout or a broken connection. From the second in a row it widens the delay.
	Errored
	// Refused is an answer that says to come back later. It counts as an error too.
	Refused
	// Unreachable is a failed try to reach Origin, which Probe describes.
	Unreachable
	// ProbeSkipped means that the witness of Origin's outage has left the next probe to other workers.
	ProbeSkipped
	// CrawlDelayRead sets the Crawl-delay.
	CrawlDelayRead
	// RobotsLocked takes the lock on robots.txt if it is free, and RobotsUnlocked frees it.
	RobotsLocked
	RobotsUnlocked
	// BacklogEnded forgets a run of refusals, which says nothing about the tasks that come next.
	BacklogEnded
)

// Update is one change to a site's Health. The zero value changes nothing.
type Update struct {
	Event Event
	// Origin is the scheme, host and port that was asked. With an answer of any kind, its outage ends.
	Origin string
	// PauseUntil pauses the site, unless it is already paused for longer.
	PauseUntil Instant
	Limits     Limits
	// Parcel is the newest one that ends untried if this update makes the fleet give up.
	Parcel uint64
	// NewTask is set for the refusal of a task that had not been refused before.
	NewTask    bool
	Probe      Probe
	CrawlDelay time.Duration
	RobotsLock Instant
}

// Limits are the site's settings that an Update needs.
type Limits struct {
	Delay, MaxSlowdown time.Duration
	// GiveUp is how long the refusals, or the outage, may last.
	GiveUp time.Duration
	// Tries, if not zero, gives up sooner, after so many failures in a row.
	Tries int
}

// Apply changes the health by an update.
func (h *Health) Apply(u Update, now Instant) {
	switch u.Event {
	case Answered:
		h.Recovered = h.Recovered || h.Refusing()
		h.narrowDelay()
		h.forgetRefusals()
		h.endOutage(u.Origin)
	case Errored:
		h.strike(u.Limits)
		h.endOutage(u.Origin)
	case Refused:
		h.noteRefusal(u, now)
		h.endOutage(u.Origin)
	case Unreachable:
		h.noteProbe(u, now)
	case ProbeSkipped:
		if o := h.outage(u.Origin); o != nil {
			o.Skips++
		}
	case CrawlDelayRead:
		h.CrawlDelay = u.CrawlDelay
	case RobotsLocked:
		if h.RobotsLock <= now {
			h.RobotsLock = u.RobotsLock
		}
	case RobotsUnlocked:
		h.RobotsLock = 0
	case BacklogEnded:
		h.Recovered = false
		h.forgetRefusals()
	}
	h.PausedUntil = max(h.PausedUntil, u.PauseUntil)
}

const leastSlowdown = 100 * time.Millisecond

func (h *Health) strike(limits Limits) {
	h.Strikes++
	if h.Strikes >= 2 {
		h.Slowdown = min(max(2*h.Slowdown+limits.Delay, leastSlowdown), limits.MaxSlowdown)
	}
}

func (h *Health) narrowDelay() {
	h.Strikes, h.Slowdown = 0, h.Slowdown*3/4
	if h.Slowdown < leastSlowdown/10 {
		h.Slowdown = 0
	}
}

// A site's untried tasks end only once it has refused this many different ones in a row.
// Fewer do if it asks for such long pauses that few fit in the time to give up. It takes more once it has
// Recovered: it may refuse only some pages, and those are most of what is left when the others are done.
const (
	refusalsToGiveUp          = 8
	longRefusalsToGiveUp      = 3
	recoveredRefusalsToGiveUp = 32
)

func (h *Health) noteRefusal(u Update, now Instant) {
	if h.RefusedSince == 0 {
		h.RefusedSince = now
	}
	if h.PausedUntil > now {
		return // requests that were in flight together count as one
	}
	h.strike(u.Limits)
	if u.Limits.Tries > 0 && h.Strikes >= u.Limits.Tries {
		h.RefusedUpTo = max(h.RefusedUpTo, u.Parcel)
	}
	if !u.NewTask {
		return
	}
	h.RefusedTasks++
	needed := refusalsToGiveUp
	if u.PauseUntil.Sub(now) > max(u.Limits.GiveUp/4, longestGuess(u.Limits.GiveUp)) {
		needed = longRefusalsToGiveUp
	} else if h.Recovered {
		needed = recoveredRefusalsToGiveUp
	}
	if h.RefusedTasks >= needed && now.Sub(h.RefusedSince) >= u.Limits.GiveUp {
		h.RefusedUpTo = max(h.RefusedUpTo, u.Parcel)
	}
}

func (h *Health) forgetRefusals() { h.RefusedSince, h.RefusedTasks, h.RefusedUpTo = 0, 0, 0 }
