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
	// They are counted first: once deleted, an interrupted call could not find them again.
	err = rs.updateSame(ctx, job, func(job *Job) {
		for _, seq := range duplicates {
			if seq > job.DuplicatesCounted {
				job.Superseded++
			}
		}
		job.DuplicatesCounted = max(job.DuplicatesCounted, state.LastSeq)
		if len(duplicates) == 0 {
			job.DuplicatesRemoved = max(job.DuplicatesRemoved, state.LastSeq)
		}
	})
	if err == nil && len(duplicates) > 0 {
		if err = rs.deleteResults(ctx, job.Name, duplicates); err == nil {
			err = rs.updateSame(ctx, job, func(job *Job) { job.DuplicatesRemoved = max(job.DuplicatesRemoved, state.LastSeq) })
		}
	}
	if errors.Is(err, ErrNoJob) {
		return nil
	}
	return err
}

// uncheckedResults returns the state of a job's results if now is the time to look for duplicates, or else nil.
func (rs Results) uncheckedResults(ctx context.Context, job *Job) (*jetstream.StreamState, error) {
	info, err := rs.info(ctx, rs.streamOf(resultsStream, job.Name))
	if info == nil || err != nil || info.State.LastSeq <= job.DuplicatesRemoved {
		return nil, err
	}
	// Each task that a seeder added ends in a result, so a duplicate makes more results than those.
	surplus := int64(info.State.LastSeq) - job.Superseded - job.Added
	interrupted := job.DuplicatesCounted > job.DuplicatesRemoved
	if surplus <= 0 && !interrupted {
		return nil, nil
	}
	if unfinished, err := (Queue{rs.conn}).HasTasks(ctx, job.Name); unfinished || err != nil {
		return nil, err
	}
	runs, err := (Runs{rs.conn}).List(ctx, job.Name)
	for _, run := range runs {
		surplus -= run.Tasks
	}
	if err != nil || surplus <= 0 && !interrupted {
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
		hash := xxh3.HashString128(d.ID())
		word := &filter[hash.Hi%uint64(len(filter))]
		var bits uint64
		for i := range 5 {
			bits |= 1 << (hash.Lo >> (6 * i) % 64)
		}
		if *word&bits == bits && d.ID() != "" {
			suspects[d.ID()] = false
		}
		*word |= bits
	})
	if err != nil || len(suspects) == 0 {
		return nil, err
	}
	err = rs.Skim(ctx, job, ResultFilter{}, after, upTo, func(d Delivery) {
		if met, suspect := suspects[d.ID()]; met {
			duplicates = append(duplicates, d.Seq)
		} else if suspect {
			suspects[d.ID()] = true
		}
	})
	return duplicates, err
}

// updateSame changes a job's record, unless the job has been removed or made anew.
func (rs Results) updateSame(ctx context.Context, known *Job, change func(*Job)) error {
	_, err := (Jobs{rs.conn}).Update(ctx, known.Name, func(job *Job) error {
		if job.State == Removing || !job.Created.Equal(known.Created) {
			return ErrNoJob
		}
		change(job)
		return nil
	})
	return err
}

// deleteResults takes sequences in order. A result goes last, as it leads to the rest.
func (rs Results) deleteResults(ctx context.Context, job string, seqs []uint64) error {
	if err := rs.deleteFailuresOf(ctx, job, seqs); err != nil {
		return err
	}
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
				if err := abandonChunks(ctx, rs.conn, job, m.Subject, r); err != nil {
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
		result, _ := strconv.ParseUint(d.ID(), 10, 64)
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
