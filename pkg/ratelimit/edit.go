package ratelimit

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// The sorted sets besides those of lanes.
const (
	idleSet    = "idle"    // records with no work, by when to forget them
	backlogSet = "backlog" // sites worth showing in a status, by their number of tasks
	sweepSet   = "sweep"   // finished parcels that are still in the task stream
)

// laterSet holds a job's parcels that are not yet due.
func laterSet(job string) string { return "later:" + job }

const (
	// ShortWait is the longest delay that a worker sits out with the token in hand.
	ShortWait = time.Second
	// troubleMemory is how long an idle site's errors are remembered.
	troubleMemory = 10 * time.Minute
	shownBacklog  = 16
	// sweepGrace is how long the worker that finished a parcel has to delete it before the leader does.
	sweepGrace = 5 * time.Second
	snooze     = 100 * time.Millisecond
)

// edit is one attempt to change a record: operations change it, and finish turns that into a write.
type edit struct {
	*record
	s      *Scheduler
	key    string
	now    Instant
	policy Policy
	write  write

	before    []count
	wasListed bool

	// pages are those read so far, and wantedPage one to read before the next attempt.
	pages      map[string]string
	wantedPage string

	granted  []*Lease
	finished []uint64
	snoozed  bool
	forget   bool
}

func (s *Scheduler) beginEdit(key, stored string, pages map[string]string) (*edit, error) {
	r, err := decodeRecord(stored)
	if err != nil {
		return nil, err
	}
	e := &edit{record: r, s: s, key: key, now: s.clock.earliest(time.Now()), pages: pages}
	e.write = write{Key: key, Version: versionOf(stored)}
	e.before, e.wasListed = r.laneCounts(), r.listed()
	e.loadPolicy()
	return e, nil
}

func (e *edit) loadPolicy() {
	if e.key != cursorKey {
		e.policy = e.s.config.Policy(e.key, cmp.Or(e.Site, e.key))
	}
}

func (r *record) idle() bool { return len(r.Queues) == 0 && len(r.Claims) == 0 }
func (r *record) listed() bool {
	return !r.idle() && (r.tasks() >= shownBacklog || r.Health.Troubled())
}

func (r *record) laneCounts() (counts []count) {
	for i := range r.Queues {
		counts = addCount(counts, r.Queues[i].lane().set(), int64(r.Queues[i].Tasks))
	}
	return counts
}

func addCount(counts []count, lane string, tasks int64) []count {
	for i := range counts {
		if counts[i].Lane == lane {
			counts[i].Tasks += tasks
			return counts
		}
	}
	return append(counts, count{lane, tasks})
}

// reap takes back what dead sessions held. Their requests may have run until now. It comes as
// late as it can, so that a worker that was only cut off can first report what it had done.
func (e *edit) reap() {
	for i := len(e.Claims) - 1; i >= 0; i-- {
		c := e.Claims[i]
		if !e.s.fleet.dead(c.Session) {
			continue
		}
		e.Claims = slices.Delete(e.Claims, i, i+1)
		if !c.Void {
			e.rest(e.s.clock.latest(time.Now()))
		}
		if c.Session >= e.s.fleet.epoch { // an older one died of the store's fault
			for j := range c.Spans {
				c.Spans[j].Crashes++
			}
		}
		if len(c.Spans) > 0 {
			e.queueOf(c.Class).giveBack(c.Spans)
		}
	}
}

func (e *edit) enqueue(class Class, s Span) {
	if full := e.queueOf(class).push(s); full != nil {
		key, value := pageKey(full.Spans[0].Seq), encode(nil, full.code)
		e.write.Entries = append(e.write.Entries, entry{key, value})
	}
}

// openFront makes the front of a queue available, unless that takes a page not yet read.
func (e *edit) openFront(q *queue) bool {
	if len(q.Head) > 0 || q.NextPage == 0 {
		return true
	}
	key := pageKey(q.NextPage)
	var next page
	if stored, ok := e.pages[key]; !ok {
		e.wantedPage = key
		return false
	} else if decode(stored, next.code) != nil {
		return false // not there: the record is stale, or this very write stores the page
	}
	q.absorb(&next)
	e.write.Entries = append(e.write.Entries, entry{Key: key})
	return true
}

// nextToken says when a token can next be granted, and the end of the last response
// that it must rest from. It reports false while all tokens are held.
func (e *edit) nextToken(spare int) (due, rested Instant, ok bool) {
	delay, tokens := e.Health.Pace(e.policy)
	e.wake(e.now, delay, tokens)
	unheld := tokens - e.tokensHeld() - spare
	if unheld <= 0 {
		return 0, 0, false
	}
	due = max(e.policy.NotBefore, e.Health.PausedUntil)
	if hold := e.s.fleet.hold; hold != 0 {
		due = max(due, hold.Add(delay))
	}
	if e.policy.Paused {
		due = max(due, e.now.Add(time.Minute))
	}
	if len(e.Rests) >= unheld {
		rested = e.Rests[len(e.Rests)-unheld]
		due = max(due, rested.Add(delay-ShortWait))
	}
	return due, rested, true
}

