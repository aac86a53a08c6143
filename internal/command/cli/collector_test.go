package cli

import "testing"

func TestGarbageGetsTheRoomThatIsLeft(t *testing.T) {
	for _, c := range []struct{ liveMB, roomMB, wantMB int64 }{
		{10, 300, 80}, {100, 300, 150}, {400, 1000, 256}, {200, 120, 120}, {200, 10, 80}, {1000, -500, 200},
	} {
		if got := c.liveMB * int64(collectorPercent(c.liveMB<<20, c.roomMB<<20)) / 100; got != c.wantMB {
			t.Errorf("%+v: got %d MB", c, got)
		}
	}
}
