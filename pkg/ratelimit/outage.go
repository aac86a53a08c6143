package ratelimit

import (
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/text"
)

const (
	longestProbeGap = 30 * time.Second
	// verdictLifetime is how long an outage or a refusal still counts after the next try was due.
	verdictLifetime = 2 * time.Minute
	maxOutages      = 32
	maxOutageText   = 200
)

// Outage is an origin that cannot be reached. One request at a time, a probe, tries it again.
type Outage struct {
	Origin        string
	Kind, Message string
	Since         Instant
	Probes        int
	NextProbe     Instant
	// Witness is the first worker to fail. Confirmed is set once another has too,
	// and Skips counts how often the witness has left the next probe to others.
	Witness   string
	Confirmed bool
	Skips     int
	// DeadUpTo is the last parcel whose tasks end with this cause, or zero while the probes go on.
	DeadUpTo uint64
}

// Probe is a failed try to reach an origin.
type Probe struct {
	Kind, Message string
	Worker        string
	// Alone is set if no other worker could confirm the outage.
	Alone bool
}

// Outage returns an origin's outage, or nil if it has none that still counts.
func (h *Health) Outage(origin string, now Instant) *Outage {
	if o := h.outage(origin); o != nil && now.Sub(o.NextProbe) <= verdictLifetime {
		return o
	}
	return nil
}

func (h *Health) outage(origin string) *Outage {
	for i := range h.Outages {
		if h.Outages[i].Origin == origin {
			return &h.Outages[i]
		}
	}
	return nil
}

func (h *Health) endOutage(origin string) {
	h.Outages = slices.DeleteFunc(h.Outages, func(o Outage) bool { return o.Origin == origin })
}

// noteProbe gives up on the waiting tasks once the outage has lasted for GiveUp, or for Tries
// probes, and a second worker has seen it. If none has, it takes twice GiveUp.
func (h *Health) noteProbe(u Update, now Instant) {
	h.Outages = slices.DeleteFunc(h.Outages, func(o Outage) bool {
		stale := now.Sub(o.NextProbe)
		return stale > verdictLifetime && (o.DeadUpTo == 0 || o.Origin != u.Origin || stale > time.Hour)
	})
	o := h.outage(u.Origin)
	if o == nil {
		if len(h.Outages) >= maxOutages {
			return
		}
		h.Outages = append(h.Outages, Outage{Origin: u.Origin, Since: now, Witness: u.Probe.Worker})
		o = &h.Outages[len(h.Outages)-1]
	}
	o.Kind, o.Message = u.Probe.Kind, text.Clip(u.Probe.Message, maxOutageText)
	o.Confirmed, o.Skips = o.Confirmed || o.Witness != u.Probe.Worker, 0

	giveUp := u.Limits.GiveUp
	deadline := o.Since.Add(giveUp)
	certain := o.Confirmed || u.Probe.Alone
	if !certain && now >= deadline && giveUp > 0 {
		deadline = deadline.Add(giveUp + longestProbeGap)
	}
	switch {
	case now >= deadline, certain && u.Limits.Tries > 0 && o.NextProbe <= now && o.Probes+1 >= u.Limits.Tries:
		o.DeadUpTo, o.NextProbe = max(o.DeadUpTo, u.Parcel), now
	case o.NextProbe <= now:
		o.NextProbe = min(now.Add(Doubled(time.Second, o.Probes, longestProbeGap)), deadline)
		o.Probes++
	}
}
