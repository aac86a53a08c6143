package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// budgetMark starts the token key of a shared budget. No host has it.
const budgetMark = "@"

// rules is a worker's live copy of the site settings, jobs and pauses in NATS.
type rules struct {
	config Config
	broker *broker.Broker
	table  atomic.Pointer[sites.Table]
	layers map[string]sites.Layer

	mu        sync.RWMutex
	jobs      map[string]*job
	paused    map[string]bool
	throttled map[string]ratelimit.Instant
	// changed holds the token keys whose policy has changed, or "*", until the leader takes them.
	changed map[string]bool
	review  chan struct{}
}

// job is what a worker keeps for one job.
type job struct {
	broker.Job
}

func newRules(config Config, b *broker.Broker) *rules {
	r := &rules{
		config: config, broker: b, layers: map[string]sites.Layer{}, jobs: map[string]*job{}, paused: map[string]bool{},
		throttled: map[string]ratelimit.Instant{}, changed: map[string]bool{}, review: make(chan struct{}, 1),
	}
	r.table.Store(sites.NewTable(*config.Defaults, config.Sites, nil, config.Secrets))
	return r
}

func (r *rules) watch(ctx context.Context, wake func()) error {
	if r.config.Sites == nil {
		if err := r.broker.Sites.Watch(ctx, r.changeSites); err != nil {
			return err
		}
	}
	if err := r.broker.Sites.WatchPauses(ctx, r.changeHolds); err != nil {
		return err
	}
	return r.broker.Jobs.Watch(ctx, func(jobs map[string]*broker.Job) {
		for name, record := range jobs {
			r.setJob(name, record)
		}
		wake()
	})
}

func (r *rules) changeSites(changes broker.Changes) {
	if len(changes) == 0 {
		return
	}
	var keys []string
	for pattern, layer := range changes {
		if r.layers[pattern] = layer; layer == nil {
			delete(r.layers, pattern)
		}
		keys = append(keys, r.tokenKey(pattern))
	}
	r.table.Store(sites.NewTable(*r.config.Defaults, maps.Clone(r.layers), r.table.Load(), r.config.Secrets))
	for pattern := range changes {
		if keys = append(keys, r.tokenKey(pattern)); strings.HasPrefix(pattern, "*") {
			keys = append(keys, "*")
		}
	}
	r.noteChanged(keys...)
}

func (r *rules) changeHolds(holds []broker.Pause) {
	for _, hold := range holds {
		r.mu.Lock()
		switch {
		case hold.ByOperator && hold.Paused:
			r.paused[hold.Key] = true
		case hold.ByOperator:
			delete(r.paused, hold.Key)
		case hold.Until.IsZero():
			delete(r.throttled, hold.Key)
		default:
			r.throttled[hold.Key] = max(r.throttled[hold.Key], ratelimit.InstantOf(hold.Until))
		}
		r.mu.Unlock()
		if hold.ByOperator {
			r.noteChanged(hold.Key)
		}
	}
}

func (r *rules) noteChanged(keys ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range keys {
		r.changed[key] = true
	}
	select {
	case r.review <- struct{}{}:
	default:
	}
}

func (r *rules) takeChanged() map[string]bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	changed := r.changed
	r.changed = map[string]bool{}
	return changed
}

// settings returns a site's settings. With an error they are still fit for pacing its tasks' failure.
func (r *rules) settings(site string) (*fetcher.Settings, error) {
	table := r.table.Load()
	settings, err := table.For(site)
	if err != nil {
		settings = cmp.Or(table.Written(site), r.config.Defaults)
	}
	return settings, err
}

// tokenKey names the tokens that a site's requests need.
func (r *rules) tokenKey(site string) string {
	if settings, _ := r.settings(site); settings.Budget != "" && site != task.NoSite {
		return budgetMark + settings.Budget
	}
	return site
}

func (r *rules) policy(key, site string) ratelimit.Policy {
	if site == task.NoSite {
		return ratelimit.Policy{Concurrency: 8, Downloader: fetcher.HTTP}
	}
	settings, _ := r.settings(site)
	p := ratelimit.Policy{Downloader: settings.Downloader}
	p.Delay, p.Concurrency = settings.Pace()
	r.mu.RLock()
	defer r.mu.RUnlock()
	p.Paused, p.NotBefore = r.paused[key], r.throttled[key]
	return p
}

func (r *rules) sitePaused(site string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.paused[site]
}

func (r *rules) scrub(message string) string { return r.table.Load().Scrub(message) }

func (r *rules) job(name string) *job {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.jobs[name]
}

func (r *rules) allJobs() map[string]*job {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return maps.Clone(r.jobs)
}

func (r *rules) jobState(name string) ratelimit.JobState {
	switch j := r.job(name); {
	case j == nil || j.State == broker.Running:
		return ratelimit.Running
	case j.State == broker.Cancelled || j.State == broker.Removing:
		return ratelimit.Void
	}
	return ratelimit.Held
}

func (r *rules) setJob(name string, record *broker.Job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.jobs[name]
	if old != nil && (record == nil || !record.Created.Equal(old.Created)) {
		delete(r.jobs, name)
		old = nil
	}
	switch {
	case record == nil:
	case old == nil:
		r.jobs[name] = &job{*record}
	default:
		r.jobs[name] = &job{*record}
	}
}

// readJob returns a job as the leader has it. If there is none but the parcel is still there,
// an application has published straight to a new job, which it makes. Otherwise it returns nil.
func (r *rules) readJob(ctx context.Context, name string, parcel uint64) (*job, error) {
	record, err := r.broker.Jobs.Get(ctx, name)
	if errors.Is(err, broker.ErrNoJob) {
		if m, err := r.broker.Queue.Read(ctx, parcel); m == nil {
			return nil, err
		}
		record, err = r.broker.Jobs.Ensure(ctx, name, func(job *broker.Job, isNew bool) error {
			job.Open = job.Open || isNew
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	if known := r.job(name); known != nil && known.Created.Equal(record.Created) {
		return &job{*record}, nil // the watch alone updates a known job, so that it stays in order
	}
	return r.addJob(record), nil
}

func (r *rules) addJob(record *broker.Job) *job {
	r.mu.Lock()
	defer r.mu.Unlock()
	j := &job{*record}
	if r.jobs[record.Name] == nil {
		r.jobs[record.Name] = j
	}
	return j
}
