package broker

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Frontiers queue the tasks that crawls and sitemaps find, each URL once.
type Frontiers struct{ *conn }

// Found is a task to admit.
type Found struct {
	Site string
	// Hash is that of its URL. With no Task, the URL only counts as seen.
	Hash uint64
	Task *task.Task
	// Budget is the most URLs that the frontier may then hold.
	Budget int
}

// URLHash identifies a URL in a seen set or a baseline.
func URLHash(url string) uint64 { return xxh3.HashString(url) }

// FoundKey is the key of a task that a crawl or sitemap found.
func FoundKey(frontier, url string) string {
	return frontier + "~" + strconv.FormatUint(URLHash(url), 36)
}

// Admit queues the tasks whose URLs are new to one of a job's frontiers. It is safe to repeat after an error.
func (fs Frontiers) Admit(ctx context.Context, job *Job, name string, found []Found) error {
	set := fs.seenSets.get(seenSetKey{job.Name, job.Created.UnixNano(), name}, func() *seenSet {
		return &seenSet{conn: fs.conn, job: job.Name, subject: fs.seenSetSubject(job.Name, name), seen: map[uint64]struct{}{}}
	})
	return set.admit(ctx, found)
}

// NoteSeeds enters the hashes of a crawl's seeds in its seen set.
func (fs Frontiers) NoteSeeds(ctx context.Context, job, name string, hashes []uint64) error {
	for part := range slices.Chunk(hashes, entryHashes) {
		entry := &nats.Msg{Subject: fs.seenSetSubject(job, name), Data: seenSetEntry(part)}
		if _, err := fs.publish(ctx, "queue tasks", waitForRoom, entry); err != nil {
			return err
		}
	}
	return nil
}

func (fs Frontiers) seenSetSubject(job, name string) string {
	return fs.subject("frontier", job, task.EscapeSite(name))
}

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
	if c.entries == nil {
		c.entries = map[seenSetKey]*cachedSeenSet{}
	}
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
