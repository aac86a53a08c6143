package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	namespace       = task.DefaultNamespace
	duplicateWindow = 2 * time.Minute
)

// nats is a model of what the broker keeps in NATS.
type nats struct {
	*timeline
	conns []*conn

	parcels   []broker.Message // by sequence
	deleted   []broker.Message
	lastSeq   uint64
	parcelIDs map[string]time.Time
	segments  []segment
	progress  map[string]broker.Progress
	// unpacked counts how often each parcel has come out of a segment.
	unpacked map[string]int

	jobs        map[string]*broker.Job
	stored      map[string]*jobData
	pauses      map[string]broker.Pause
	throttles   map[string]time.Time
	crawlDelays map[string]time.Duration
	tokenStore  string
	// broken has the calls that fail for now.
	broken map[breakage]int
}

// jobData is what goes with a job when it is removed.
type jobData struct {
	// results has each task's first, by its URL.
	results   map[string]*task.FetchResult
	resultIDs map[string]time.Time
	state     map[string]stateEntry
	seen      map[string]*frontier.Set
	cookies   bool
	expiries  int
}

type stateEntry struct {
	value    []byte
	revision uint64
}

// breakage is a kind of call that fails for one job.
type breakage struct {
	call callKind
	job  string
}

type callKind string

const (
	reading      callKind = "read"
	queueing     callKind = "queue tasks"
	storing      callKind = "store results"
	writingState callKind = "write state"
	makingJob    callKind = "make the job"
	expiring     callKind = "expire results"
)

func newNATS(t *timeline) *nats {
	return &nats{
		timeline: t, parcelIDs: map[string]time.Time{}, jobs: map[string]*broker.Job{}, stored: map[string]*jobData{},
		pauses: map[string]broker.Pause{}, throttles: map[string]time.Time{}, crawlDelays: map[string]time.Duration{}, broken: map[breakage]int{},
		progress: map[string]broker.Progress{}, unpacked: map[string]int{},
	}
}

func jobOf(m *broker.Message) string {
	job, _ := namespace.SplitTaskSubject(m.Subject)
	return job
}

// isRepeat notes a message id, and reports whether NATS would drop its message.
func (n *nats) isRepeat(ids map[string]time.Time, id string) bool {
	if at, seen := ids[id]; seen && id != "" && n.now.Sub(at) < duplicateWindow {
		return true
	}
	ids[id] = n.now
	return false
}

func (n *nats) publish(parcels ...broker.Parcel) {
	for _, p := range parcels {
		if !n.isRepeat(n.parcelIDs, p.ID) {
			n.append(namespace.TaskSubject(p.Job, p.Site), p.Data)
		}
	}
}

func (n *nats) append(subject string, data []byte) {
	n.lastSeq++
	n.parcels = append(n.parcels, broker.Message{Subject: subject, Seq: n.lastSeq, Data: data, Time: n.now})
	n.broadcast(func(c *conn) { c.newParcels.Raise() })
}

func (n *nats) find(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(n.parcels, seq, func(m broker.Message, seq uint64) int { return cmp.Compare(m.Seq, seq) })
}

func (n *nats) delete(seq uint64) {
	if i, found := n.find(seq); found {
		n.deleted = append(n.deleted, n.parcels[i])
		n.parcels = slices.Delete(n.parcels, i, i+1)
	}
}

func (n *nats) oldest(job string) *broker.Message {
	for _, m := range n.parcels {
		if jobOf(&m) == job {
			return &m
		}
	}
	return nil
}

// setJob stores a job's record, or with nil removes it.
func (n *nats) setJob(name string, job *broker.Job) {
	n.jobs[name] = job
	if job != nil && job.State != broker.Removing && n.stored[name] == nil {
		n.stored[name] = &jobData{
			results: map[string]*task.FetchResult{}, resultIDs: map[string]time.Time{}, state: map[string]stateEntry{}, seen: map[string]*frontier.Set{},
		}
	}
	n.broadcast(func(c *conn) { c.onJobs(map[string]*broker.Job{name: job}) })
}

func (n *nats) updateJob(name string, change func(*broker.Job)) {
	if old := n.jobs[name]; old != nil {
		job := *old
		change(&job)
		n.setJob(name, &job)
	}
}

// removeJob takes the broker's steps, with a pause after each.
func (n *nats) removeJob(name string, pause func()) {
	n.updateJob(name, func(job *broker.Job) { job.State = broker.Removing })
	for range 2 {
		pause()
		delete(n.stored, name)
		pause()
		n.parcels = slices.DeleteFunc(n.parcels, func(m broker.Message) bool { return jobOf(&m) == name })
		n.segments = slices.DeleteFunc(n.segments, func(s segment) bool { return s.job == name })
		delete(n.progress, name)
	}
	pause()
	n.setJob(name, nil)
}

func (n *nats) setPause(p broker.Pause) {
	n.pauses[fmt.Sprint(p.ByOperator, p.Key)] = p
	n.broadcast(func(c *conn) { c.onPauses([]broker.Pause{p}) })
}

func (n *nats) broadcast(deliver func(*conn)) {
	for _, c := range n.conns {
		c.deliver(func() { deliver(c) })
	}
}
