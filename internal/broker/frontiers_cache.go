package broker

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// A copy of a seen set is dropped after seenSetIdle without use, or sooner if there are maxSeenSets.
const (
	seenSetIdle = time.Minute
	maxSeenSets = 256
)

type seenSetKey struct {
	job     string
	created int64
	name    string
}

// seenSetCache may drop a copy that is in use: two copies are as safe as two workers.
type seenSetCache struct {
	mu      sync.Mutex
	entries map[seenSetKey]*cachedSeenSet
}

type cachedSeenSet struct {
	set    *seenSet
	used   time.Time
	expiry *time.Timer
}

func (c *seenSetCache) get(key seenSetKey, open func() *seenSet) *seenSet {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.entries[key]
	if entry == nil {
		c.makeRoom()
		entry = &cachedSeenSet{set: open(), expiry: time.AfterFunc(seenSetIdle, func() {
			c.drop(func(other seenSetKey) bool { return other == key })
		})}
		c.entries[key] = entry
	}
	entry.used = time.Now()
	entry.expiry.Reset(seenSetIdle)
	return entry.set
}

func (c *seenSetCache) makeRoom() {
	if len(c.entries) >= maxSeenSets {
		c.remove(slices.MinFunc(slices.Collect(maps.Keys(c.entries)), func(a, b seenSetKey) int {
			return c.entries[a].used.Compare(c.entries[b].used)
		}))
	}
}

func (c *seenSetCache) drop(match func(seenSetKey) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.entries {
		if match(key) {
			c.remove(key)
		}
	}
}

func (c *seenSetCache) remove(key seenSetKey) {
	c.entries[key].expiry.Stop()
	delete(c.entries, key)
}
