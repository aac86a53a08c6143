package executor

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

func TestResponsesWaitWhileManyResultsAreUnstored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackpressure(clock.System)
		var read atomic.Int32
		arrive := func(responses int) {
			for range responses {
				go func() {
					b.await(t.Context())
					read.Add(1)
				}()
			}
		}
		want := func(when string, responses int32) {
			t.Helper()
			if synctest.Wait(); read.Load() != responses {
				t.Errorf("%s, %d responses have been read, not %d", when, read.Load(), responses)
			}
		}
		for range mostUnstored + 1 {
			b.hold()
		}
		arrive(100)
		b.release()
		want("with no room", 0)
		b.release()
		want("with room", 100)
		b.hold()
		arrive(100)
		want("with no room again", 100)
		time.Sleep(longestUnread)
		want("after a long stall", 200)
	})
}
