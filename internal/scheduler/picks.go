package scheduler

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// never is the wait of a set that has nothing in view.
const never = ratelimit.Instant(math.MaxInt64)

// housekeepingBatch bounds each of the leader's picks from the sets that are not lanes.
const housekeepingBatch = 250

// laneDirectory knows which lanes have tasks, and when each set is next worth a look.
type laneDirectory struct {
	version int64
	// lanes are in order of falling priority.
	lanes []laneEntry
	// waits has no entry for a set that should be looked at now.
	waits map[string]ratelimit.Instant
	turn  int
	// picked are the sites of the last reply, and want the room that they were picked for.
	picked []entry
	want   int
}

type laneEntry struct {
	Lane
	// set has the lane's sites, and later its job's parcels that are not yet due.
	set, later string
	tasks      int64
}

func (d *laneDirectory) absorb(r *Reply) {
	d.version, d.lanes = r.LanesVersion, d.lanes[:0]
	for _, c := range r.Lanes {
		d.add(c.Lane, c.Tasks)
	}
	if d.waits == nil {
		d.waits = map[string]ratelimit.Instant{}
	}
}

func (d *laneDirectory) add(set string, tasks int64) {
	lane, ok := parseLane(set)
	i, found := slices.BinarySearchFunc(d.lanes, laneEntry{Lane: lane, set: set}, func(a, b laneEntry) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.set, b.set))
	})
	if ok && !found {
		d.lanes = slices.Insert(d.lanes, i, laneEntry{lane, set, laterSet(lane.Job), tasks})
	}
}

func (d *laneDirectory) forgetWaits() { clear(d.waits) }

// expect takes note of what this scheduler is about to list.
func (d *laneDirectory) expect(places []member) {
	for _, m := range places {
		if m.Set == idleSet || m.Set == sweepSet {
			continue // these can wait for the next poll
		}
		if wait, waiting := d.waits[m.Set]; waiting {
			d.waits[m.Set] = min(wait, ratelimit.Instant(m.Score))
		}
		if strings.HasPrefix(m.Set, "lane:") && !slices.ContainsFunc(d.lanes, func(l laneEntry) bool { return l.set == m.Set }) {
			d.add(m.Set, 0)
		}
	}
}

// nextLook returns when the scheduler must next act by itself.
func (s *Scheduler) nextLook() time.Time {
	next, now := s.nextPoll, s.Now()
	for _, wait := range s.lanes.waits {
		if wait > now && wait != never { // one that has passed is waiting for room
			if at := s.storeClock.surelyAt(wait + 2); at.Before(next) {
				next = at
			}
		}
	}
	return next
}

func (s *Scheduler) addPick(b *batch, p pick, each func(name, record string)) {
	if s.lanes.waits[p.Set] > s.Now() {
		return
	}
	b.Picks = append(b.Picks, p)
	b.onPick = append(b.onPick, func(found picked) {
		switch {
		case found.Next < 0, found.Next > 0 && (p.Early || p.Set == idleSet || p.Set == sweepSet):
			s.lanes.waits[p.Set] = never
		case found.Next > 0:
			s.lanes.waits[p.Set] = ratelimit.Instant(found.Next)
		default:
			delete(s.lanes.waits, p.Set)
		}
		for i, name := range found.Names {
			each(name, found.Records[i])
		}
	})
}

// addPicks asks for due sites: higher priorities first, and equal shares within one.
func (s *Scheduler) addPicks(b *batch) {
	if s.term != nil {
		s.addHousekeeping(b)
	}
	d := &s.lanes
	b.Want = min(s.config.Room()-s.promised, maxWrites)
	d.want = b.Want
	if b.Want <= 0 {
		return
	}
	d.turn++
	for rest := d.lanes; len(rest) > 0; {
		var tier []pick
		for priority := rest[0].Priority; len(rest) > 0 && rest[0].Priority == priority; rest = rest[1:] {
			lane := rest[0]
			switch state := s.config.Job(lane.Job); {
			case d.waits[lane.set] > s.Now():
			case state == Cancelled && s.held.cancelled <= cancelledLimit/2:
				tier = append(tier, pick{Set: lane.set, Limit: min(b.Want, cancelledLimit/4), Early: true})
			case state == Running:
				if room := min(b.Want, s.room(lane.Downloader), s.config.JobRoom(lane.Job)-s.promised); room > 0 {
					tier = append(tier, pick{Set: lane.set, Limit: room})
				}
			}
		}
		for i := range tier {
			p := tier[(i+d.turn)%len(tier)]
			p.Limit = min(p.Limit, (b.Want+len(tier)-1)/len(tier))
			s.addPick(b, p, d.notePicked)
		}
		for _, p := range tier {
			if len(tier) > 1 && len(rest) > 0 && !p.Early { // what one lane leaves is for its equals first
				s.addPick(b, p, d.notePicked)
			}
		}
	}
}

func (d *laneDirectory) notePicked(key, record string) {
	d.picked = append(d.picked, entry{key, record})
}

// claimPicked shares the room among the sites just picked.
func (s *Scheduler) claimPicked() {
	d := &s.lanes
	for _, site := range d.picked {
		allowance := max(d.want/len(d.picked), 1)
		s.promised += allowance
		s.enlist(site.Key, site.Value, operation{
			fence: s.session,
			done:  func(error) { s.promised -= allowance },
			apply: func(e *edit) {
				if !s.leaving {
					e.grant(allowance)
				}
			},
		})
	}
	d.picked = d.picked[:0]
}

// addHousekeeping has the leader queue parcels that have come due, forget idle sites and see to stray parcels.
func (s *Scheduler) addHousekeeping(b *batch) {
	now, picked := s.Now(), map[string]bool{}
	for _, lane := range s.lanes.lanes {
		if set := lane.later; s.lanes.waits[set] <= now && !picked[set] {
			picked[set] = true
			s.addPick(b, pick{Set: set, Limit: housekeepingBatch, Free: true, Early: s.config.Job(lane.Job) == Cancelled},
				func(name, _ string) { s.promote(set, name) })
		}
	}
	s.addPick(b, pick{Set: idleSet, Limit: housekeepingBatch, Free: true}, func(key, record string) {
		s.enlist(key, record, operation{apply: func(e *edit) { e.forget = true }})
	})
	s.addPick(b, pick{Set: sweepSet, Limit: housekeepingBatch, Free: true}, func(name, _ string) {
		if seq, err := strconv.ParseUint(name, 10, 64); err == nil {
			s.config.Finished([]uint64{seq})
		}
	})
}
