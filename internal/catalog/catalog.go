// Package catalog is a worker's live copy of what the fleet has been told: site settings,
// site pauses and jobs. NATS holds the originals, and watches keep the copy current.
package catalog

import (
	"cmp"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// Settings say where site settings come from.
type Settings struct {
	// Defaults are the settings that the stored ones build on.
	Defaults *fetcher.Settings
	// Sites, if not nil, is used in place of the stored settings, or with Overlay, where those have no entry.
	Sites   map[string]sites.Layer
	Overlay bool
	Secrets func(name string) (string, bool)
}

// Catalog is safe for concurrent use.
type Catalog struct {
	config   Settings
	jobStore JobStore
	queue    Queue
	table    atomic.Pointer[sites.Table]
	// layers belongs to the one goroutine that calls SetSites.
	layers  map[string]sites.Layer
	changes clock.Signal

	mu   sync.RWMutex
	jobs map[string]*broker.Job
	// paused are the sites that an operator has paused, and throttled those that asked for a pause.
	paused    map[string]bool
	throttled map[string]ratelimit.Instant
	// held has, by site, the jobs that are paused or cancelled there.
	held    map[string]map[string]scheduler.JobState
	changed map[string]bool
}

// New returns a catalog that has heard of nothing yet.
func New(config Settings, jobs JobStore, queue Queue) *Catalog {
	c := &Catalog{
		config: config, jobStore: jobs, queue: queue,
		layers: map[string]sites.Layer{}, changes: clock.NewSignal(), jobs: map[string]*broker.Job{},
		paused: map[string]bool{}, throttled: map[string]ratelimit.Instant{}, changed: map[string]bool{},
		held: map[string]map[string]scheduler.JobState{},
	}
	maps.Copy(c.layers, config.Sites)
	c.table.Store(sites.NewTable(*config.Defaults, config.Sites, nil, config.Secrets))
	return c
}

// AllKeys stands for every token key among the changed ones.
const AllKeys = "*"

// SetSites takes a change of the stored site settings.
func (c *Catalog) SetSites(changes broker.Changes) {
	if len(changes) == 0 {
		return
	}
	var keys []string
	for pattern, layer := range changes {
		keys = append(keys, c.TokenKey(pattern))
		c.layers[pattern] = layer
		if layer == nil && c.config.Sites[pattern] != nil {
			c.layers[pattern] = c.config.Sites[pattern]
		} else if layer == nil {
			delete(c.layers, pattern)
		}
	}
	c.table.Store(sites.NewTable(*c.config.Defaults, maps.Clone(c.layers), c.table.Load(), c.config.Secrets))
	for pattern := range changes {
		keys = append(keys, c.TokenKey(pattern))
		if strings.HasPrefix(pattern, "*") {
			keys = append(keys, AllKeys)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range keys {
		c.noteChanged(key)
	}
}

// SetPauses takes a change of the stored site pauses.
func (c *Catalog) SetPauses(pauses []broker.Pause) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pause := range pauses {
		switch {
		case pause.ByOperator && pause.Paused:
			c.paused[pause.Key] = true
		case pause.ByOperator:
			delete(c.paused, pause.Key)
		case pause.Until.IsZero():
			delete(c.throttled, pause.Key)
		default:
			c.throttled[pause.Key] = max(c.throttled[pause.Key], ratelimit.InstantOf(pause.Until))
		}
		if pause.ByOperator {
			c.noteChanged(pause.Key)
		}
	}
}

func (c *Catalog) noteChanged(key string) {
	c.changed[key] = true
	c.changes.Raise()
}

// Changes is raised when TakeChanged has something new.
func (c *Catalog) Changes() <-chan struct{} { return c.changes }

// TakeChanged returns the token keys whose policy has changed since it was last called.
func (c *Catalog) TakeChanged() map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := c.changed
	c.changed = map[string]bool{}
	return changed
}

// Settings returns a site's settings. With an error they are still fit for pacing its tasks' failure.
func (c *Catalog) Settings(site string) (*fetcher.Settings, error) {
	table := c.table.Load()
	settings, err := table.For(site)
	if err != nil {
		settings = cmp.Or(table.Written(site), c.config.Defaults)
	}
	return settings, err
}

// SitePaused reports whether an operator has paused a site.
func (c *Catalog) SitePaused(site string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.paused[site]
}

// Scrub hides the secrets of all sites in a message.
func (c *Catalog) Scrub(message string) string { return c.table.Load().Scrub(message) }
