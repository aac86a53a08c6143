package buffers

import (
	"testing"

	"pgregory.net/rapid"
)

func TestGetFitsClosely(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(0, 1<<20).Draw(t, "size")
		Put(make([]byte, rapid.IntRange(0, size).Draw(t, "other")))
		buffer := Get(size)
		if len(buffer) != 0 || cap(buffer) < size || cap(buffer) > max(size+size/4, smallest) {
			t.Fatalf("got %d bytes, with room for %d", len(buffer), cap(buffer))
		}
		Put(append(buffer, 1))
	})
}
