package broker

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Expire removes the results that a job's retention no longer keeps, and what belongs to them.
func (b *Broker) Expire(ctx context.Context, job *Job) error {
	if job.Retention == (Retention{}) {
		return nil
	}
	results := b.streamOf(resultsStream, job.Name)
	info, err := b.info(ctx, results)
	if info == nil || err != nil {
		return err
	}
	keepFrom := info.State.FirstSeq
	if age := job.Retention.MaxAge; age > 0 {
		if keepFrom, err = b.firstSince(ctx, info, info.TimeStamp.Add(-age)); err != nil {
			return err
		}
	}
	if job.Retention.Acknowledged {
		unacknowledged, err := b.firstUnacknowledged(ctx, info)
		if err != nil {
			return err
		}
		keepFrom = max(keepFrom, unacknowledged)
	}
	if keepFrom > max(info.State.FirstSeq, 1) {
		if err := b.purge(ctx, results, "", keepFrom); err != nil {
			return err
		}
	}
	return b.expireBelongings(ctx, job.Name, keepFrom, info.TimeStamp)
}

// firstSince returns the sequence of a stream's first message from a time on, stored or still to come.
func (b *Broker) firstSince(ctx context.Context, info *jetstream.StreamInfo, since time.Time) (uint64, error) {
	m, err := b.get(ctx, info.Config.Name, query{Since: &since})
	if m == nil {
		return info.State.LastSeq + 1, err
	}
	return m.Seq, nil
}

// firstUnacknowledged returns zero if the job has no group yet.
func (b *Broker) firstUnacknowledged(ctx context.Context, info *jetstream.StreamInfo) (uint64, error) {
	var answer struct {
		apiAnswer
		Total     int                      `json:"total"`
		Consumers []jetstream.ConsumerInfo `json:"consumers"`
	}
	err := b.api(ctx, "list groups", "CONSUMER.LIST."+info.Config.Name, nil, &answer)
	first := uint64(math.MaxUint64)
	for _, group := range answer.Consumers {
		switch {
		case group.Config.Durable == "":
		case group.NumPending == 0 && group.NumAckPending == 0:
			first = min(first, info.State.LastSeq+1)
		default:
			first = min(first, group.AckFloor.Stream+1)
		}
	}
	if err != nil || first == math.MaxUint64 || len(answer.Consumers) < answer.Total {
		return 0, err
	}
	return first, nil
}

// expireBelongings removes the failures, bodies and sent marks that are older than any result kept.
func (b *Broker) expireBelongings(ctx context.Context, job string, firstKept uint64, cutoff time.Time) error {
	oldest, err := b.get(ctx, b.streamOf(resultsStream, job), query{Seq: firstKept, Next: ">"})
	if err != nil {
		return err
	} else if oldest != nil {
		cutoff = oldest.Time
	}
	err = errors.Join(b.purgeBefore(ctx, b.streamOf(failedStream, job), "", cutoff), b.expireBodies(ctx, job, cutoff))
	// A mark must outlive the parcel of its task.
	parcel, failure := b.OldestParcel(ctx, job)
	if failure != nil {
		return failure
	} else if parcel != nil && parcel.Time.Before(cutoff) {
		cutoff = parcel.Time
	}
	return errors.Join(err, b.purgeBefore(ctx, b.streamOf(stateStream, job), b.stateSubject(job, SentKey("*")), cutoff.Add(-time.Minute)))
}

// expireBodies removes whole bodies, oldest first. A result follows its last chunk within UploadLapse.
func (b *Broker) expireBodies(ctx context.Context, job string, oldestResult time.Time) error {
	stream := b.streamOf(bodiesStream, job)
	for range 1000 {
		first, err := b.get(ctx, stream, query{Seq: 1, Next: ">"})
		if first == nil {
			return err
		}
		last, err := b.get(ctx, stream, query{Last: first.Subject})
		if last == nil || last.Time.After(oldestResult.Add(-2*UploadLapse)) {
			return err
		}
		if err := b.purge(ctx, stream, first.Subject, 0); err != nil {
			return err
		}
	}
	return nil
}

func (b *Broker) purgeBefore(ctx context.Context, stream, subject string, cutoff time.Time) error {
	info, err := b.info(ctx, stream)
	if info == nil || err != nil || info.State.Msgs == 0 || !info.State.FirstTime.Before(cutoff) {
		return err
	}
	before, err := b.firstSince(ctx, info, cutoff)
	if err != nil {
		return err
	}
	return b.purge(ctx, stream, subject, before)
}
