package broker

import (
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
	// Open jobs are published to directly, and are not done until they are closed.
	Open bool `json:"open,omitempty"`
	// Grows is set for a job with tasks that lead to others.
	Grows bool `json:"grows,omitempty"`
	// Added counts the tasks of seeder runs that have ended.
	Added     int64     `json:"added,omitempty"`
	Retention Retention `json:"retention,omitzero"`
	// Superseded counts the results that a retry has removed.
	Superseded int64 `json:"superseded,omitempty"`
}

// Retention says when a job's results go. By default they stay until the job is removed.
type Retention struct {
	MaxAge time.Duration `json:"max_age,omitempty"`
	// Acknowledged removes the results that all of the job's groups have acknowledged.
	Acknowledged bool `json:"acknowledged,omitempty"`
}

// CheckJobName explains a name that cannot be a job's.
func CheckJobName(name string) error {
	if !task.ValidName(name) {
		return fmt.Errorf("%.80q cannot name a job: use %s", name, task.NameRule)
	}
	return nil
}

// Job returns a job's record, or ErrNoJob.
func (b *Broker) Job(ctx context.Context, name string) (*Job, error) {
	job, _, err := b.readJob(ctx, name)
	return job, err
}

func (b *Broker) readJob(ctx context.Context, name string) (*Job, uint64, error) {
	if err := CheckJobName(name); err != nil {
		return nil, 0, err
	}
	data, revision, err := b.bucket(jobsBucket).get(ctx, "job."+name)
	if err != nil {
		return nil, 0, err
	}
	if len(data) == 0 {
		return nil, revision, fmt.Errorf("%w: %s", ErrNoJob, name)
	}
	job := new(Job)
	return job, revision, json.Unmarshal(data, job)
}

// Jobs lists all jobs by name.
func (b *Broker) Jobs(ctx context.Context) ([]*Job, error) {
	var jobs []*Job
	err := b.bucket(jobsBucket).each(ctx, "job.*", func(_ string, m *Message) error {
		job := new(Job)
		err := json.Unmarshal(m.Data, job)
		jobs = append(slices.DeleteFunc(jobs, func(j *Job) bool { return j.Name == job.Name }), job)
		return err
	})
	slices.SortFunc(jobs, func(a, b *Job) int { return strings.Compare(a.Name, b.Name) })
	return jobs, err
}

// WatchJobs reports all jobs and then each change. A removed job is nil.
func (b *Broker) WatchJobs(ctx context.Context, report func(map[string]*Job)) error {
	return b.bucket(jobsBucket).watch(ctx, "job.>", func(changes Changes) {
		jobs := map[string]*Job{}
		for name, data := range changes {
			var job *Job
			_ = json.Unmarshal(data, &job) // one that is deleted stays nil
			jobs[name] = job
			b.forgetStreams(name)
		}
		report(jobs)
	})
}

// UpdateJob changes an existing job. change may run more than once.
func (b *Broker) UpdateJob(ctx context.Context, name string, change func(*Job) error) (*Job, error) {
	return b.writeJob(ctx, name, false, func(job *Job, _ bool) error { return change(job) })
}

// EnsureJob is UpdateJob for a job that may not exist yet, which it then makes.
func (b *Broker) EnsureJob(ctx context.Context, name string, change func(job *Job, isNew bool) error) (*Job, error) {
	return b.writeJob(ctx, name, true, change)
}

func (b *Broker) writeJob(ctx context.Context, name string, create bool, change func(*Job, bool) error) (*Job, error) {
	for {
		job, revision, err := b.readJob(ctx, name)
		isNew := create && errors.Is(err, ErrNoJob)
		if isNew {
			job = &Job{Name: name, Created: time.Now().UTC(), State: Running}
			err = b.persist(ctx, "make a job", func(ctx context.Context) error { return b.createJobStream(ctx, resultsStream, name) })
		}
		if err != nil {
			return nil, err
		}
		before := *job
		if err := change(job, isNew); err != nil || !isNew && *job == before {
			return job, err
		}
		if _, err := b.bucket(jobsBucket).swap(ctx, "job."+name, asJSON(job), revision); !errors.Is(err, ErrChanged) {
			return job, err
		}
	}
}

// HasTasks reports whether any task of a job is unfinished.
func (b *Broker) HasTasks(ctx context.Context, job string) (bool, error) {
	for _, subject := range b.taskSubjects(job) {
		if m, err := b.get(ctx, b.tasksStream(), query{Last: subject}); m != nil || err != nil {
			return m != nil, err
		}
	}
	return false, nil
}

func (b *Broker) taskSubjects(job string) []string {
	return []string{b.subject("tasks", job, ">"), b.subject("tasks", job)}
}

// RemoveJob deletes a job and all that it stored. If it is interrupted, call it again.
func (b *Broker) RemoveJob(ctx context.Context, name string) error {
	if _, err := b.UpdateJob(ctx, name, func(job *Job) error { job.State = Removing; return nil }); err != nil {
		return err
	}
	if err := b.DropRuns(ctx, name, func(*Run) bool { return true }); err != nil {
		return err
	}
	// Streams go before tasks, so that a worker with a task in hand cannot store its result, and after, in case one did.
	for range 2 {
		for kind := range jobStreams {
			err := b.persist(ctx, "remove a job", func(ctx context.Context) error { return b.js.DeleteStream(ctx, b.streamOf(kind, name)) })
			if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
				return err
			}
		}
		for _, subject := range append(b.taskSubjects(name), b.subject("frontier", name, ">"), b.subject("checkpoints", name, ">")) {
			if err := b.deleteAll(ctx, subject); err != nil {
				return err
			}
		}
	}
	return b.bucket(jobsBucket).remove(ctx, "job."+name)
}
