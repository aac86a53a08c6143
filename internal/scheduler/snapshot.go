package scheduler

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// Snapshot is a view of all the work that is scheduled.
type Snapshot struct {
	Lanes []LaneSnapshot
	// Sites are those in trouble, with long backlogs, or asked for. They are in no order.
	Sites []SiteSnapshot
	// RecoveryEnd is when fetching starts again after the store has lost data.
	RecoveryEnd ratelimit.Instant
	// Sweeping is set while some finished parcel has yet to be deleted.
	Sweeping bool
}

// LaneSnapshot counts a lane's tasks, and its sites, of which DueSites wait only for a worker.
type LaneSnapshot struct {
	Lane
	Tasks, Sites, DueSites int64
	// LastDue is when the last of its job's postponed tasks is due, or zero. It is known only with sites.
	LastDue ratelimit.Instant
}

// SiteSnapshot describes one site.
type SiteSnapshot struct {
	Key, Site string
	// Jobs counts its tasks by job. Queued is false if all are leased or not yet due.
	Jobs   map[string]int
	Tasks  int
	Queued bool
	// Tokens are held now, of Concurrency.
	Tokens, Concurrency int
	Delay               time.Duration
	Policy              Policy
	Health              ratelimit.Health
}

// Survey says which sites a Snapshot is to have. The zero value asks for none.
type Survey struct {
	// Job, if set, leaves the other jobs out.
	Job string
	// Sites is about how many to take of those in trouble, and of the largest. Keys are wanted in any case.
	Sites int
	Keys  []string
}

// surveyedJobs bounds the jobs whose sites a survey of the whole fleet looks at.
const surveyedJobs = 20

// TasksByJob counts the scheduled tasks as of a second ago, without asking the store.
func (s *Scheduler) TasksByJob(ctx context.Context) (map[string]int64, error) {
	counts, err := ask(ctx, s, 1, func(_ int, answer func(map[string]int64, error)) {
		tasks := make(map[string]int64, len(s.lanes.lanes))
		for _, lane := range s.lanes.lanes {
			tasks[lane.Job] += lane.tasks
		}
		answer(tasks, nil)
	})
	if err != nil {
		return nil, err
	}
	return counts[0], nil
}

// Snapshot describes the schedule.
func (s *Scheduler) Snapshot(ctx context.Context, survey Survey) (*Snapshot, error) {
	snapshots, err := ask(ctx, s, 1, func(_ int, answer func(*Snapshot, error)) {
		snapshot := &Snapshot{RecoveryEnd: s.fleet.recoveryEnd}
		for _, lane := range s.lanes.lanes {
			if survey.Job == "" || survey.Job == lane.Job {
				snapshot.Lanes = append(snapshot.Lanes, LaneSnapshot{Lane: lane.Lane, Tasks: lane.tasks})
			}
		}
		answer(snapshot, nil)
	})
	if err != nil {
		return nil, err
	}
	snapshot, lanes := snapshots[0], snapshots[0].Lanes
	peeks := []peek{{sweepSet, 1}}
	for _, lane := range lanes {
		peeks = append(peeks, peek{lane.set(), 1})
	}
	if survey.Sites > 0 {
		for _, lane := range lanes {
			peeks = append(peeks, peek{laterSet(lane.Job), 1})
		}
		bySize := slices.SortedStableFunc(slices.Values(lanes), func(a, b LaneSnapshot) int { return cmp.Compare(b.Tasks, a.Tasks) })
		for _, lane := range bySize[:min(len(bySize), surveyedJobs)] {
			peeks = append(peeks, peek{troubledSet(lane.Job), survey.Sites}, peek{largeSet(lane.Job), survey.Sites}, peek{lane.set(), survey.Sites})
		}
	}
	found, err := ask(ctx, s, len(peeks), func(i int, answer func(peeked, error)) {
		s.side.peeks = append(s.side.peeks, peeking{peeks[i], answer})
	})
	if err != nil {
		return nil, err
	}
	snapshot.Sweeping, found = len(found[0].Names) > 0, found[1:]
	for i := range lanes {
		lanes[i].Sites, lanes[i].DueSites = found[i].Size, found[i].Due
	}
	if survey.Sites == 0 {
		return snapshot, nil
	}
	for i := range lanes {
		lanes[i].LastDue = ratelimit.Instant(found[len(lanes)+i].Highest)
	}
	keys := slices.Clone(survey.Keys)
	for _, set := range found[2*len(lanes):] {
		keys = append(keys, set.Names...)
	}
	snapshot.Sites, err = s.describeSites(ctx, keys)
	return snapshot, err
}

func (s *Scheduler) describeSites(ctx context.Context, keys []string) (sites []SiteSnapshot, _ error) {
	slices.Sort(keys)
	keys = slices.Compact(keys)
	stored, err := s.read(ctx, keys...)
	for i := range stored {
		if r, err := decodeRecord(stored[i]); err == nil && len(r.Queues) > 0 {
			sites = append(sites, r.snapshot(keys[i], s.config.Policy(keys[i], cmp.Or(r.Site, keys[i]))))
		}
	}
	return sites, err
}

func (r *record) snapshot(key string, policy Policy) SiteSnapshot {
	site := SiteSnapshot{
		Key: key, Site: cmp.Or(r.Site, key), Jobs: map[string]int{}, Tasks: r.tasks(),
		Tokens: r.tokensHeld(), Policy: policy, Health: r.Health,
	}
	site.Delay, site.Concurrency = r.Health.Pace(policy.Policy)
	for i := range r.Queues {
		site.Jobs[r.Queues[i].Job] += r.Queues[i].Tasks
		site.Queued = site.Queued || r.Queues[i].first() != 0
	}
	return site
}

// Queued counts a site's unfinished tasks of one class.
type Queued struct {
	Class
	Tasks int
}

// Queued returns what each of some keys has.
func (s *Scheduler) Queued(ctx context.Context, keys []string) ([][]Queued, error) {
	stored, err := s.read(ctx, keys...)
	all := make([][]Queued, len(stored))
	for i := range stored {
		if r, err := decodeRecord(stored[i]); err == nil {
			for _, q := range r.Queues {
				all[i] = append(all[i], Queued{q.Class, q.Tasks})
			}
		}
	}
	return all, err
}
