package broker

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"
)

const (
	probeKey   = "write-probe."
	probeCount = 12
	// syncedWrite is the least time that a server takes over a write if it waits for its disk.
	syncedWrite = 100 * time.Microsecond
)

// probeWrites finds out whether the server syncs each write, which no API tells. It sends some messages at
// once and reads the server's own times for them, which neither the network nor a busy worker can stretch.
func (c *conn) probeWrites(ctx context.Context) {
	fleet := c.bucket(fleetBucket)
	for i := 1; i < probeCount; i++ {
		_ = c.nc.Publish(fleet.prefix+probeKey+strconv.Itoa(i), []byte{'1'}) // the last write shows any trouble
	}
	if fleet.put(ctx, probeKey+"0", []byte{'1'}, 0) != nil {
		return
	}
	if stored, err := fleet.all(ctx, probeKey+">"); err == nil {
		c.groups.quickWrites.Store(quickestWrite(slices.Collect(maps.Values(stored))) < syncedWrite)
	}
}

// quickestWrite returns the least time between two messages that were stored one after the other.
func quickestWrite(messages []*Message) time.Duration {
	slices.SortFunc(messages, func(a, b *Message) int { return cmp.Compare(a.Seq, b.Seq) })
	quickest := time.Duration(math.MaxInt64)
	for i := 1; i < len(messages); i++ {
		quickest = min(quickest, messages[i].Time.Sub(messages[i-1].Time))
	}
	return quickest
}
