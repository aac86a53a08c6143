package broker

import (
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

func TestTheQuickestWriteIsFoundInAnyOrder(t *testing.T) {
	at := func(seq uint64, microseconds int64) *Message {
		return &Message{Seq: seq, Time: time.UnixMicro(microseconds)}
	}
	equal(t, "one busy moment", quickestWrite([]*Message{at(3, 5020), at(1, 0), at(2, 5000)}), 20*time.Microsecond)
	equal(t, "one message shows nothing", quickestWrite([]*Message{at(1, 0)}) < syncedWrite, false)
}

func TestAServerThatDoesNotSyncGetsNoGroups(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	testenv.Eventually(t, "a probe finds the writes quick", func() bool {
		f.conn.probeWrites(f.ctx)
		return f.conn.groups.quickWrites.Load()
	})
}
