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
	// Sites are those with the longest backlogs, longest first.
	Sites []SiteSnapshot
	// RecoveryEnd is when fetching starts again after the store has lost data.
	RecoveryEnd ratelimit.Instant
	// Sweeping is set while some finished parcel has yet to be deleted.
	Sweeping bool
}

// LaneSnapshot counts a lane's tasks, and its sites that wait only for a worker.
type LaneSnapshot struct {
	Lane
	Tasks, DueSites int64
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

// Snapshot describes the schedule, with up to limit sites.
func (s *Scheduler) Snapshot(ctx context.Context, limit int) (*Snapshot, error) {
	snapshots, err := ask(ctx, s, 1, func(_ int, answer func(*Snapshot, error)) {
		snapshot := &Snapshot{RecoveryEnd: s.fleet.recoveryEnd}
		for _, lane := range s.lanes.lanes {
			snapshot.Lanes = append(snapshot.Lanes, LaneSnapshot{Lane: lane.Lane, Tasks: lane.tasks})
		}
		answer(snapshot, nil)
	})
	if err != nil {
		return nil, err
	}
	snapshot, sets := snapshots[0], []string{backlogSet, sweepSet}
	for _, lane := range snapshot.Lanes {
		sets = append(sets, lane.set())
	}
	peeks, err := ask(ctx, s, len(sets), func(i int, answer func(peeked, error)) {
		s.side.peeks = append(s.side.peeks, peeking{peek{sets[i], limit}, answer})
	})
	if err != nil {
		return nil, err
	}
	keys := peeks[0].Names
	snapshot.Sweeping = len(peeks[1].Names) > 0
	for i, lane := range peeks[2:] {
		snapshot.Lanes[i].DueSites = lane.Due
		if len(keys) < limit {
			keys = append(keys, lane.Names...)
		}
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	stored, err := s.read(ctx, keys...)
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		if r, err := decodeRecord(stored[i]); err == nil && len(r.Queues) > 0 {
			snapshot.Sites = append(snapshot.Sites, r.snapshot(key, s.config.Policy(key, cmp.Or(r.Site, key))))
		}
	}
	slices.SortStableFunc(snapshot.Sites, func(a, b SiteSnapshot) int { return b.Tasks - a.Tasks })
	snapshot.Sites = snapshot.Sites[:min(len(snapshot.Sites), limit)]
	return snapshot, nil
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
