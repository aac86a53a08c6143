package ratelimit

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Survey is a view of all the work that is scheduled.
type Survey struct {
	Lanes []LaneSurvey
	// Sites are those with the longest backlogs, longest first.
	Sites []SiteSurvey
	// Hold is when fetching starts again after the store has lost data.
	Hold Instant
	// Sweeping is set while some finished parcel has yet to be deleted.
	Sweeping bool
}

// LaneSurvey counts a lane's tasks, and its sites that wait only for a worker.
type LaneSurvey struct {
	Lane
	Tasks, DueSites int64
}

// SiteSurvey describes one site.
type SiteSurvey struct {
	Key, Site string
	// Jobs counts its tasks by job. Queued is false if all are leased or not yet due.
	Jobs   map[string]int
	Tasks  int
	Queued bool
	// Tokens are held now, of Concurrency.
	Tokens, Concurrency int
	Delay               time.Duration
	Policy              Policy
	Health              Health
}

// Survey describes the schedule, with up to limit sites.
func (s *Scheduler) Survey(ctx context.Context, limit int) (*Survey, error) {
	surveys, err := ask(ctx, s, 1, func(_ int, answer func(*Survey, error)) {
		survey := &Survey{Hold: s.fleet.hold}
		for _, lane := range s.lanes.lanes {
			survey.Lanes = append(survey.Lanes, LaneSurvey{Lane: lane.Lane, Tasks: lane.tasks})
		}
		answer(survey, nil)
	})
	if err != nil {
		return nil, err
	}
	survey, sets := surveys[0], []string{backlogSet, sweepSet}
	for _, lane := range survey.Lanes {
		sets = append(sets, lane.set())
	}
	peeks, err := ask(ctx, s, len(sets), func(i int, answer func(peeked, error)) {
		s.errands.peeks = append(s.errands.peeks, peeking{peek{sets[i], limit}, answer})
	})
	if err != nil {
		return nil, err
	}
	keys := peeks[0].Names
	survey.Sweeping = len(peeks[1].Names) > 0
	for i, lane := range peeks[2:] {
		if survey.Lanes[i].DueSites = lane.Due; len(keys) < limit {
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
			survey.Sites = append(survey.Sites, r.survey(key, s.config.Policy(key, cmp.Or(r.Site, key))))
		}
	}
	slices.SortStableFunc(survey.Sites, func(a, b SiteSurvey) int { return b.Tasks - a.Tasks })
	survey.Sites = survey.Sites[:min(len(survey.Sites), limit)]
	return survey, nil
}

func (r *record) survey(key string, policy Policy) SiteSurvey {
	site := SiteSurvey{
		Key: key, Site: cmp.Or(r.Site, key), Jobs: map[string]int{}, Tasks: r.tasks(),
		Tokens: r.tokensHeld(), Policy: policy, Health: r.Health,
	}
	site.Delay, site.Concurrency = r.Health.Pace(policy)
	for i := range r.Queues {
		site.Jobs[r.Queues[i].Job] += r.Queues[i].Tasks
		site.Queued = site.Queued || r.Queues[i].first() != 0
	}
	return site
}
