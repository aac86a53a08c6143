package scheduler

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// memoryStore is exchange.lua for one process. It can neither restart nor lose a reply.
type memoryStore struct {
	mu                 sync.Mutex
	clock              clock.Clock
	started            time.Time
	epoch, recoveryEnd ratelimit.Instant

	sessions     map[ratelimit.Instant]ratelimit.Instant
	leader       ratelimit.Instant
	leaderUntil  ratelimit.Instant
	records      map[string]string
	sets         map[string]*sortedSet
	lanes        map[string]int64
	lanesVersion int64
	// agenda scores each lane and later set no later than its first member.
	agenda *sortedSet

	notes, oldNotes map[string]string
	noteBytes       int
}

// NewMemoryStore returns a store for workers in this process. If it takes over from a run
// that has just stopped, resumed makes each site wait out its delay first.
func NewMemoryStore(c clock.Clock, resumed bool) Store {
	s := &memoryStore{
		clock: c, started: c.Now(), sessions: map[ratelimit.Instant]ratelimit.Instant{}, records: map[string]string{},
		sets: map[string]*sortedSet{}, lanes: map[string]int64{}, notes: map[string]string{}, lanesVersion: 1,
		agenda: newSortedSet(),
	}
	s.epoch = s.now()
	if resumed {
		s.recoveryEnd = s.now()
	}
	return s
}

func (s *memoryStore) now() ratelimit.Instant {
	return ratelimit.InstantOf(s.started).Add(s.clock.Now().Sub(s.started))
}

func (s *memoryStore) Exchange(_ context.Context, r *Request) (*Reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	answer := &Reply{Now: s.now(), Epoch: s.epoch, Identity: "memory", RecoveryEnd: s.recoveryEnd}
	answer.Session = s.renew(r, answer.Now)
	if answer.Session == 0 {
		return answer, nil
	}
	if r.Reset {
		s.reset(answer.Now, answer.Now+ratelimit.Instant(r.Lease))
		return &Reply{Now: answer.Now}, nil
	}
	if s.leader == answer.Session || r.LeaderLease > 0 && s.leaderUntil <= answer.Now {
		s.leader, s.leaderUntil = answer.Session, answer.Now+ratelimit.Instant(r.LeaderLease)
		answer.Leader = r.LeaderLease > 0
	}
	verdicts := make([]byte, len(r.Writes))
	for i := range r.Writes {
		verdicts[i] = s.write(&r.Writes[i])
		if verdicts[i] != written {
			answer.Current = append(answer.Current, s.records[r.Writes[i].Key])
		}
	}
	answer.Verdicts, answer.LanesVersion = string(verdicts), s.lanesVersion
	s.drop(r.Drops)
	s.note(r.NewNotes)
	if r.List || r.LanesVersion != s.lanesVersion {
		s.list(answer)
	}
	answer.Reads = s.read(r.Reads)
	for _, key := range r.Notes {
		note, ok := s.notes[key]
		if !ok {
			note = s.oldNotes[key]
		}
		answer.Notes = append(answer.Notes, note)
	}
	want := r.Want
	for _, p := range r.Picks {
		answer.Picks = append(answer.Picks, s.pick(p, &want, answer.Now))
	}
	for _, p := range r.Peeks {
		set := s.sets[p.Set]
		found := peeked{Names: set.highest(p.Limit), Due: set.countUpTo(int64(answer.Now))}
		if len(found.Names) > 0 {
			found.Highest, found.Size = set.scores[found.Names[0]], int64(len(set.scores))
		}
		answer.Peeks = append(answer.Peeks, found)
	}
	if r.Horizon > 0 {
		answer.Agenda = s.agendaUpTo(int64(answer.Now) + r.Horizon)
	}
	return answer, nil
}

func (s *memoryStore) agendaUpTo(end int64) (sets []string) {
	for _, set := range s.agenda.appendRange(nil, 0, end, math.MaxInt) {
		switch first := s.sets[set].lowestAbove(-1); {
		case first < 0:
			s.agenda.remove(set)
		case first > end:
			s.agenda.put(set, first)
		default:
			sets = append(sets, set)
		}
	}
	return sets
}

