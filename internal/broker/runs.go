package broker

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"
)

// Runs are the records and checkpoints of seeders.
type Runs struct {
	*conn
	queue Queue
	jobs  Jobs
}

const (
	// RunHeartbeat is how often a seeder saves its Run, and RunLapse how long it may fail to.
	RunHeartbeat = time.Second
	RunLapse     = 10 * time.Second
)

// Run is the record of a seeder that is adding tasks to a job, or was when it was interrupted.
type Run struct {
	ID  string `json:"id"`
	Job string `json:"job"`
	// Input identifies what is being added, so that the same command can take the run over.
	Input string `json:"input,omitempty"`
	Tasks int64  `json:"tasks"`
	// Packed counts those of the tasks that went into segments.
	Packed int64 `json:"packed,omitempty"`
	// Seeded is set once all tasks are queued, by a seeder that goes on to read their results.
	Seeded bool `json:"seeded,omitempty"`
	// Stopped is set by a seeder that knew that it was being interrupted.
	Stopped bool `json:"stopped,omitempty"`
	// ResultsAfter is the last result that the job had before this run.
	ResultsAfter uint64 `json:"results_after,omitempty"`
	// Beat makes each saved copy differ, so that a seeder can tell its own write from another's.
	Beat int64 `json:"beat"`

	// Lapsed means that the seeder is gone.
	Lapsed   bool   `json:"-"`
	Revision uint64 `json:"-"`
}

func runKey(job, id string) string { return "run." + job + "." + id }

func (r *Run) key() string { return runKey(r.Job, r.ID) }

// List lists a job's runs, or every job's if job is "*".
func (rs Runs) List(ctx context.Context, job string) ([]*Run, error) {
	jobs := rs.bucket(jobsBucket)
	var runs []*Run
	var now time.Time
	err := jobs.each(ctx, runKey(job, "*"), func(_ string, m *Message) error {
		if now.IsZero() {
			info, err := rs.info(ctx, jobs.stream)
			if info == nil || err != nil {
				return errors.Join(err, ErrReplaced)
			}
			now = info.TimeStamp // the server's clock, like the message's
		}
		run := &Run{Revision: m.Seq}
		err := json.Unmarshal(m.Data, run)
		run.Lapsed = run.Stopped || now.Sub(m.Time) > RunLapse
		runs = append(slices.DeleteFunc(runs, func(r *Run) bool { return r.key() == run.key() }), run)
		return err
	})
	return runs, err
}

// Save stores a run. It returns ErrChanged if another seeder has taken it over or its job is gone.
func (rs Runs) Save(ctx context.Context, run *Run) error {
	run.Beat = time.Now().UnixNano()
	revision, err := rs.bucket(jobsBucket).swap(ctx, run.key(), asJSON(run), 0, run.Revision)
	if err == nil {
		run.Revision = revision
	}
	return err
}

// DropMatching forgets the runs of a job that match, and counts what they added towards it.
func (rs Runs) DropMatching(ctx context.Context, job string, match func(*Run) bool) error {
	runs, err := rs.List(ctx, job)
	for _, run := range runs {
		if match(run) {
			err = errors.Join(err, rs.Drop(ctx, run))
		}
	}
	return err
}

// Drop forgets a run, and counts what it added towards its job.
func (rs Runs) Drop(ctx context.Context, run *Run) error {
	if err := rs.bucket(jobsBucket).remove(ctx, run.key()); err != nil {
		return err
	}
	_, err := rs.jobs.Update(ctx, run.Job, func(job *Job) error {
		job.Added, job.Packed = job.Added+run.Tasks, job.Packed+run.Packed
		return nil
	})
	if err != nil && !errors.Is(err, ErrNoJob) {
		return err
	}
	return rs.each(ctx, rs.tasksStream(), rs.checkpointSubject(run), 1, func(m *Message) error {
		return rs.delete(ctx, rs.tasksStream(), m.Seq)
	})
}

// Receipt is what a finished run with a key has added.
type Receipt struct {
	Tasks    int64  `json:"tasks"`
	Rejected int64  `json:"rejected"`
	Digest   uint64 `json:"digest"`
}

// ReceiptLife is how long a repeat of a run is known for one.
const ReceiptLife = 24 * time.Hour

func receiptKey(job, run string) string { return "receipt." + job + "." + run }

// Receipt returns nil if the run has left none.
func (rs Runs) Receipt(ctx context.Context, job, run string) (receipt *Receipt, _ error) {
	data, _, err := rs.bucket(jobsBucket).get(ctx, receiptKey(job, run))
	if len(data) == 0 {
		return nil, err
	}
	receipt = new(Receipt)
	return receipt, json.Unmarshal(data, receipt)
}

// SaveReceipt is for a run that is about to be dropped.
func (rs Runs) SaveReceipt(ctx context.Context, run *Run, receipt Receipt) error {
	return rs.bucket(jobsBucket).put(ctx, receiptKey(run.Job, run.ID), asJSON(receipt), ReceiptLife)
}
