package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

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

	shown := e.shown(e.key)
	e.write.Places = append(e.write.Places, shown...)
	for _, was := range e.wasShown {
		if !slices.ContainsFunc(shown, func(m member) bool { return m.Set == was.Set }) {
			e.list(was.Set, 0, true)
		}
	}

	var lookAgain ratelimit.Instant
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

// score is a site's place in a lane: the sequence of its first parcel if it is ready, or else when to look again.
func (e *edit) score(set string, due ratelimit.Instant, free bool) int64 {
	var first uint64
	var job string
	front := false
	for i := range e.Queues {
		q := &e.Queues[i]
		if seq := q.first(); seq != 0 && (len(e.Queues) == 1 || q.lane().set() == set) {
			first, job, front = min(seq, cmp.Or(first, seq)), q.Job, front || q.Front
		}
	}
	switch {
	case first == 0:
		return int64(e.recheck())
	case e.jobState(job) == Cancelled && !e.nothingGranted:
		return int64(first)
	case e.policy.Held[job] == Paused:
		return int64(e.now.Add(time.Minute))
	case !free || due > e.now:
		if recheck := e.recheck(); recheck != 0 && (!free || recheck < due) {
			due = recheck
		}
		if e.Wanted > e.now && (due == 0 || !free && e.Wanted < due) {
			due = e.Wanted
		}
		return int64(max(due, e.now.Add(time.Millisecond)))
	case e.nothingGranted:
		return int64(e.now.Add(lookAgainAfter))
	case e.tokensHeld() > 0:
		return firstDueScore - 1 // after the sites that have no token out
	case front:
		return int64(e.now) // due sites come before ready ones, so a task that has begun goes before those that have not
	}
	return int64(first)
}

// recheck is when a holder of this site's tokens could first be found dead, or zero if there is none.
func (e *edit) recheck() (at ratelimit.Instant) {
	for i := range e.Claims {
		if expiry := e.s.fleet.expiry(e.Claims[i].Session, e.now.Add(e.s.config.Lease)); at == 0 || expiry < at {
			at = max(expiry, e.now.Add(e.s.config.Lease/20))
		}
	}
	return at
}

// expiry is when an idle record has nothing more to say, or zero if that is now.
func (e *edit) expiry() ratelimit.Instant {
	until := max(e.Health.PausedUntil, e.Wanted)
	if len(e.Rests) > 0 {
		delay, _ := e.Health.Pace(e.policy.Policy)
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
