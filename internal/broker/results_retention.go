package broker

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Expire removes the results that a job's retention no longer keeps, and what belongs to them.
func (rs Results) Expire(ctx context.Context, job *Job) error {
	if job.Retention == (Retention{}) {
		return nil
	}
	results := rs.streamOf(resultsStream, job.Name)
	info, err := rs.info(ctx, results)
	if info == nil || err != nil {
		return err
	}
	keepFrom := info.State.FirstSeq
	if age := job.Retention.MaxAge; age > 0 {
		if keepFrom, err = rs.firstSince(ctx, info, info.TimeStamp.Add(-age)); err != nil {
			return err
		}
	}
	if job.Retention.Acknowledged {
		unacknowledged, err := rs.firstUnacknowledged(ctx, info)
		if err != nil {
			return err
		}
		keepFrom = max(keepFrom, unacknowledged)
	}
	if keepFrom > max(info.State.FirstSeq, 1) {
		if err := rs.purge(ctx, results, "", keepFrom); err != nil {
			return err
		}
	}
	return rs.expireBelongings(ctx, job, keepFrom, info)
}

// Discard removes a job's results up to a sequence, for their only reader.
func (rs Results) Discard(ctx context.Context, job string, upTo uint64) error {
	return rs.purge(ctx, rs.streamOf(resultsStream, job), "", upTo+1)
}

// firstSince returns the sequence of a stream's first message from a time on, stored or still to come.
func (c *conn) firstSince(ctx context.Context, info *jetstream.StreamInfo, since time.Time) (uint64, error) {
	m, err := c.get(ctx, info.Config.Name, query{Since: &since})
	if m == nil {
		return info.State.LastSeq + 1, err
	}
	return m.Seq, nil
}

// firstUnacknowledged returns the first result that some group still needs, or zero if the job has no group yet.
func (rs Results) firstUnacknowledged(ctx context.Context, info *jetstream.StreamInfo) (uint64, error) {
	var answer struct {
		apiAnswer
		Total     int                      `json:"total"`
		Consumers []jetstream.ConsumerInfo `json:"consumers"`
	}
	err := rs.api(ctx, "list groups", "CONSUMER.LIST."+info.Config.Name, nil, &answer)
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

// expireBelongings removes the failures, bodies and send markers that are older than any result kept,
// and the cookie jars and logins that are out of use.
func (rs Results) expireBelongings(ctx context.Context, record *Job, firstKept uint64, results *jetstream.StreamInfo) error {
	job, cutoff := record.Name, results.TimeStamp
	oldest, err := rs.get(ctx, rs.streamOf(resultsStream, job), query{Seq: firstKept, Next: ">"})
	if err != nil {
		return err
	} else if oldest != nil {
		cutoff = oldest.Time
	}
	err = errors.Join(rs.purgeBefore(ctx, rs.streamOf(failedStream, job), "", cutoff), rs.bodies.expire(ctx, job, cutoff))
	parcel, failure := rs.queue.Oldest(ctx, job)
	if failure != nil {
		return failure
	}
	var oldestTask time.Time
	if parcel != nil {
		oldestTask = parcel.Time
	}
	logins, jars := sessionCutoffs(record.Retention.MaxAge, results.TimeStamp, results.State.LastTime, oldestTask)
	err = errors.Join(err, rs.expireSessions(ctx, job, logins, jars))
	// A send marker must outlive the parcel of its task.
	if parcel != nil && parcel.Time.Before(cutoff) {
		cutoff = parcel.Time
	}
	return errors.Join(err, rs.purgeBefore(ctx, rs.streamOf(stateStream, job), rs.stateSubject(job, SentKey("*")), cutoff.Add(-time.Minute)))
}

func (c *conn) purgeBefore(ctx context.Context, stream, subject string, cutoff time.Time) error {
	info, err := c.info(ctx, stream)
	if info == nil || err != nil || info.State.Msgs == 0 || !info.State.FirstTime.Before(cutoff) {
		return err
	}
	before, err := c.firstSince(ctx, info, cutoff)
	if err != nil {
		return err
	}
	return c.purge(ctx, stream, subject, before)
}
