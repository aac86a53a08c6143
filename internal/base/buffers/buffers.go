// Package buffers keeps large byte slices for reuse, which spares the collector.
package buffers

import (
	"math/bits"
	"sync"
)

// Each doubling of size has 2^stepBits classes, so that a slice is at most a quarter larger than was asked for.
const (
	stepBits = 2
	smallest = 1 << 10
)

var pools [bits.UintSize << stepBits]sync.Pool

// classOf returns the pool of the least capacity that holds size.
func classOf(size int) (pool *sync.Pool, capacity int) {
	last := uint(max(size, smallest) - 1)
	shift := bits.Len(last) - stepBits - 1
	steps := int(last >> shift)
	return &pools[shift<<stepBits+steps], (steps + 1) << shift
}

// Get returns an empty slice with room for size bytes.
func Get(size int) []byte {
	pool, capacity := classOf(size)
	if kept, ok := pool.Get().(*[]byte); ok {
		return (*kept)[:0]
	}
	return make([]byte, 0, capacity)
}

// Put takes a slice that nothing uses any more. It drops one that Get could not have made.
func Put(buffer []byte) {
	if pool, capacity := classOf(cap(buffer)); capacity == cap(buffer) {
		pool.Put(&buffer)
	}
}
