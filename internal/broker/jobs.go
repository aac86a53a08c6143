package broker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Jobs are the records of jobs.
type Jobs struct {
	*conn
	queue Queue
	// forget drops what the other parts keep in memory for a job that is gone.
	forget func(name string)
}

// JobState is what an operator has asked of a job.
type JobState string

// The values of JobState.
const (
	Running   JobState = "running"
	Paused    JobState = "paused"
	Cancelled JobState = "cancelled"
	Removing  JobState = "removing"
)

// StrayJob gets the results of messages whose subject names no valid job.
const StrayJob = "_invalid"

// Job is the stored record of a job.
type Job struct {
	Name string `json:"name"`
	// Created tells this job from an earlier one of the same name.
	Created time.Time `json:"created"`
	State   JobState  `json:"state"`
	// Sites has those on which the job is paused or cancelled.
	Sites map[string]JobState `json:"sites,omitempty"`
	// Open jobs are published to directly, and are not done until they are closed.
	Open bool `json:"open,omitempty"`
	// Grows is set for a job with tasks that no seeder counted: found by others, or published while it was open.
	Grows bool `json:"grows,omitempty"`
	// Added counts the tasks of seeder runs that have ended, and Packed those of them that went into segments.
	Added     int64     `json:"added,omitempty"`
	Packed    int64     `json:"packed,omitempty"`
	Retention Retention `json:"retention,omitzero"`
	// Superseded counts the results that were removed by a retry, or as duplicates.
	Superseded int64 `json:"superseded,omitempty"`
	// Superseded includes the duplicates up to the result DuplicatesCounted, and those up to
	// DuplicatesRemoved are gone. The two differ only while they are being removed.
	DuplicatesCounted uint64 `json:"duplicates_counted,omitempty"`
	DuplicatesRemoved uint64 `json:"duplicates_removed,omitempty"`
	// DuplicateKept is the exception: a duplicate that stays while it is the job's last result,
	// as the first release's client reads nothing from a stream whose last message is deleted.
	DuplicateKept uint64 `json:"duplicate_kept,omitempty"`
}

// Retention says when a job's results go. By default they stay until the job is removed.
type Retention struct {
	MaxAge time.Duration `json:"max_age,omitempty"`
	// Acknowledged removes the results that all of the job's groups have acknowledged.
	Acknowledged bool `json:"acknowledged,omitempty"`
}

func jobKey(name string) string { return "job." + name }

// CheckJobName explains a name that cannot be a job's.
func CheckJobName(name string) error {
	if !task.ValidName(name) {
		return fmt.Errorf("%.80q cannot name a job: use %s", name, task.NameRule)
	}
	return nil
}

// Get returns a job's record, or ErrNoJob.
func (js Jobs) Get(ctx context.Context, name string) (*Job, error) {
	job, _, err := js.readJob(ctx, name)
	return job, err
}

func (c *conn) readJob(ctx context.Context, name string) (*Job, uint64, error) {
	if err := CheckJobName(name); err != nil {
		return nil, 0, err
	}
	data, revision, err := c.bucket(jobsBucket).get(ctx, jobKey(name))
	if err != nil {
		return nil, 0, err
	}
	if len(data) == 0 {
		return nil, revision, fmt.Errorf("%w: %s", ErrNoJob, name)
	}
	job := new(Job)
	return job, revision, json.Unmarshal(data, job)
}

// List lists all jobs by name.
func (js Jobs) List(ctx context.Context) ([]*Job, error) {
	records, err := js.bucket(jobsBucket).all(ctx, jobKey("*"))
	jobs := make([]*Job, 0, len(records))
	for _, m := range records {
		job := new(Job)
		jobs, err = append(jobs, job), cmp.Or(err, json.Unmarshal(m.Data, job))
	}
	slices.SortFunc(jobs, func(a, b *Job) int { return strings.Compare(a.Name, b.Name) })
	return jobs, err
}