func (s *memoryStore) reset(now, recoveryEnd ratelimit.Instant) {
	s.epoch, s.recoveryEnd, s.leaderUntil = now, recoveryEnd, 0
	s.lanesVersion++
	clear(s.sessions)
	clear(s.records)
	clear(s.sets)
	clear(s.lanes)
	s.agenda = newSortedSet()
}

func (s *memoryStore) renew(r *Request, now ratelimit.Instant) ratelimit.Instant {
	session := r.Session
	if session == 0 {
		for session = now; s.sessions[session] != 0; {
			session++
		}
	} else if s.sessions[session] <= now {
		return 0
	}
	s.sessions[session] = now + ratelimit.Instant(r.Lease)
	return session
}

func (s *memoryStore) write(w *write) byte {
	for _, m := range w.Requires {
		if !s.sets[m.Set].has(m.Name) {
			return missing
		}
	}
	if versionOf(s.records[w.Key]) != w.Version {
		return conflict
	}
	for _, e := range w.Entries {
		s.records[e.Key] = e.Value
		if e.Value == "" {
			delete(s.records, e.Key)
		}
	}
	for _, m := range w.Places {
		if s.sets[m.Set] == nil {
			s.sets[m.Set] = newSortedSet()
		}
		s.sets[m.Set].put(m.Name, m.Score)
		if onAgenda(m.Set) && (!s.agenda.has(m.Set) || m.Score < s.agenda.scores[m.Set]) {
			s.agenda.put(m.Set, m.Score)
		}
	}
	s.drop(w.Drops)
	for _, c := range w.Counts {
		tasks := s.lanes[c.Lane] + c.Tasks
		s.lanes[c.Lane] = tasks
		if tasks <= 0 {
			delete(s.lanes, c.Lane)
		}
		if tasks <= 0 || tasks == c.Tasks {
			s.lanesVersion++
		}
	}
	return written
}

func (s *memoryStore) drop(members []member) {
	for _, m := range members {
		if set := s.sets[m.Set]; set != nil && set.remove(m.Name) == 0 {
			delete(s.sets, m.Set)
		}
	}
}

func (s *memoryStore) note(notes []entry) {
	for _, note := range notes {
		s.notes[note.Key] = note.Value
		s.noteBytes += len(note.Key) + len(note.Value) + 80
		if s.noteBytes > maxNoteBytes/2 {
			s.notes, s.oldNotes, s.noteBytes = map[string]string{}, s.notes, 0
		}
	}
}

func (s *memoryStore) list(answer *Reply) {
	answer.Listed = true
	maps.DeleteFunc(s.sessions, func(_, expiry ratelimit.Instant) bool { return expiry <= answer.Now })
	for session, expiry := range s.sessions {
		answer.Sessions = append(answer.Sessions, member{Name: strconv.FormatInt(int64(session), 10), Score: int64(expiry)})
	}
	for lane, tasks := range s.lanes {
		answer.Lanes = append(answer.Lanes, count{lane, tasks})
	}
}

func (s *memoryStore) read(keys []string) []string {
	records := make([]string, len(keys))
	for i, key := range keys {
		records[i] = s.records[key]
	}
	return records
}

func (s *memoryStore) pick(p pick, want *int, now ratelimit.Instant) (found picked) {
	limit, latest, set := p.Limit, int64(now), s.sets[p.Set]
	if !p.Free {
		limit = min(limit, *want)
	}
	if p.Early {
		latest = math.MaxInt64
	}
	found.Names = set.appendRange(nil, firstDueScore, latest, limit)
	found.Names = set.appendRange(found.Names, 0, firstDueScore-1, limit)
	found.Records = s.read(found.Names)
	if !p.Free {
		*want -= len(found.Names)
	}
	if len(found.Names) < limit {
		found.Next = set.lowestAbove(int64(now))
	}
	for _, name := range found.Names {
		set.put(name, int64(now.Add(reservation)))
	}
	return found
}

func (s *memoryStore) Scan(context.Context, uint64) ([]string, uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.records)), 0, nil
}

func (s *memoryStore) Close() error { return nil }
