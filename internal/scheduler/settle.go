package scheduler

import (
	"slices"
	"time"
)

func (e *edit) claimOf(l *Lease) int {
	return slices.IndexFunc(e.Claims, func(c claim) bool { return c.Session == l.session.id && c.ID == l.id })
}

// restToken frees a lease's token, which was last used at a time, and keeps its claim on the tasks.
func (e *edit) restToken(l *Lease, used time.Time) {
	i := e.claimOf(l)
	if !used.Equal(l.grantedUsed) {
		e.Rests.Add(e.s.storeClock.latest(used))
	} else if i >= 0 && l.rested != 0 {
		e.Rests.Add(l.rested)
	}
	if i >= 0 {
		e.Claims[i].Tokenless = true
	}
}

// shorten puts all but the first keep of a lease's tasks back in their queue.
func (e *edit) shorten(l *Lease, keep int) {
	i := e.claimOf(l)
	if i < 0 || len(e.Claims[i].Spans) == 0 {
		return
	}
	c := &e.Claims[i]
	kept, rest := splitSpans(c.Spans, keep)
	c.Spans = kept
	e.queueOf(c.Class).giveBack(rest)
}

// finishClaim ends a claim that shorten has cut down to its finished tasks.
func (e *edit) finishClaim(l *Lease) {
	i := e.claimOf(l)
	if i < 0 {
		return // reaped already: its tasks will be done again
	}
	c := e.Claims[i]
	e.Claims = slices.Delete(e.Claims, i, i+1)
	for _, span := range c.Spans {
		q := e.queueOf(c.Class)
		q.Tasks -= span.Len()
		if !e.holds(q, span.Seq) && !slices.Contains(e.finished, span.Seq) {
			e.finished = append(e.finished, span.Seq)
		}
	}
}

// splitSpans returns the first n tasks and the rest.
func splitSpans(spans []Span, n int) (first, rest []Span) {
	for i, span := range spans {
		if n >= span.Len() {
			n -= span.Len()
			continue
		}
		if n == 0 {
			return spans[:i:i], spans[i:]
		}
		head, tail := span, span
		head.To, tail.From = span.From+n, span.From+n
		return append(spans[:i:i], head), append([]Span{tail}, spans[i+1:]...)
	}
	return spans, nil
}
