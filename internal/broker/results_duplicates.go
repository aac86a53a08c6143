package broker

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// duplicateLookBack is how many results that were checked before are read again. A job had no
// tasks left at each check, so only a worker that was frozen can repeat a result from before one.
const duplicateLookBack = 10_000

// RemoveDuplicates deletes the later copies of results that were stored more than once, with
// their failures, and leaves their bodies to ClearUploads. It does nothing while the job has
// tasks left, and makes one call to NATS if the job can have no duplicate that is unchecked.
// It can be interrupted, and run by two programs at once.
func (rs Results) RemoveDuplicates(ctx context.Context, job *Job) error {
	state, err := rs.uncheckedResults(ctx, job)
	if state == nil {
		return err
	}
	after := max(job.DuplicatesRemoved, duplicateLookBack) - duplicateLookBack
	duplicates, err := rs.findDuplicates(ctx, job.Name, after, state.LastSeq, min(state.LastSeq-after, state.Msgs))
	if err != nil {
		return err
	}
	if i, found := slices.BinarySearch(duplicates, job.DuplicateKept); !found && job.DuplicateKept != 0 {
		duplicates = slices.Insert(duplicates, i, job.DuplicateKept)
	}
	if err := rs.removeDuplicates(ctx, job, duplicates, state.LastSeq); !errors.Is(err, ErrNoJob) {
		return err
	}
	return nil
}

// removeDuplicates takes the duplicates up to the result last, in order.
func (rs Results) removeDuplicates(ctx context.Context, job *Job, duplicates []uint64, last uint64) error {
	var kept uint64
	if len(duplicates) > 0 {
		// They are counted first: once deleted, they could not be found again after an interruption.
		err := rs.updateSame(ctx, job, func(job *Job) {
			counted, _ := slices.BinarySearch(duplicates, job.DuplicatesCounted+1)
			job.Superseded += int64(len(duplicates) - counted)
			job.DuplicatesCounted = max(job.DuplicatesCounted, last)
		})
		if err != nil {
			return err
		}
		if err := rs.deleteFailuresOf(ctx, job.Name, duplicates); err != nil {
			return err
		}
		if end := len(duplicates) - 1; duplicates[end] == last {
			kept, duplicates = last, duplicates[:end]
		}
		if err := rs.deleteResults(ctx, job.Name, duplicates); err != nil {
			return err
		}
	}
	return rs.updateSame(ctx, job, func(job *Job) {
		if last > job.DuplicatesRemoved {
			job.DuplicatesCounted = max(job.DuplicatesCounted, last)
			job.DuplicatesRemoved, job.DuplicateKept = last, kept
		}
	})
}

// uncheckedResults returns the state of a job's results if now is the time to look for duplicates, or else nil.
func (rs Results) uncheckedResults(ctx context.Context, job *Job) (*jetstream.StreamState, error) {
	info, err := rs.info(ctx, rs.streamOf(resultsStream, job.Name))
	if info == nil || err != nil || info.State.LastSeq <= job.DuplicatesRemoved {
		return nil, err
	}
	// Each task that a seeder added ends in a result, so a duplicate makes more results than those.
	surplus := int64(info.State.LastSeq) - job.Superseded - job.Added
	leftOver := job.DuplicatesCounted > job.DuplicatesRemoved || job.DuplicateKept != 0
	if surplus <= 0 && !leftOver {
		return nil, nil
	}
	if unfinished, err := rs.queue.HasTasks(ctx, job.Name); unfinished || err != nil {
		return nil, err
	}
	runs, err := rs.runs.List(ctx, job.Name)
	for _, run := range runs {
		surplus -= run.Tasks
	}
	if err != nil || surplus <= 0 && !leftOver {
		return nil, err
	}
	return &info.State, nil
}

// findDuplicates returns the sequences of the results, of about count, whose ids have come before.
// To need only two bytes a result, it finds suspects with a Bloom filter and then looks again.
func (rs Results) findDuplicates(ctx context.Context, job string, after, upTo, count uint64) (duplicates []uint64, err error) {
	filter := make([]uint64, max(count/4, 1<<16))
	suspects := map[string]bool{} // true once met in the second pass
	err = rs.Skim(ctx, job, ResultFilter{}, after, upTo, func(d Delivery) {
		hash := xxh3.HashString128(d.ID)
		word := &filter[hash.Hi%uint64(len(filter))]
		var bits uint64
		for i := range 5 {
			bits |= 1 << (hash.Lo >> (6 * i) % 64)
		}
		if *word&bits == bits && d.ID != "" {
			suspects[d.ID] = false
		}
		*word |= bits
	})
	if err != nil || len(suspects) == 0 {
		return nil, err
	}
	err = rs.Skim(ctx, job, ResultFilter{}, after, upTo, func(d Delivery) {
		if met, suspect := suspects[d.ID]; met {
			duplicates = append(duplicates, d.Seq)
		} else if suspect {
			suspects[d.ID] = true
		}
	})
	return duplicates, err
}

// updateSame changes a job's record, unless the job has been removed or made anew.
func (rs Results) updateSame(ctx context.Context, known *Job, change func(*Job)) error {
	_, err := rs.jobs.Update(ctx, known.Name, func(job *Job) error {
		if job.State == Removing || !job.Created.Equal(known.Created) {
			return ErrNoJob
		}
		change(job)
		return nil
	})
	return err
}

// deleteResults deletes results, and gives up their bodies.
func (rs Results) deleteResults(ctx context.Context, job string, seqs []uint64) error {
	stream := rs.streamOf(resultsStream, job)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(MaxDeletes)
	for _, seq := range seqs {
		group.Go(func() error {
			m, err := rs.get(ctx, stream, query{Seq: seq})
			if m == nil {
				return err
			}
			if r, err := task.DecodeResult(m.Data); err == nil {
				if err := rs.bodies.abandon(ctx, job, m.Subject, r); err != nil {
					return err
				}
			}
			return rs.delete(ctx, stream, seq)
		})
	}
	return group.Wait()
}

// deleteFailuresOf deletes the failures of results, given in order. A failure is stored after its result.
func (rs Results) deleteFailuresOf(ctx context.Context, job string, results []uint64) error {
	stream := rs.streamOf(failedStream, job)
	since := time.Unix(0, 0)
	if oldest, err := rs.get(ctx, rs.streamOf(resultsStream, job), query{Seq: results[0]}); err != nil {
		return err
	} else if oldest != nil {
		since = oldest.Time.Add(-time.Minute) // the streams may be on servers whose clocks differ
	}
	first, err := rs.get(ctx, stream, query{Since: &since})
	if first == nil {
		return err
	}
	var failures []uint64
	err = rs.skim(ctx, stream, nil, first.Seq-1, math.MaxUint64, func(d Delivery) {
		result, _ := strconv.ParseUint(d.ID, 10, 64)
		if _, found := slices.BinarySearch(results, result); found {
			failures = append(failures, d.Seq)
		}
	})
	for _, seq := range failures {
		if err == nil {
			err = rs.delete(ctx, stream, seq)
		}
	}
	return err
}
