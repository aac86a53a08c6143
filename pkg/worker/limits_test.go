package worker

import "testing"

func TestLeasesFollowTheScarcerOfMemoryAndDescriptors(t *testing.T) {
	for _, c := range []struct {
		memory, descriptors uint64
		want                int
	}{{512 << 20, 1 << 20, 2048}, {8 << 30, 1024, 512}, {1 << 40, 1 << 20, maxLeases}, {1 << 20, 8, 16}} {
		if got := leaseLimit(c.memory, c.descriptors); got != c.want {
			t.Errorf("%d bytes and %d descriptors allow %d leases, want %d", c.memory, c.descriptors, got, c.want)
		}
	}
}
