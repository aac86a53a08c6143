package broker

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Frontiers queue the tasks that crawls, sitemaps and points find. Each frontier has a seen set, which
// is a log in the task stream. Package frontier says what is in it.
type Frontiers struct {
	*conn
	queue    Queue
	seenSets *seenSetCache
}

// Admit stores what a visit means for one of a job's frontiers, with the tasks that it leads to. It is safe to repeat after an error.
func (fs Frontiers) Admit(ctx context.Context, job *Job, name string, visit *frontier.Visit) error {
	set := fs.seenSets.get(seenSetKey{job.Name, job.Created.UnixNano(), name}, func() *seenSet { return fs.newSeenSet(job.Name, name) })
	return set.admit(ctx, visit)
}

// Load reads the whole of a seen set.
func (fs Frontiers) Load(ctx context.Context, job, name string) (*frontier.Set, error) {
	log := fs.newSeenSet(job, name)
	err := log.catchUp(ctx)
	return log.set, err
}

func (fs Frontiers) newSeenSet(job, name string) *seenSet {
	subjects := fs.seenSetSubjects(job, name)
	return &seenSet{queue: fs.queue, job: job, subject: subjects[0], version1: subjects[1], set: frontier.NewSet()}
}

// NoteSeeds enters a crawl's seeds in its seen set.
func (fs Frontiers) NoteSeeds(ctx context.Context, job, name string, seeds []frontier.Seed) error {
	for part := range slices.Chunk(seeds, frontier.MaxSeeds) {
		entry := &nats.Msg{Subject: fs.seenSetSubjects(job, name)[0], Data: frontier.SeedEntry(part)}
		if _, err := fs.publish(ctx, "queue tasks", fs.tasksStream(), waitForRoom, entry); err != nil {
			return err
		}
	}
	return nil
}

// HasGrown reports whether any task of a run, other than a crawl's or a sitemap's, has led to
// others. Such a task starts a frontier that is named after its key, before its result is stored.
func (fs Frontiers) HasGrown(ctx context.Context, run *Run) (bool, error) {
	for _, subject := range fs.seenSetSubjects(run.Job, run.ID) {
		if entry, err := fs.get(ctx, fs.tasksStream(), query{Last: subject + ".>"}); entry != nil || err != nil {
			return entry != nil, err
		}
	}
	return false, nil
}

// maxReported bounds the frontiers that a report reads. An application starts one with each crawl that it publishes.
const maxReported = 256

// Report says what the frontiers of a job have left out. With a run's id, it covers that run's alone.
func (fs Frontiers) Report(ctx context.Context, job, run string) (*frontier.Report, error) {
	report, all := &frontier.Report{LeftOut: []frontier.Tally{}, IdleSeeds: []frontier.Tally{}}, fs.subject("frontier", job, seenSetVersion, "")
	counts, err := fs.subjects(ctx, fs.tasksStream(), all+">")
	subjects := slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), func(subject string) bool { return !strings.HasPrefix(subject, all+run) })
	read := func(q query) ([]byte, error) {
		m, err := fs.get(ctx, fs.tasksStream(), q)
		if m == nil {
			return nil, err
		}
		return m.Data, nil
	}
	for i := 0; i < min(len(subjects), maxReported) && err == nil; i++ {
		var last []byte
		if last, err = read(query{Last: subjects[i]}); last != nil {
			err = report.Add(last, func(seq uint64) ([]byte, error) { return read(query{Seq: seq}) })
		}
	}
	for i := range report.LeftOut {
		report.LeftOut[i].More = report.LeftOut[i].More || len(subjects) > maxReported
	}
	return report, err
}

// seenSetVersion has a capital letter, which no escaped name has.
const seenSetVersion = "V2"

// seenSetSubjects returns the subject of a log, and that of its entries in version 1.
func (fs Frontiers) seenSetSubjects(job, name string) [2]string {
	name = task.EscapeSite(name)
	return [2]string{fs.subject("frontier", job, seenSetVersion, name), fs.subject("frontier", job, name)}
}
