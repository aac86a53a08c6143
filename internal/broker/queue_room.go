package broker

import (
	"context"
	"errors"
	"time"
)

// messageOverhead is more than the stream adds to a parcel of a batch: subject, headers and framing.
const messageOverhead = 512

var errHalfFull = errors.New("the task stream is at half of its limit, and the rest is kept for retries and redirects")

// limitsCached is how long PublishNew trusts that the stream has no limit, which saves it a call in two.
const limitsCached = time.Second

// PublishNew is Publish for new tasks, which wait for room. With an error, some may be stored.
func (q Queue) PublishNew(ctx context.Context, parcels ...Parcel) (err error) {
	for len(parcels) > 0 && err == nil {
		fitting := len(parcels)
		if time.Since(time.Unix(0, q.unlimitedAt.Load())).Abs() > limitsCached {
			if fitting, err = q.awaitRoom(ctx, parcels); err != nil {
				return err
			}
		}
		err = q.Publish(ctx, parcels[:fitting]...)
		parcels = parcels[fitting:]
	}
	return err
}

// awaitRoom waits until some of the parcels fit in the first half of a task stream that has a
// limit, and says how many. Were seeders to fill it, a worker could not requeue a task for a retry or
// a redirect, and so could never finish its parcel and make room.
func (q Queue) awaitRoom(ctx context.Context, parcels []Parcel) (fitting int, err error) {
	err = q.retry(ctx, "queue tasks", func(ctx context.Context) error {
		stream, err := q.jet.Stream(ctx, q.tasksStream())
		if err != nil {
			return err
		}
		info := stream.CachedInfo()
		if info.Config.MaxMsgs <= 0 && info.Config.MaxBytes <= 0 {
			q.unlimitedAt.Store(time.Now().UnixNano())
		}
		over := func(used uint64, limit int64) bool { return limit > 0 && used > uint64(limit/2) }
		messages, bytes := info.State.Msgs, info.State.Bytes
		for fitting = 0; fitting < len(parcels) && !over(messages, info.Config.MaxMsgs) && !over(bytes, info.Config.MaxBytes); fitting++ {
			messages, bytes = messages+1, bytes+uint64(len(parcels[fitting].Data))+messageOverhead
		}
		if fitting == 0 && len(parcels) > 0 {
			return errHalfFull
		}
		return nil
	})
	return fitting, err
}
