package executor

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/base/text"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

const (
	longestBackOff = 5 * time.Second
	// troubleMemory is how long after a back-off another failure counts as the same trouble.
	troubleMemory = 2 * longestBackOff
)

// jobTrouble has the jobs that this worker leaves alone for now, because it cannot read or store their work.
type jobTrouble struct {
	mu   sync.RWMutex
	jobs map[string]trouble
}

type trouble struct {
	why string
	// held counts the writes that are waiting.
	held     int
	failures int
	until    time.Time
}

func (j *jobTrouble) change(job string, change func(*trouble)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.jobs == nil {
		j.jobs = map[string]trouble{}
	}
	t := j.jobs[job]
	change(&t)
	j.jobs[job] = t
}

// hold stops a job until release is called.
func (j *jobTrouble) hold(job, why string) (release func()) {
	j.change(job, func(t *trouble) { t.why, t.held = why, t.held+1 })
	return func() { j.change(job, func(t *trouble) { t.held-- }) }
}

// backOff stops a job for a time that doubles while its trouble lasts.
func (j *jobTrouble) backOff(job, why string, now time.Time) {
	j.change(job, func(t *trouble) {
		if now.Sub(t.until) > troubleMemory {
			t.failures = 0
		}
		t.why = why
		if now.After(t.until) { // leases that fail together count once
			t.until = now.Add(ratelimit.Doubled(250*time.Millisecond, t.failures, longestBackOff))
			t.failures++
		}
	})
}

func (j *jobTrouble) stops(job string, c clock.Clock) bool {
	j.mu.RLock()
	defer j.mu.RUnlock()
	t, troubled := j.jobs[job]
	return troubled && (t.held > 0 || c.Now().Before(t.until))
}

// notices describes each job's trouble, and forgets what is over.
func (j *jobTrouble) notices(now time.Time) (notices []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	maps.DeleteFunc(j.jobs, func(_ string, t trouble) bool { return t.held == 0 && now.Sub(t.until) > troubleMemory })
	for job, t := range j.jobs {
		if t.held > 0 || now.Sub(t.until) < time.Second {
			notices = append(notices, "job "+job+" is held up: "+text.Clip(t.why, 500))
		}
	}
	slices.Sort(notices)
	return notices
}

func (x *Executor) backOff(job string, cause error) {
	x.warn("cannot work on job "+job+"; will try again", cause)
	x.trouble.backOff(job, x.Catalog.Scrub(cause.Error()), x.Clock.Now())
}

// JobState says what this worker does with a job's tasks. To it, a job that it cannot work on is paused.
func (x *Executor) JobState(name string) scheduler.JobState {
	if x.trouble.stops(name, x.Clock) {
		return scheduler.Paused
	}
	return x.Catalog.JobState(name)
}

// Notices say which jobs this worker cannot work on, and why.
func (x *Executor) Notices() []string { return x.trouble.notices(x.Clock.Now()) }
