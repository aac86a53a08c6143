package leader

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/backlog"
	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
)

// Backlog is the segments in which long lists wait.
type Backlog interface {
	backlog.Store
	Shelves(ctx context.Context) (broker.Shelves, error)
	WorkingSet(ctx context.Context) (broker.WorkingSet, error)
	Close(ctx context.Context, job string) error
}

const (
	busyFeed, idleFeed = 100 * time.Millisecond, 500 * time.Millisecond
	// A round looks at so many large sites of each job, and unpacks so many segments of each.
	sitesInRound, segmentsInRound = 1000, 32
)

// stock is what a job has in segments.
type stock struct {
	job string
	// shared and large are the shelves without a site and with one. shared has the early ones first, and large takes turns.
	shared, large []*shelf
}

type shelf struct {
	backlog.Shelf
	label string
	// empty is set once it has been found to be.
	empty bool
}

// feed unpacks segments as the workers run short. It returns when it should list them anew.
func (l *leader) feed(ctx context.Context) error {
	shelves, err := l.Backlog.Shelves(ctx)
	if err != nil {
		return err
	}
	stocks := stocksOf(shelves)
	for stale := false; !stale; {
		wait := clock.Forever
		if len(stocks) > 0 {
			fed, err := l.feedRound(ctx, stocks)
			if stocks = slices.DeleteFunc(stocks, func(s *stock) bool { return l.closeIfEmpty(ctx, s) }); err != nil {
				return err
			}
			if wait = idleFeed; fed {
				wait = busyFeed
			}
		}
		if stale, err = l.Clock.Wait(ctx, l.newSegments, wait); err != nil {
			return nil // the term is over
		}
	}
	return nil
}

func stocksOf(shelves broker.Shelves) (stocks []*stock) {
	for _, job := range slices.Sorted(maps.Keys(shelves)) {
		s := &stock{job: job}
		for _, label := range slices.Sorted(slices.Values(shelves[job])) {
			one := &shelf{backlog.Shelf{Job: job, Label: backlog.ParseLabel(label)}, label, false}
			switch {
			case one.Site != "":
				s.large = append(s.large, one)
			case one.Early:
				s.shared = slices.Insert(s.shared, 0, one)
			default:
				s.shared = append(s.shared, one)
			}
		}
		stocks = append(stocks, s)
	}
	return stocks
}

// closeIfEmpty reports whether a job's stock is used up.
func (l *leader) closeIfEmpty(ctx context.Context, s *stock) bool {
	empty := func(one *shelf) bool { return one.empty }
	if s.shared, s.large = slices.DeleteFunc(s.shared, empty), slices.DeleteFunc(s.large, empty); len(s.shared)+len(s.large) > 0 {
		return false
	}
	err := l.Backlog.Close(ctx, s.job)
	l.warn(ctx, "finish the backlog of job "+s.job, err)
	return err == nil
}

// feedRound gives each job what it wants, a segment at a time in turn, and waits until that is in the schedule.
func (l *leader) feedRound(ctx context.Context, stocks []*stock) (fed bool, err error) {
	plan, err := l.plan(ctx)
	if err != nil {
		return false, err
	}
	var candidates [][]*shelf
	for _, s := range stocks {
		shelves, err := l.candidates(ctx, s)
		if err != nil {
			return false, err
		}
		candidates = append(candidates, shelves)
	}
	var lastParcel uint64
	for range segmentsInRound {
		for i := range candidates {
			for len(candidates[i]) > 0 && (candidates[i][0].empty || !plan.Wants(&candidates[i][0].Shelf)) {
				candidates[i] = candidates[i][1:]
			}
			if len(candidates[i]) == 0 {
				continue
			}
			if unpacked, err := l.unpack(ctx, plan, candidates[i][0]); err != nil { // the other jobs go on
				l.warn(ctx, "unpack the backlog of job "+stocks[i].job, err)
				candidates[i] = nil
			} else if unpacked != nil {
				fed, lastParcel = true, max(lastParcel, unpacked.LastParcel)
			}
		}
	}
	l.awaitIndex(ctx, lastParcel)
	return fed, nil
}

func (l *leader) plan(ctx context.Context) (*backlog.Plan, error) {
	set, err := l.Backlog.WorkingSet(ctx)
	if err != nil {
		return nil, err
	}
	snapshot, err := l.Scheduler.Snapshot(ctx, scheduler.Survey{})
	if err != nil {
		return nil, err
	}
	usual, _ := l.Catalog.Settings("any.invalid")
	plan := &backlog.Plan{Set: set, Downloader: usual.Downloader, Now: l.Clock.Now()}
	for _, lane := range snapshot.Lanes {
		plan.Lanes = append(plan.Lanes, backlog.Lane{Job: lane.Job, Priority: lane.Priority, Downloader: lane.Downloader, Tasks: lane.Tasks, DueSites: lane.DueSites})
	}
	return plan, nil
}

// candidates returns the shelves of a job to consider in this round, the most urgent first.
func (l *leader) candidates(ctx context.Context, s *stock) ([]*shelf, error) {
	state := l.Catalog.JobState(s.job)
	if job := l.Catalog.Job(s.job); state == scheduler.Paused || job != nil && job.State == broker.Removing {
		return nil, nil
	}
	turn := min(len(s.large), sitesInRound)
	large := slices.Clone(s.large[:turn])
	s.large = slices.Concat(s.large[turn:], large)
	var keys []string
	for _, one := range large {
		keys = append(keys, l.Catalog.TokenKey(one.Site), l.Catalog.ProxyKey(s.job, one.Site))
	}
	queued, err := l.Scheduler.Queued(ctx, keys)
	if err != nil {
		return nil, err
	}
	for i, one := range large {
		policy := l.Catalog.Policy(keys[2*i], one.Site)
		one.SiteTasks, one.SiteTarget = 0, backlog.SiteTarget(policy.Delay, policy.Concurrency)
		for _, q := range slices.Concat(queued[2*i], queued[2*i+1]) {
			if q.Job == s.job && q.Priority >= one.Priority && q.Downloader == one.Downloader {
				one.SiteTasks += q.Tasks
			}
		}
	}
	all := append(large, s.shared...)
	for _, one := range all {
		one.Cancelled = state == scheduler.Cancelled
	}
	slices.SortStableFunc(all, func(a, b *shelf) int { return cmp.Compare(b.Priority, a.Priority) })
	return all, nil
}

func (l *leader) unpack(ctx context.Context, plan *backlog.Plan, from *shelf) (*backlog.Unpacked, error) {
	ctx, cancel := clock.WithTimeout(ctx, l.Clock, stepTimeout)
	defer cancel()
	now := plan.Now
	if from.Cancelled {
		now = endOfTime
	}
	unpacked, err := backlog.Unpack(ctx, l.Backlog, from.Job, from.label, plan.Set.SegmentSize(), now)
	if unpacked == nil || err != nil {
		from.empty = err == nil
		return nil, err
	}
	plan.Note(&from.Shelf, unpacked)
	return unpacked, nil
}

var endOfTime = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)

// awaitIndex gives up after a while, as the parcel may be removed before it is indexed.
func (l *leader) awaitIndex(ctx context.Context, parcel uint64) {
	ctx, cancel := clock.WithTimeout(ctx, l.Clock, 5*time.Second)
	defer cancel()
	for parcel != 0 {
		if cursor, _, err := l.Scheduler.Cursor(ctx); err != nil || cursor >= parcel || clock.Sleep(ctx, l.Clock, 20*time.Millisecond) != nil {
			return
		}
	}
}
