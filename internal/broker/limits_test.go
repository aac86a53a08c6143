package broker

import (
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestServersThatCanDeadlockAreRefused(t *testing.T) {
	for version, allowed := range map[string]bool{
		"2.10.27": false, "2.11.17": false, "2.12.0": false, "2.12.1": false, "2.12.3": true, "2.12.4-RC.5": true, "2.14.0": true, "3.0.0": true,
	} {
		equal(t, version+" is allowed", checkServerVersion(version) == nil, allowed)
	}
}

func TestInsufficientResourcesMeansFullOnlyForAWrite(t *testing.T) {
	err := &jetstream.APIError{Code: 503, ErrorCode: codeNoResources}
	equal(t, "a consumer that cannot be placed", fmt.Sprint(full(err), unplaced(err), transient(err)), "false true true")
	equal(t, "a publish", fmt.Sprint(full(asWriteError(err)), unplaced(asWriteError(err))), "true false")
}

func TestSubjectPatterns(t *testing.T) {
	for pattern, want := range map[string]bool{
		"a.b.c": true, "a.*.c": true, "a.>": true, "a.b.>": true, "a.b": false, "a.b.c.>": false, "a.*": false, "a.x.>": false,
	} {
		equal(t, pattern, matches(pattern, "a.b.c"), want)
	}
}

func TestResultsThatArriveTogetherShareACommit(t *testing.T) {
	t.Parallel()
	for _, takesBatches := range []bool{true, false} {
		f := newFixture(t)
		stream := f.conn.streamOf(resultsStream, "j")
		f.changeStream(stream, func(c *jetstream.StreamConfig) { c.AllowAtomicPublish = takesBatches })
		must(f.store(success("0")))
		storeTogether := func(from, to int) (firsts int) {
			var mu sync.Mutex
			var storing sync.WaitGroup
			f.conn.groups.quickWrites.Store(false)
			f.conn.groups.join(stream, nil)
			for i := from; i < to; i++ {
				storing.Go(func() {
					first := must(f.store(failure(strconv.Itoa(i))))
					mu.Lock()
					defer mu.Unlock()
					if first {
						firsts++
					}
				})
			}
			testenv.Eventually(t, "all wait", func() bool {
				f.conn.groups.mu.Lock()
				defer f.conn.groups.mu.Unlock()
				return len(f.conn.groups.waiting[stream]) == to-from
			})
			f.conn.passOn(stream)
			storing.Wait()
			return firsts
		}
		equal(t, "new results", storeTogether(1, 21), 20)
		last := must(must(f.conn.jet.Stream(f.ctx, stream)).GetMsg(f.ctx, 21))
		equal(t, "stored in a batch", last.Header.Get("Nats-Batch-Sequence") == "20", takesBatches)
		for _, record := range must(f.Results.Failures(f.ctx, "j", FailureCount{Outcome: task.Failed, Kind: task.KindStatus}, 0, 100)) {
			equal(t, "the result of a failure", must(task.DecodeResult(must(f.conn.get(f.ctx, stream, query{Seq: record.Result})).Data)).URL, record.URL)
		}
		if takesBatches {
			equal(t, "new results beside repeats", storeTogether(11, 31), 10)
			equal(t, "stored", f.stored(resultsStream), 31)
		}
	}
}

func TestARepeatedDeleteSparesANewerMessage(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok(f.Queue.Publish(f.ctx, parcels(1, 10)...))
	firstAttempt := time.Now()
	testenv.Eventually(t, "the clock has moved on", func() bool { return time.Since(firstAttempt) > time.Second })
	f.ok(f.Queue.Publish(f.ctx, parcels(1, 10)...))
	for seq, want := range map[uint64]bool{1: true, 2: false, 3: false} {
		equal(t, fmt.Sprint("message ", seq), must(f.conn.storedBefore(f.ctx, f.conn.tasksStream(), seq, firstAttempt)), want)
	}
	f.server.Kill()
	equal(t, "a worker's delete fails while NATS is away", f.Queue.Delete(f.ctx, 1) != nil && f.ctx.Err() == nil, true)
}

func TestFinishedParcelsAtTheFrontGoInOneCall(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok(f.Queue.Publish(f.ctx, parcels(10, 10)...))
	f.ok(f.Queue.Delete(f.ctx, 3))
	equal(t, "behind an unfinished one", must(f.Queue.DeleteFront(f.ctx, []uint64{2, 4})), 0)
	equal(t, "up to an unfinished one", must(f.Queue.DeleteFront(f.ctx, []uint64{1, 2, 4, 5, 7, 8})), 4)
	state := must(f.Queue.State(f.ctx))
	equal(t, "left", fmt.Sprint(state.FirstSeq, state.Msgs), "6 5")
}
