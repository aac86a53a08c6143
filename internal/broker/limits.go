package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// A shared or managed server puts limits on an account. This file fits the fleet into them.

// oldestServer is the first NATS in which a batched read cannot deadlock with a write.
var oldestServer = [3]int{2, 12, 3}

func checkServerVersion(version string) error {
	var number [3]int
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &number[0], &number[1], &number[2]); err != nil {
		return nil // a fork may number itself otherwise
	}
	if cmp.Or(cmp.Compare(number[0], oldestServer[0]), cmp.Compare(number[1], oldestServer[1]), cmp.Compare(number[2], oldestServer[2])) >= 0 {
		return nil
	}
	return fmt.Errorf("NATS %s is too old: Fetchpoint needs %d.%d.%d or later, as earlier ones lack atomic batches or can deadlock in a crawl",
		version, oldestServer[0], oldestServer[1], oldestServer[2])
}

// MaxTask is the most bytes in a new task, which leaves room in its message for redirects.
func (q Queue) MaxTask() int { return min(task.MaxTaskBytes, int(q.nc.MaxPayload())/4*3) }

// batchLimit is the most messages in an atomic batch. A server tells its limit only by refusing one.
func (c *conn) batchLimit() int { return cmp.Or(int(c.learntBatchLimit.Load()), MaxBatch+1) }

// errSmallerBatch means that batchLimit has just been lowered.
var errSmallerBatch = errors.New("the batch is larger than the server allows")

func (c *conn) noteBatchLimit(err error, sent int) error {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	if !ok || refusal.ErrorCode != jetstreamext.JSErrCodeBatchPublishExceedsLimit {
		return err
	}
	limit, _ := strconv.Atoi(refusal.Description[strings.LastIndex(refusal.Description, " ")+1:])
	if limit <= 0 || limit >= sent {
		limit = sent / 2
	}
	if limit < 3 {
		return fmt.Errorf("NATS's limits.batch.max_msgs must be at least 3: %w", err)
	}
	c.learntBatchLimit.Store(int64(limit))
	return errSmallerBatch
}

// account returns the limits and use of the tier that the fleet's streams count against.
// copies is how many times it counts each byte.
func (c *conn) account(ctx context.Context) (tier jetstream.Tier, copies int64, err error) {
	info, err := c.jet.AccountInfo(ctx)
	if err != nil {
		return tier, 0, err
	}
	if tier, tiered := info.Tiers["R"+strconv.Itoa(c.replicas())]; tiered {
		return tier, 1, nil
	}
	return info.Tier, int64(c.replicas()), nil
}

func checkStreamCount(tier jetstream.Tier, needed int, forWhat string) error {
	if limit := tier.Limits.MaxStreams; limit > 0 && tier.Streams+needed > limit {
		return fmt.Errorf("%w (%s needs %d more streams, and the account has %d of the %d that its max_streams allows)",
			ErrNoRoom, forWhat, needed, tier.Streams, limit)
	}
	return nil
}

// share is the divisor that gives a new stream its part of an account's unreserved storage.
type share int64

const (
	largeShare  share = 8
	mediumShare share = 16
	smallShare  share = 128

	// assumedStorage stands in for the storage of an account that has no limit of its own.
	assumedStorage = 8 << 30
	smallestStream = 1 << 20
)

// unreserved is the storage that an account has left for each copy of new streams.
func unreserved(tier jetstream.Tier, copies int64) int64 {
	if limit := tier.Limits.MaxStore; limit > 0 {
		return (limit - int64(tier.ReservedStore)) / copies
	}
	return assumedStorage
}

// sized calls create with no max_bytes, and with one if the account demands it. The size then stays as
// it is: updates of a stream cannot be ordered, and a late one that lowered it would delete messages.
func (c *conn) sized(ctx context.Context, part share, create func(maxBytes int64) error) error {
	err := create(-1)
	if !hasCode(err, codeMaxBytesRequired) {
		return err
	}
	tier, copies, err := c.account(ctx)
	if err != nil {
		return err
	}
	for free := unreserved(tier, copies); ; {
		free = min(free, cmp.Or(c.refusedBytes.Load(), free))
		bytes := max(free/int64(part), smallestStream)
		if most := tier.Limits.StoreMaxStreamBytes; most > 0 {
			bytes = min(bytes, most)
		}
		if err = create(bytes); !full(err) {
			return err
		}
		if bytes <= smallestStream {
			c.refusedBytes.Store(0)
			return fmt.Errorf("%w (the account sets max_bytes_required, and other streams have reserved its storage: %s)", ErrNoRoom, err.Error())
		}
		c.refusedBytes.Store(bytes)
	}
}
