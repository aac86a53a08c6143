package ratelimit

import (
	"cmp"
	"slices"
	"time"
)

const (
	// leaseTasks is the most tasks in a lease, and voidTasks in one that needs no token.
	leaseTasks = 64
	voidTasks  = 512
	// voidLimit bounds the void leases of a worker, so that ending a job leaves room for the others.
	voidLimit = 32
	// Tasks that were held by two workers that died run at most suspectLimit at a time on a
	// worker, and after three, one at a time. So only the guilty one goes on collecting crashes.
	suspectLimit = 32
)

// tally counts the leases that this scheduler holds or is about to.
type tally struct {
	byDownloader map[string]int
	void         int
	suspects     int
	accused      int
}

func (t *tally) add(l *Lease, n int) {
	if l.Void {
		t.void += n
	}
	if l.Void || len(l.Spans) == 0 {
		return
	}
	t.byDownloader[l.needs] += n
	switch crashes := l.Spans[0].Crashes; {
	case crashes > 2:
		t.accused += n
	case crashes == 2:
		t.suspects += n
	}
}

func (t *tally) admits(crashes int) bool {
	return crashes < 2 || crashes == 2 && t.suspects < suspectLimit || crashes > 2 && t.accused == 0
}

// room returns how many more leases this scheduler may hold for a downloader.
func (s *Scheduler) room(downloader string) int {
	return s.config.Capacity(downloader) - s.held.byDownloader[downloader]
}

// grant leases up to limit of the site's tokens, each with tasks.
func (e *edit) grant(limit int) {
	e.reap()
	start := len(e.granted)
	for len(e.granted)-start < limit && e.grantOne() {
	}
	e.snoozed = len(e.granted) == start
}

func (e *edit) grantOne() bool {
	due, rested, free := e.nextToken(e.spare())
	i, void := e.chooseQueue(free && due <= e.now)
	if i < 0 || !e.openFront(&e.Queues[i]) {
		return false
	}
	q := e.Queues[i]
	size := voidTasks
	if !void {
		_, tokens := e.Health.Pace(e.policy)
		size = min(max(q.Tasks/tokens, 1), leaseTasks)
		if !e.s.held.admits(q.front()[0].Crashes) {
			return false
		}
	}
	spans := q.take(size)
	// To the back, so that jobs of equal priority take turns.
	e.Queues = append(slices.Delete(e.Queues, i, i+1), q)
	for j := 0; j < len(e.Queues)-1 && len(e.Queues) > 2; j++ {
		if sibling := e.Queues[j]; sibling.Job == q.Job && sibling.Ahead != q.Ahead {
			e.Queues = append(slices.Delete(e.Queues, j, j+1), sibling)
			break
		}
	}
	if void {
		rested = 0
	}
	e.lease(claim{Class: q.Class, Spans: spans, Void: void}, rested)
	return true
}

// chooseQueue returns the index of the queue to serve next, or -1.
func (e *edit) chooseQueue(haveToken bool) (best int, void bool) {
	best = -1
	for i := range e.Queues {
		q := &e.Queues[i]
		if q.first() == 0 {
			continue
		}
		switch state := e.s.config.Job(q.Job); {
		case state == Void && e.s.held.void < voidLimit:
			return i, true
		case state != Running || !haveToken || e.s.room(cmp.Or(q.Downloader, e.policy.Downloader)) <= 0:
		case best < 0 || q.Priority > e.Queues[best].Priority:
			best = i
		case q.Priority == e.Queues[best].Priority && q.Job == e.Queues[best].Job && q.Ahead:
			best = i
		}
	}
	return best, false
}

// lease records a claim. If rested is set, the claim takes over that token's rest.
func (e *edit) lease(c claim, rested Instant) *Lease {
	e.s.lastLease++
	c.Session, c.ID = e.s.session.id, e.s.lastLease
	e.Claims = append(e.Claims, c)
	l := &Lease{
		Key: e.key, Site: cmp.Or(e.Site, e.key), Job: c.Class.Job, Spans: slices.Clone(c.Spans), Void: c.Void,
		Health: e.Health, scheduler: e.s, session: e.s.session, id: c.ID,
		needs: cmp.Or(c.Class.Downloader, e.policy.Downloader),
	}
	l.Health.Outages = slices.Clone(e.Health.Outages)
	if i := slices.Index(e.Rests, rested); i >= 0 {
		e.Rests = slices.Delete(e.Rests, i, i+1)
		l.Used, l.rested = e.s.clock.surelyAt(rested), rested
		l.grantedUsed = l.Used
	}
	e.s.held.add(l, 1)
	e.granted = append(e.granted, l)
	return l
}

// settle ends a claim whose first done tasks are finished.
func (e *edit) settle(l *Lease, done int, used time.Time) {
	i := slices.IndexFunc(e.Claims, func(c claim) bool { return c.Session == l.session.id && c.ID == l.id })
	if !used.Equal(l.grantedUsed) {
		e.rest(e.s.clock.latest(used))
	} else if i >= 0 && l.rested != 0 {
		e.rest(l.rested)
	}
	if i < 0 {
		return // reaped already: its tasks will be done again
	}
	c := e.Claims[i]
	e.Claims = slices.Delete(e.Claims, i, i+1)
	if len(c.Spans) == 0 {
		return
	}
	q := e.queueOf(c.Class)
	var ended []uint64
	for done > 0 && len(c.Spans) > 0 {
		n := min(done, c.Spans[0].Len())
		done, q.Tasks, c.Spans[0].From = done-n, q.Tasks-n, c.Spans[0].From+n
		if c.Spans[0].Len() == 0 {
			ended, c.Spans = append(ended, c.Spans[0].Seq), c.Spans[1:]
		}
	}
	q.giveBack(c.Spans)
	for _, seq := range ended {
		if !e.holds(q, seq) && !slices.Contains(e.finished, seq) {
			e.finished = append(e.finished, seq)
		}
	}
}
