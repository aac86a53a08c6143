package scheduler

import (
	"cmp"
	"slices"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

const (
	// leaseTasks is the most tasks in a lease, and cancelledTasks in one that needs no token.
	leaseTasks     = 64
	cancelledTasks = 512
	// cancelledLimit bounds a worker's leases of cancelled tasks, so that ending a job leaves room for the others.
	cancelledLimit = 256
	// A task that two dead workers held may be a poison task, one that crashes workers. A worker
	// runs at most poisonLimit of those at a time, and after a third crash only one, so that
	// harmless tasks stop collecting crashes.
	poisonLimit = 32
)

// heldLeases counts the leases that this scheduler holds or is about to.
type heldLeases struct {
	byDownloader map[string]int
	cancelled    int
	// byCrashes counts those whose tasks have seen no crash, one, two, and more.
	byCrashes [4]int
}

func (h *heldLeases) add(l *Lease, n int) {
	switch {
	case l.Cancelled:
		h.cancelled += n
	case len(l.Spans) > 0:
		h.byDownloader[l.needs] += n
		h.byCrashes[min(l.Spans[0].Crashes, 3)] += n
	}
}

func (h *heldLeases) admits(crashes int) bool {
	return crashes < 2 || crashes == 2 && h.byCrashes[2] < poisonLimit || crashes > 2 && h.byCrashes[3] == 0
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
	e.nothingGranted = len(e.granted) == start
}

func (e *edit) grantOne() bool {
	due, rested, free := e.nextToken(e.spare())
	i, cancelled := e.chooseQueue(free && due <= e.now)
	if i < 0 || !e.openFront(&e.Queues[i]) {
		return false
	}
	q := &e.Queues[i]
	size := cancelledTasks
	if !cancelled {
		if e.Health.Stuck() {
			q.cut(e.s.clock.Random())
		}
		_, tokens := e.Health.Pace(e.policy.Policy)
		size = min(max(q.Tasks/tokens, 1), leaseTasks)
		if !e.s.held.admits(q.front()[0].Crashes) {
			return false
		}
	}
	c := claim{Class: q.Class, Spans: q.take(size), Tokenless: cancelled}
	e.rotate(i)
	if cancelled {
		rested = 0
	}
	e.lease(c, rested)
	return true
}

// rotate moves a queue to the back, with its job's other one, so that jobs of equal priority take turns.
func (e *edit) rotate(i int) {
	q := e.Queues[i]
	e.Queues = append(slices.Delete(e.Queues, i, i+1), q)
	j := slices.IndexFunc(e.Queues, func(other queue) bool { return other.Job == q.Job && other.Front != q.Front })
	if j >= 0 && len(e.Queues) > 2 && !e.Health.Stuck() {
		sibling := e.Queues[j]
		e.Queues = append(slices.Delete(e.Queues, j, j+1), sibling)
	}
}

// chooseQueue returns the index of the queue to serve next, or -1.
func (e *edit) chooseQueue(haveToken bool) (best int, cancelled bool) {
	best = -1
	for i := range e.Queues {
		q := &e.Queues[i]
		if q.first() == 0 {
			continue
		}
		switch state := e.jobState(q.Job); {
		case state == Cancelled && e.s.held.cancelled < cancelledLimit:
			return i, true
		case state != Running || !haveToken || e.s.room(cmp.Or(q.Downloader, e.policy.Downloader)) <= 0:
		case best >= 0 && e.Health.Stuck(): // all queues take turns, to find a page that the site does serve
		case best < 0 || q.Priority > e.Queues[best].Priority:
			best = i
		case q.Priority == e.Queues[best].Priority && q.Job == e.Queues[best].Job && q.Front:
			best = i
		}
	}
	return best, false
}

// lease records a claim. If rested is set, the claim takes over that token's rest.
func (e *edit) lease(c claim, rested ratelimit.Instant) *Lease {
	e.s.lastLease++
	c.Session, c.ID = e.s.session.id, e.s.lastLease
	e.Claims = append(e.Claims, c)
	l := &Lease{
		Key: e.key, Site: cmp.Or(e.Site, e.key), Job: c.Class.Job, Spans: slices.Clone(c.Spans), Cancelled: c.Tokenless,
		Health: e.Health.Clone(), RecoveryEnd: e.s.fleet.recoveryEnd, Backlog: e.tasks(), scheduler: e.s, session: e.s.session, id: c.ID,
		needs: cmp.Or(c.Class.Downloader, e.policy.Downloader),
	}
	if e.Rests.Remove(rested) {
		l.Used, l.rested = e.s.storeClock.surelyAt(rested), rested
		l.grantedUsed = l.Used
	}
	e.s.held.add(l, 1)
	e.granted = append(e.granted, l)
	return l
}
