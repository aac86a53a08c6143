package broker

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Runs are the records and checkpoints of seeders.
type Runs struct{ *conn }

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
	// Seeded is set once all tasks are queued, by a seeder that goes on to read their results.
	Seeded bool `json:"seeded,omitempty"`
	// Stopped is set by a seeder that knew that it was being interrupted.
	Stopped bool `json:"stopped,omitempty"`
	// ResultsAfter is the last result that the job had before this run.
	ResultsAfter uint64 `json:"results_after,omitempty"`
	// Beat makes each saved copy differ from the others.
	Beat int64 `json:"beat"`

	// Lapsed means that the seeder is gone.
	Lapsed   bool   `json:"-"`
	Revision uint64 `json:"-"`
}

func (r *Run) key() string { return "run." + r.Job + "." + r.ID }

// List lists a job's runs, or every job's if job is "*".
func (rs Runs) List(ctx context.Context, job string) ([]*Run, error) {
	jobs := rs.bucket(jobsBucket)
	var runs []*Run
	var now time.Time
	err := jobs.each(ctx, "run."+job+".*", func(_ string, m *Message) error {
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
	_, err := (Jobs{rs.conn}).Update(ctx, run.Job, func(job *Job) error { job.Added += run.Tasks; return nil })
	if err != nil && !errors.Is(err, ErrNoJob) {
		return err
	}
	return rs.each(ctx, rs.tasksStream(), rs.checkpointSubject(run), 1, func(m *Message) error {
		return rs.delete(ctx, rs.tasksStream(), m.Seq)
	})
}

// Checkpoint says how far a run has got. A seeder reads its input a window at a time, and
// stores each window's parcels in a fixed order.
type Checkpoint struct {
	// The window is the input's tasks from Start up to End, and Digest covers all before End.
	Start  int64  `json:"start"`
	End    int64  `json:"end"`
	Digest uint64 `json:"digest"`
	// Parcels of the window are stored, and Tasks of the whole input.
	Parcels int   `json:"parcels"`
	Tasks   int64 `json:"tasks"`

	seq uint64
}

func (rs Runs) checkpointSubject(run *Run) string { return rs.subject("checkpoints", run.Job, run.ID) }

// LoadCheckpoint returns a run's checkpoint, which is zero if it has stored nothing.
func (rs Runs) LoadCheckpoint(ctx context.Context, run *Run) (*Checkpoint, error) {
	m, err := rs.get(ctx, rs.tasksStream(), query{Last: rs.checkpointSubject(run)})
	if m == nil {
		return new(Checkpoint), err
	}
	checkpoint := &Checkpoint{seq: m.Seq}
	return checkpoint, json.Unmarshal(m.Data, checkpoint)
}

// Commit stores up to MaxBatch parcels and the checkpoint that follows them. If the task
// stream is short of room it takes several steps, each all or nothing and with a checkpoint.
// After an error, the checkpoint is moved back to count only what is known to be stored.
func (rs Runs) Commit(ctx context.Context, run *Run, parcels []Parcel, after *Checkpoint) error {
	defer func() { *after = after.before(parcels) }()
	for {
		fitting, err := (Queue{rs.conn}).awaitRoom(ctx, parcels)
		if err != nil {
			return err
		}
		step, previous := after.before(parcels[fitting:]), after.seq
		seq, err := rs.commit(ctx, parcels[:fitting], expecting(rs.checkpointSubject(run), asJSON(step), previous))
		if err != nil {
			return err
		}
		if after.seq, parcels = seq, parcels[fitting:]; previous != 0 {
			err = rs.delete(ctx, rs.tasksStream(), previous)
		}
		if err != nil || len(parcels) == 0 {
			return err
		}
	}
}

// before returns the checkpoint as it is without its last parcels.
func (c Checkpoint) before(parcels []Parcel) Checkpoint {
	for _, p := range parcels {
		c.Parcels, c.Tasks = c.Parcels-1, c.Tasks-int64(len(task.SplitParcel(p.Data)))
	}
	return c
}