// Watch reports all jobs and then each change. A removed job is nil.
func (js Jobs) Watch(ctx context.Context, report func(map[string]*Job)) error {
	created := map[string]time.Time{}
	return js.bucket(jobsBucket).watch(ctx, jobKey(">"), func(changes Changes) {
		jobs := map[string]*Job{}
		for name, data := range changes {
			var job *Job
			_ = json.Unmarshal(data, &job) // one that is deleted stays nil
			jobs[name] = job
			js.forgetStreams(name)
			if before, known := created[name]; job == nil || known && !job.Created.Equal(before) {
				js.forget(name)
			}
			if job == nil {
				delete(created, name)
			} else {
				created[name] = job.Created
			}
		}
		report(jobs)
	})
}

// Update changes an existing job. change may run more than once.
func (js Jobs) Update(ctx context.Context, name string, change func(*Job) error) (*Job, error) {
	return js.writeJob(ctx, name, false, func(job *Job, _ bool) error { return change(job) })
}

// Ensure is Update for a job that may not exist yet, which it then makes.
func (js Jobs) Ensure(ctx context.Context, name string, change func(job *Job, isNew bool) error) (*Job, error) {
	return js.writeJob(ctx, name, true, change)
}

func (js Jobs) writeJob(ctx context.Context, name string, create bool, change func(*Job, bool) error) (*Job, error) {
	for {
		records := js.bucket(jobsBucket)
		job, revision, err := js.readJob(ctx, name)
		isNew := create && errors.Is(err, ErrNoJob)
		if isNew {
			job = &Job{Name: name, Created: time.Now().UTC(), State: Running}
			records.ifFull = failInWorker
			err = js.retryWrite(ctx, "make job "+name, failInWorker, func(ctx context.Context) error { return js.createJob(ctx, name) })
		}
		if err != nil {
			return nil, err
		}
		before := asJSON(job)
		if err := change(job, isNew); err != nil || !isNew && bytes.Equal(asJSON(job), before) {
			return job, err
		}
		if _, err := records.swap(ctx, jobKey(name), asJSON(job), 0, revision); !errors.Is(err, ErrChanged) {
			return job, err
		}
	}
}

// MarkGrowing sets Job.Grows. Call it before storing a task that no seeder has counted.
// It returns ErrNoJob if the job is gone or being removed.
func (js Jobs) MarkGrowing(ctx context.Context, name string) error {
	_, err := js.Update(ctx, name, func(job *Job) error {
		if job.State == Removing {
			return fmt.Errorf("%w: %s", ErrNoJob, name)
		}
		job.Grows = true
		return nil
	})
	return err
}

// Remove deletes a job and all that it stored. If it is interrupted, call it again.
func (js Jobs) Remove(ctx context.Context, name string) error {
	if _, err := js.Update(ctx, name, func(job *Job) error { job.State = Removing; return nil }); err != nil {
		return err
	}
	records := js.bucket(jobsBucket)
	// A seeder stops when it finds its run gone.
	if err := records.each(ctx, runKey(name, "*"), func(key string, _ *Message) error { return records.remove(ctx, key) }); err != nil {
		return err
	}
	// The streams go first, so that a worker with a task in hand cannot store its result. The
	// second round removes what a worker has stored all the same.
	for range 2 {
		for kind := range jobStreams {
			err := js.retry(ctx, "remove a job", func(ctx context.Context) error { return js.jet.DeleteStream(ctx, js.streamOf(kind, name)) })
			if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
				return err
			}
		}
		if err := js.queue.deleteJob(ctx, name); err != nil {
			return err
		}
	}
	if err := records.put(ctx, removedKey(name), []byte("1"), removalMemory); err != nil {
		return err
	}
	return records.remove(ctx, jobKey(name))
}

// removalMemory is how long a job is known to have been removed, which outlasts any outage of the workers that is likely.
const removalMemory = 7 * 24 * time.Hour

func removedKey(job string) string { return "removed." + job }

// WasRemoved reports whether a job of this name has been removed lately.
func (js Jobs) WasRemoved(ctx context.Context, name string) (bool, error) {
	value, _, err := js.bucket(jobsBucket).get(ctx, removedKey(name))
	return len(value) > 0, err
}
