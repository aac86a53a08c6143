package scheduler

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// The sorted sets besides those of lanes.
const (
	idleSet  = "idle"  // records with no work, by when to forget them
	sweepSet = "sweep" // finished parcels that are still in the task stream
)

// largeSet and troubledSet have the sites of a job that are worth showing in a status, by their number of tasks.
func largeSet(job string) string    { return "large:" + job }
func troubledSet(job string) string { return "troubled:" + job }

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
	// lookAgainAfter holds back a due site whose tasks this worker could not take.
	lookAgainAfter = 100 * time.Millisecond
)

// edit is one attempt to change a record: operations change it, and finish turns that into a write.
type edit struct {
	*record
	s      *Scheduler
	key    string
	now    ratelimit.Instant
	policy Policy
	write  write

	before   []count
	wasShown []member

	// pages are those read so far, and wantedPage one to read before the next attempt.
	pages      map[string]string
	wantedPage string

	granted        []*Lease
	finished       []uint64
	nothingGranted bool
	forget         bool
}

func (s *Scheduler) beginEdit(key, stored string, pages map[string]string) (*edit, error) {
	r, err := decodeRecord(stored)
	if err != nil {
		return nil, err
	}
	e := &edit{record: r, s: s, key: key, now: s.storeClock.earliest(s.clock.Now()), pages: pages}
	e.write = write{Key: key, Version: versionOf(stored)}
	e.before, e.wasShown = r.laneCounts(), r.shown(key)
	e.loadPolicy()
	return e, nil
}

func (e *edit) loadPolicy() {
	if e.key != cursorKey {
		e.policy = e.s.config.Policy(e.key, cmp.Or(e.Site, e.key))
	}
}

func (r *record) idle() bool { return len(r.Queues) == 0 && len(r.Claims) == 0 }

// shown returns the record's places in the sets that a status reads.
func (r *record) shown(key string) (places []member) {
	tasks, set := r.tasks(), largeSet
	if r.Health.Troubled() {
		set = troubledSet
	} else if tasks < shownBacklog {
		return nil
	}
	for i := range r.Queues {
		if place := (member{set(r.Queues[i].Job), key, int64(tasks)}); !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	return places
}

// jobState is what to do with a job's tasks on this site.
func (e *edit) jobState(job string) JobState {
	return max(e.s.config.Job(job), e.policy.Held[job])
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

// reap takes back the claims of dead sessions, whose requests may have run until now. Edits call it
// last, so that a worker that was only cut off can first report the tasks that it had finished.
func (e *edit) reap() {
	for i := len(e.Claims) - 1; i >= 0; i-- {
		c := e.Claims[i]
		if !e.s.fleet.dead(c.Session) {
			continue
		}
		e.Claims = slices.Delete(e.Claims, i, i+1)
		if !c.Tokenless {
			e.Rests.Add(e.s.storeClock.latest(e.s.clock.Now()))
		}
		if c.Session >= e.s.fleet.epoch { // an older session ended because the store lost data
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
func (e *edit) nextToken(spare int) (due, rested ratelimit.Instant, ok bool) {
	delay, tokens := e.Health.Pace(e.policy.Policy)
	e.Rests.Expire(e.now, delay, tokens)
	unheld := tokens - e.tokensHeld() - spare
	if unheld <= 0 {
		return 0, 0, false
	}
	due = e.Health.OpensAt(e.policy.Policy, e.s.fleet.recoveryEnd)
	if e.policy.Paused {
		due = max(due, e.now.Add(time.Minute))
	}
	rested = e.Rests.Next(unheld)
	if rested != 0 {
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
		stored = e.encode(e.s.clock.Random())
	}
	e.write.Entries = append(e.write.Entries, entry{e.key, stored})
	for _, seq := range e.finished {
		e.write.Places = append(e.write.Places, member{sweepSet, strconv.FormatUint(seq, 10), int64(e.now.Add(sweepGrace))})
	}
	return e.write
}
