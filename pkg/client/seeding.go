package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/internal/backlog"
	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// seeding is one run of adding tasks to a job.
type seeding struct {
	*Client
	options AddOptions
	run     *broker.Run
	window  *window
	// checkpoint is the last one stored, and goes with the window. queued and packed are its counts of tasks, for the heartbeat.
	checkpoint     *broker.Checkpoint
	queued, packed atomic.Int64
}

// beginSeeding waits for the first task, and then starts a run or takes an interrupted one over. id may be "".
func (c *Client) beginSeeding(ctx context.Context, job string, source Source, options AddOptions, id string) (*seeding, error) {
	if err := broker.CheckJobName(job); err != nil {
		return nil, err
	}
	first, source, err := peek(ctx, source)
	if err != nil {
		return nil, err
	}
	s := &seeding{Client: c, options: options, checkpoint: new(broker.Checkpoint)}
	input := id
	if id == "" && options.Input != "" && first != nil {
		input = strconv.FormatUint(xxh3.HashString(options.Input+"\x00"+first.URL), 36)
	}
	if input != "" {
		if s.run, err = c.takeOver(ctx, job, input, c.alone && id == ""); err != nil {
			return nil, err
		}
	}
	resumed := s.run != nil
	if resumed {
		s.checkpoint, err = c.broker.Runs.LoadCheckpoint(ctx, s.run)
	} else {
		// The run comes before the job, so that nobody sees a new job as done.
		s.run = &broker.Run{ID: cmp.Or(id, strings.ToLower(rand.Text()[:8])), Job: job, Input: input}
		if s.run.ResultsAfter, err = c.broker.Results.Last(ctx, job, broker.ResultFilter{}); err == nil {
			err = c.broker.Runs.Save(ctx, s.run)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := c.prepareJob(ctx, job, options.Retention, options.Open); err != nil {
		return nil, errors.Join(err, c.broker.Runs.Drop(ctx, s.run))
	}
	s.count()
	if resumed && options.Resumed != nil {
		options.Resumed(s.checkpoint.Tasks)
	}
	s.window = newWindow(s, source)
	return s, nil
}

// peek returns a source's first task, or nil, and a source that starts with it.
func peek(ctx context.Context, source Source) (*task.Task, Source, error) {
	var first *task.Task
	answered := make(chan error, 1)
	go func() {
		var err error
		first, err = source.Next()
		answered <- err
	}()
	select {
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	case err := <-answered:
		if errors.Is(err, io.EOF) {
			return nil, Tasks(), nil
		}
		held := first
		return first, SourceFunc(func() (*task.Task, error) {
			if next := held; next != nil {
				held = nil
				return next, nil
			}
			return source.Next()
		}), err
	}
}

// ErrOtherRun means that an embedded job has an interrupted run of some other input.
var ErrOtherRun = errors.New("the job has an interrupted run with other input or options, or its input has changed since")

// takeOver claims an interrupted run of the same input. One whose heartbeat goes on is another seeder's,
// unless the caller is alone.
func (c *Client) takeOver(ctx context.Context, job, input string, alone bool) (*broker.Run, error) {
	runs, err := c.broker.Runs.List(ctx, job)
	if err != nil {
		return nil, err
	}
	others := len(runs)
	runs = slices.DeleteFunc(runs, func(run *broker.Run) bool { return run.Input != input })
	if alone && len(runs) == 0 && others > 0 {
		return nil, ErrOtherRun // the one worker would fetch its tasks too, for nobody
	}
	if !alone && slices.ContainsFunc(runs, func(run *broker.Run) bool { return !run.Lapsed && !run.Seeded }) {
		if err := clock.Sleep(ctx, clock.System, 3*broker.RunHeartbeat); err != nil {
			return nil, err
		}
	}
	for _, run := range runs {
		run.Stopped = false
		if err := c.broker.Runs.Save(ctx, run); !errors.Is(err, broker.ErrChanged) {
			return run, err
		}
	}
	return nil, nil
}

func (s *seeding) added() Added {
	return Added{Tasks: s.queued.Load(), Rejected: s.window.rejected}
}

// ErrRunEnded means that a run was ended from elsewhere while it was adding tasks.
var ErrRunEnded = errors.New("it was cancelled, closed or removed meanwhile, or another seeder has taken this run over")

// seed queues the whole input, and saves the run as seeded or stopped.
func (s *seeding) seed(parent context.Context) error {
	ctx, cancel := context.WithCancelCause(parent)
	stopBeating := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() { cancel(s.beat(ctx, stopBeating)) })
	err := s.window.pump(ctx)
	close(stopBeating)
	beating.Wait()
	s.run.Tasks, s.run.Packed, s.run.Seeded, s.run.Stopped = s.queued.Load(), s.packed.Load(), err == nil, err != nil
	if err == nil {
		err = s.broker.Runs.Save(parent, s.run)
	}
	if errors.Is(err, broker.ErrChanged) {
		return fmt.Errorf("job %s: %w", s.run.Job, ErrRunEnded)
	} else if s.run.Seeded {
		return err
	}
	lastSave, cancelSave := context.WithTimeout(context.WithoutCancel(parent), time.Second)
	defer cancelSave()
	_ = s.broker.Runs.Save(lastSave, s.run) // otherwise the run lapses
	return err
}

func (s *seeding) beat(ctx context.Context, stop <-chan struct{}) error {
	for {
		select {
		case <-stop:
			return nil
		case <-time.After(broker.RunHeartbeat):
		}
		s.run.Tasks, s.run.Packed = s.queued.Load(), s.packed.Load()
		if err := s.broker.Runs.Save(ctx, s.run); err != nil {
			return err
		}
	}
}

// store queues a window's parcels, from where its checkpoint says, each batch with a new checkpoint.
func (s *seeding) store(ctx context.Context, sorter *broker.Sorter, seeds []frontier.Seed) error {
	if err := s.broker.Frontiers.NoteSeeds(ctx, s.run.Job, s.run.ID, seeds); err != nil {
		return err
	}
	at, skip := s.checkpoint, s.checkpoint.Parcels
	var batch []broker.Parcel
	bytes := 0
	commit := func() error {
		err := s.broker.Runs.Commit(ctx, s.run, batch, at)
		s.count()
		batch, bytes = batch[:0], 0
		return err
	}
	add := func(parcel broker.Parcel) error {
		if skip > 0 {
			skip--
			return nil
		}
		batch, bytes = append(batch, parcel), bytes+len(parcel.Data)
		if at.Add(parcel); len(batch) < broker.MaxBatch && bytes < broker.MaxBatchBytes {
			return nil
		}
		return commit()
	}
	if err := drain(sorter, at.Segments, add); err != nil || len(batch) == 0 {
		return err
	}
	return commit()
}

// drain yields a window's parcels, or segments of them if there is a size for those.
func drain(sorter *broker.Sorter, size broker.SegmentSize, yield func(broker.Parcel) error) error {
	if size == (broker.SegmentSize{}) {
		return sorter.Drain(false, yield)
	}
	packer := backlog.NewPacker(size, yield)
	if err := sorter.Drain(true, packer.Add); err != nil {
		return err
	}
	return packer.Flush()
}

func (s *seeding) count() {
	s.queued.Store(s.checkpoint.Tasks)
	s.packed.Store(s.checkpoint.Packed)
}

// fleetRunsShort reports whether the workers have done half of what this run has queued.
func (s *seeding) fleetRunsShort(ctx context.Context) bool {
	last, err := s.broker.Results.Ever(ctx, s.run.Job)
	return err == nil && 2*(int64(last)-int64(s.run.ResultsAfter)) >= s.queued.Load()
}