// spare is the number of tokens to leave for a borrower.
func (e *edit) spare() int {
	if e.Wanted > e.now {
		return 1
	}
	return 0
}

func (e *edit) finish() write {
	e.reap()
	e.Queues = slices.DeleteFunc(e.Queues, func(q queue) bool { return q.Tasks <= 0 })
	for i := range e.Queues {
		e.Queues[i].Needs = cmp.Or(e.Queues[i].Downloader, e.policy.Downloader)
	}
	keep := e.key == cursorKey || e.place()
	stored := ""
	if keep {
		stored = e.encode()
	}
	e.write.Entries = append(e.write.Entries, entry{e.key, stored})
	for _, seq := range e.finished {
		e.write.Places = append(e.write.Places, member{sweepSet, strconv.FormatUint(seq, 10), int64(e.now.Add(sweepGrace))})
	}
	return e.write
}

// place lists the record in the sets where it now belongs, and reports whether it is worth keeping.
func (e *edit) place() (keep bool) {
	due, _, free := e.nextToken(e.spare())
	changes := e.laneCounts()
	for _, lane := range changes {
		e.list(lane.Lane, e.score(lane.Lane, due, free), slices.ContainsFunc(e.before, func(c count) bool { return c.Lane == lane.Lane }))
	}
	for _, lane := range e.before {
		if !slices.ContainsFunc(changes, func(c count) bool { return c.Lane == lane.Lane }) {
			e.list(lane.Lane, 0, true)
		}
		changes = addCount(changes, lane.Lane, -lane.Tasks)
	}
	e.write.Counts = slices.DeleteFunc(changes, func(c count) bool { return c.Tasks == 0 })

	var backlog int64
	if e.listed() {
		backlog = int64(e.tasks())
	}
	e.list(backlogSet, backlog, e.wasListed)

	var lookAgain Instant
	switch {
	case len(e.Queues) > 0:
	case len(e.Claims) > 0:
		lookAgain = e.recheck()
	default:
		lookAgain = e.expiry()
	}
	e.list(idleSet, int64(lookAgain), len(e.before) == 0 && e.write.Version != "" || e.forget)
	return len(e.Queues) > 0 || lookAgain != 0
}

// list gives the record a score in a set, or takes it out if the score is zero.
func (e *edit) list(set string, score int64, mayBeThere bool) {
	if score != 0 {
		e.write.Places = append(e.write.Places, member{set, e.key, score})
	} else if mayBeThere {
		e.write.Drops = append(e.write.Drops, member{Set: set, Name: e.key})
	}
}

func (e *edit) score(set string, due Instant, free bool) int64 {
	var first uint64
	var job string
	for i := range e.Queues {
		q := &e.Queues[i]
		if seq := q.first(); seq != 0 && (first == 0 || seq < first) && (len(e.Queues) == 1 || q.lane().set() == set) {
			first, job = seq, q.Job
		}
	}
	switch {
	case first == 0:
		return int64(e.recheck())
	case e.s.config.Job(job) == Void && !e.snoozed:
		return int64(first)
	case !free || due > e.now:
		if recheck := e.recheck(); recheck != 0 && (!free || recheck < due) {
			due = recheck
		}
		if e.Wanted > e.now && (due == 0 || !free && e.Wanted < due) {
			due = e.Wanted
		}
		return int64(max(due, e.now.Add(time.Millisecond)))
	case e.snoozed:
		return int64(e.now.Add(snooze))
	case e.tokensHeld() > 0:
		return firstDueScore - 1 // after the sites that have no token out
	}
	return int64(first)
}

// recheck is when a holder of this site's tokens could first be found dead, or zero if there is none.
func (e *edit) recheck() (at Instant) {
	for i := range e.Claims {
		if expiry := e.s.fleet.expiry(e.Claims[i].Session, e.now.Add(e.s.config.Lease)); at == 0 || expiry < at {
			at = max(expiry, e.now.Add(e.s.config.Lease/20))
		}
	}
	return at
}

// expiry is when an idle record has nothing more to say, or zero if that is now.
func (e *edit) expiry() Instant {
	until := max(e.Health.PausedUntil, e.Wanted)
	if len(e.Rests) > 0 {
		delay, _ := e.Health.Pace(e.policy)
		until = max(until, e.Rests[len(e.Rests)-1].Add(delay))
	}
	if e.Health.Troubled() && (!e.forget || until > e.now) {
		until = max(until, e.now).Add(troubleMemory)
	}
	if until <= e.now {
		return 0
	}
	return until
}
