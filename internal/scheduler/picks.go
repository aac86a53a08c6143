package scheduler

import (
	"strconv"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// housekeepingBatch bounds each of the leader's picks from the sets that are not lanes.
const housekeepingBatch = 250

// nextLook returns when the scheduler must next act by itself.
func (s *Scheduler) nextLook() time.Time {
	first, now := never, s.Now()
	for _, wait := range s.lanes.waits {
		if wait > now { // one that has passed is waiting for room
			first = min(first, wait)
		}
	}
	if first != never {
		if at := s.storeClock.surelyAt(first + 2); at.Before(s.nextPoll) {
			return at
		}
	}
	return s.nextPoll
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
	now := s.Now()
	for rest := d.lanes; len(rest) > 0; {
		var tier []pick
		for priority := rest[0].Priority; len(rest) > 0 && rest[0].Priority == priority; rest = rest[1:] {
			lane := rest[0]
			if d.waits[lane.set] > now {
				continue
			}
			switch state := s.config.Job(lane.Job); {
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
