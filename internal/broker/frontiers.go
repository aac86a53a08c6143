package broker

import (
	"context"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Frontiers queue the tasks that crawls, sitemaps and points find. Each frontier has a seen
// set, so that it queues a URL once.
type Frontiers struct {
	*conn
	queue    Queue
	seenSets *seenSetCache
}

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
		return &seenSet{queue: fs.queue, job: job.Name, subject: fs.seenSetSubject(job.Name, name), seen: map[uint64]struct{}{}}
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

// HasGrown reports whether any task of a run, other than a crawl's or a sitemap's, has led to
// others. Such a task starts a frontier that is named after its key, before its result is stored.
func (fs Frontiers) HasGrown(ctx context.Context, run *Run) (bool, error) {
	entry, err := fs.get(ctx, fs.tasksStream(), query{Last: fs.seenSetSubject(run.Job, run.ID) + ".>"})
	return entry != nil, err
}

func (fs Frontiers) seenSetSubject(job, name string) string {
	return fs.subject("frontier", job, task.EscapeSite(name))
}
