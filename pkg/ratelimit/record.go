package ratelimit

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"
)

// internalKey starts every record key that is not a site's. Callers' keys cannot start with it.
const internalKey = "\x00"

// cursorKey's record says how far the task stream is indexed: up to LastSeq, which was stored at its one Rest.
const cursorKey = internalKey + "cursor"

// record is all that the store knows of one site, or of several that share a budget.
type record struct {
	// Site is whose policy applies, if that is not the record's key.
	Site string
	// LastSeq is the newest parcel added, so that adding is safe to repeat.
	LastSeq uint64
	Queues  []queue
	Claims  []claim
	// Rests are when the tokens that are neither held nor free were last used, earliest first.
	Rests []Instant
	// Wanted keeps a token free until then, for a worker that waits to borrow one.
	Wanted Instant
	Health Health
}

// claim is the store's side of a Lease.
type claim struct {
	Session Instant
	ID      int64
	Class   Class
	Spans   []Span
	// Void claims hold no token: their tasks end without a request.
	Void bool
}

func (r *record) code(c *codec) {
	text(c, &r.Site)
	number(c, &r.LastSeq)
	list(c, &r.Queues, (*queue).code)
	list(c, &r.Claims, (*claim).code)
	list(c, &r.Rests, func(i *Instant, c *codec) { number(c, i) })
	number(c, &r.Wanted)
	r.Health.code(c)
}

func (l *claim) code(c *codec) {
	number(c, &l.Session)
	number(c, &l.ID)
	l.Class.code(c)
	list(c, &l.Spans, (*Span).code)
	c.flag(&l.Void)
}

func versionOf(stored string) string { return stored[:min(len(stored), versionBytes)] }

func decodeRecord(stored string) (*record, error) {
	r := new(record)
	if stored == "" {
		return r, nil
	}
	return r, decode(stored[len(versionOf(stored)):], r.code)
}

func (r *record) encode() string {
	return encode(binary.LittleEndian.AppendUint64(make([]byte, 0, 128), rand.Uint64()), r.code)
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
		if !r.Claims[i].Void {
			held++
		}
	}
	return held
}

func (r *record) rest(ended Instant) {
	i, _ := slices.BinarySearch(r.Rests, ended)
	r.Rests = slices.Insert(r.Rests, i, ended)
}

// wake frees the tokens that have rested long enough. Of the others it keeps the most
// recent, in case there are now fewer tokens.
func (r *record) wake(now Instant, delay time.Duration, tokens int) {
	for len(r.Rests) > 0 && (r.Rests[0].Add(delay) <= now || len(r.Rests) > tokens) {
		r.Rests = r.Rests[1:]
	}
}

// holds reports whether any task of a parcel that has been started is still to do.
func (r *record) holds(q *queue, seq uint64) bool {
	inParcel := func(s Span) bool { return s.Seq == seq }
	return slices.ContainsFunc(q.Head, inParcel) ||
		slices.ContainsFunc(r.Claims, func(c claim) bool { return slices.ContainsFunc(c.Spans, inParcel) })
}
