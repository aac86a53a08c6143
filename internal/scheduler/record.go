package scheduler

import (
	"encoding/binary"
	"slices"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// internalKey starts every record key that is not a site's. Callers' keys cannot start with it.
const internalKey = "\x00"

// record is all that the store knows of one site, or of several that share a budget.
type record struct {
	// Site is whose policy applies, if that is not the record's key.
	Site string
	// LastSeq is the newest parcel added, so that adding is safe to repeat.
	LastSeq uint64
	Queues  []queue
	Claims  []claim
	// Rests are when the tokens that are neither held nor free were last used, earliest first.
	Rests ratelimit.Rests
	// Wanted keeps a token free until then, for a worker that waits to borrow one.
	Wanted ratelimit.Instant
	Health ratelimit.Health
}

// claim is the store's side of a Lease.
type claim struct {
	Session ratelimit.Instant
	ID      int64
	Class   Class
	Spans   []Span
	// Tokenless claims make no request: their job is cancelled, or their pages are already fetched.
	Tokenless bool
}

func (r *record) code(c *codec) {
	text(c, &r.Site)
	number(c, &r.LastSeq)
	list(c, &r.Queues, (*queue).code)
	list(c, &r.Claims, (*claim).code)
	list(c, (*[]ratelimit.Instant)(&r.Rests), func(i *ratelimit.Instant, c *codec) { number(c, i) })
	number(c, &r.Wanted)
	codeHealth(c, &r.Health)
}

func (l *claim) code(c *codec) {
	number(c, &l.Session)
	number(c, &l.ID)
	l.Class.code(c)
	list(c, &l.Spans, (*Span).code)
	c.flag(&l.Tokenless)
}

func codeHealth(c *codec, h *ratelimit.Health) {
	// Released workers read this as a flag, which says whether the rest follows.
	const absent, present, recovered = 0, 1, 2
	form := absent
	if h.Recovered {
		form = recovered
	} else if h.Troubled() || h.CrawlDelay > 0 || h.PausedUntil != 0 || h.RobotsLock != 0 {
		form = present
	}
	if number(c, &form); form == absent {
		return
	}
	h.Recovered = form == recovered
	number(c, &h.Slowdown)
	number(c, &h.CrawlDelay)
	number(c, &h.PausedUntil)
	number(c, &h.Strikes)
	number(c, &h.RefusedTasks)
	number(c, &h.RefusedSince)
	number(c, &h.RefusedUpTo)
	number(c, &h.RobotsLock)
	list(c, &h.Outages, codeOutage)
}

func codeOutage(o *ratelimit.Outage, c *codec) {
	text(c, &o.Origin)
	text(c, &o.Kind)
	text(c, &o.Message)
	number(c, &o.Since)
	number(c, &o.Probes)
	number(c, &o.NextProbe)
	text(c, &o.Witness)
	c.flag(&o.Confirmed)
	number(c, &o.Skips)
	number(c, &o.DeadUpTo)
}

func versionOf(stored string) string { return stored[:min(len(stored), versionBytes)] }

func decodeRecord(stored string) (*record, error) {
	r := new(record)
	if stored == "" {
		return r, nil
	}
	return r, decode(stored[len(versionOf(stored)):], r.code)
}

func (r *record) encode(version uint64) string {
	return encode(binary.LittleEndian.AppendUint64(make([]byte, 0, 128), version), r.code)
}

// queueOf returns the queue of a class, and makes it if need be.
func (r *record) queueOf(class Class) *queue {
	i := slices.IndexFunc(r.Queues, func(q queue) bool { return q.Class == class })
	if i < 0 {
		i, r.Queues = len(r.Queues), append(r.Queues, queue{Class: class})
	}
	return &r.Queues[i]
}

func (r *record) tasks() (total int) {
	for i := range r.Queues {
		total += r.Queues[i].Tasks
	}
	return total
}

func (r *record) tokensHeld() (held int) {
	for i := range r.Claims {
		if !r.Claims[i].Tokenless {
			held++
		}
	}
	return held
}

// holds reports whether any task of a parcel that has been started is still to do.
func (r *record) holds(q *queue, seq uint64) bool {
	inParcel := func(s Span) bool { return s.Seq == seq }
	return slices.ContainsFunc(q.Head, inParcel) ||
		slices.ContainsFunc(r.Claims, func(c claim) bool { return slices.ContainsFunc(c.Spans, inParcel) })
}
