package broker

import (
	"context"
	"encoding/json"
	"errors"
)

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
	// Guesses is set if the window's tasks say whether their scheme was guessed, which changes their size.
	Guesses bool `json:"guesses,omitempty"`
	// Segments is set if the window's parcels are packed into segments, which Parcels then counts. Packed counts the run's tasks that are.
	Segments SegmentSize `json:"segments,omitzero"`
	Packed   int64       `json:"packed,omitempty"`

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
// stream is short of room, or the server limits batches, it takes several steps, each all or nothing and with a checkpoint.
// After an error, the checkpoint is moved back to count only what is known to be stored.
func (rs Runs) Commit(ctx context.Context, run *Run, parcels []Parcel, after *Checkpoint) error {
	defer func() { *after = after.before(parcels) }()
	for {
		fitting, err := rs.queue.awaitRoom(ctx, parcels[:min(len(parcels), rs.batchRoom(parcels))])
		if err != nil {
			return err
		}
		step, previous := after.before(parcels[fitting:]), after.seq
		seq, err := rs.queue.commit(ctx, parcels[:fitting], expecting(rs.checkpointSubject(run), asJSON(step), previous))
		if errors.Is(err, errSmallerBatch) {
			continue
		} else if err != nil {
			return err
		}
		after.seq, parcels = seq, parcels[fitting:]
		if previous != 0 {
			err = rs.delete(ctx, rs.tasksStream(), previous)
		}
		if err != nil || len(parcels) == 0 {
			return err
		}
	}
}

// Add counts a parcel that is about to be committed.
func (c *Checkpoint) Add(p Parcel) {
	c.Parcels, c.Tasks = c.Parcels+1, c.Tasks+int64(p.Tasks)
	if isSegment(p) {
		c.Packed += int64(p.Tasks)
	}
}

// before returns the checkpoint as it is without its last parcels.
func (c Checkpoint) before(parcels []Parcel) Checkpoint {
	for _, p := range parcels {
		c.Parcels, c.Tasks = c.Parcels-1, c.Tasks-int64(p.Tasks)
		if isSegment(p) {
			c.Packed -= int64(p.Tasks)
		}
	}
	return c
}
