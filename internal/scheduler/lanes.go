package scheduler

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// never is the wait of a set that has nothing in view.
const never = ratelimit.Instant(math.MaxInt64)

// lanesInPoll are looked at in turn whatever the store's agenda says. That saves a fleet with
// few lanes a round trip, and finds what workers of the first release, which keep no agenda, have placed.
const lanesInPoll = 16

// laneDirectory knows which lanes have tasks, and when each set is next worth a look.
type laneDirectory struct {
	version int64
	// lanes are in order of falling priority.
	lanes []laneEntry
	// waits has no entry for a set that should be looked at now.
	waits map[string]ratelimit.Instant
	// turn counts the picks, and polled the lanes that polls have gone through.
	turn, polled int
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

func compareLanes(a, b laneEntry) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.set, b.set))
}

func onAgenda(set string) bool {
	return strings.HasPrefix(set, "lane:") || strings.HasPrefix(set, "later:")
}

func (d *laneDirectory) absorb(r *Reply) {
	d.version, d.lanes = r.LanesVersion, d.lanes[:0]
	for _, c := range r.Lanes {
		if lane, ok := parseLane(c.Lane); ok {
			d.lanes = append(d.lanes, laneEntry{lane, c.Lane, laterSet(lane.Job), c.Tasks})
		}
	}
	slices.SortFunc(d.lanes, compareLanes)
	if len(d.waits) > 4*len(d.lanes)+lanesInPoll { // most are of lanes that have gone
		clear(d.waits)
	}
}

// expect takes note of what this scheduler is about to list.
func (d *laneDirectory) expect(places []member) {
	for _, m := range places {
		if !onAgenda(m.Set) {
			continue // the others can wait for the next poll
		}
		if wait, waiting := d.waits[m.Set]; waiting {
			d.waits[m.Set] = min(wait, ratelimit.Instant(m.Score))
		}
		if lane, ok := parseLane(m.Set); ok {
			if i, found := slices.BinarySearchFunc(d.lanes, laneEntry{Lane: lane, set: m.Set}, compareLanes); !found {
				d.lanes = slices.Insert(d.lanes, i, laneEntry{lane, m.Set, laterSet(lane.Job), 0})
			}
		}
	}
}

// poll ends the waits that the store's agenda will not: some lanes' in turn, and those of cancelled jobs, whose tasks need not be due.
func (d *laneDirectory) poll(stateOf func(job string) JobState) {
	d.lookAt(idleSet, sweepSet)
	for range min(len(d.lanes), lanesInPoll) {
		lane := d.lanes[d.polled%len(d.lanes)]
		d.lookAt(lane.set, lane.later)
		d.polled++
	}
	for _, lane := range d.lanes {
		if stateOf(lane.Job) == Cancelled {
			d.lookAt(lane.set, lane.later)
		}
	}
}

func (d *laneDirectory) lookAt(sets ...string) {
	for _, set := range sets {
		delete(d.waits, set)
	}
}
