package content

import "sync/atomic"

// Budget bounds the memory of all the large bodies that are being read.
// One that finds it spent goes to a file, and never waits. A nil Budget has no limit.
type Budget struct{ left atomic.Int64 }

// NewBudget returns a Budget of so many bytes.
func NewBudget(bytes int64) *Budget {
	b := new(Budget)
	b.left.Store(bytes)
	return b
}

func (b *Budget) take(bytes int64) bool {
	for b != nil {
		left := b.left.Load()
		if left < bytes {
			return false
		}
		if b.left.CompareAndSwap(left, left-bytes) {
			break
		}
	}
	return true
}

func (b *Budget) give(bytes int64) {
	if b != nil {
		b.left.Add(bytes)
	}
}
