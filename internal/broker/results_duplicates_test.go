package broker

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// newForgetfulFixture makes NATS drop a repeated result for a moment only, in place of two minutes.
func newForgetfulFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.changeStream(f.conn.streamOf(resultsStream, "j"), func(c *jetstream.StreamConfig) { c.Duplicates = 100 * time.Millisecond })
	return f
}

// storeLate stores a second copy of a result.
func (f *fixture) storeLate(r *task.FetchResult) {
	testenv.Eventually(f, "NATS has forgotten the first copy", func() bool { return must(f.store(r)) })
}

func (f *fixture) removeDuplicates() {
	f.Helper()
	f.ok(f.Results.RemoveDuplicates(f.ctx, f.job))
	f.job = must(f.Jobs.Get(f.ctx, "j"))
}

func (f *fixture) resultIDs() string {
	var ids []string
	f.ok(f.Results.Skim(f.ctx, "j", ResultFilter{}, 0, math.MaxUint64, func(d Delivery) { ids = append(ids, d.ID) }))
	return strings.Join(ids, " ")
}

func TestLateDuplicatesGoWithTheirFailuresAndBodies(t *testing.T) {
	t.Parallel()
	f := newForgetfulFixture(t)
	f.changeJob(func(job *Job) { job.Added = 3 })
	must(f.store(withChunks(success("a"))))
	must(f.store(failure("b")))
	f.storeLate(withChunks(failure("a")))
	f.storeLate(success("b"))
	must(f.store(success("c")))
	inHand := must(task.DecodeResult(must(f.conn.get(f.ctx, f.conn.streamOf(resultsStream, "j"), query{Seq: 3})).Data))

	f.ok(f.Queue.Publish(f.ctx, parcels(1, 1)...))
	f.removeDuplicates()
	equal(t, "results while a task is left", f.resultIDs(), "a b a b c")

	f.ok(f.Queue.Delete(f.ctx, 1))
	stale := f.job
	f.removeDuplicates()
	f.ok(f.Results.RemoveDuplicates(f.ctx, stale))
	equal(t, "results", f.resultIDs(), "a b c")
	equal(t, "superseded", must(f.Jobs.Get(f.ctx, "j")).Superseded, 2)
	failures := must(f.Results.Tally(f.ctx, f.job, nil)).Failures
	equal(t, "failures", f.stored(failedStream), 1)
	equal(t, "the failure's result", must(f.Results.Failures(f.ctx, "j", failures[0], 0, 10))[0].Result, 2)
	equal(t, "calls once checked", f.calls(func() { f.ok(f.Results.RemoveDuplicates(f.ctx, f.job)) }), 1)

	f.ok(f.Bodies.Attach(f.ctx, inHand))
	equal(t, "body of a duplicate in a reader's hand", len(must(io.ReadAll(must(inHand.Page.OpenStored())))), 3*chunkBytes)
	f.ok(f.Bodies.ClearUploads(f.ctx, "j", 0))
	equal(t, "chunks", f.stored(bodiesStream), 3)
	equal(t, "the first copy's chunks", must(f.conn.get(f.ctx, f.conn.streamOf(bodiesStream, "j"), query{Last: "fetchpoint.>"})).Seq, 3)
}

func TestADuplicateStaysUncountedWhileItIsTheLastResult(t *testing.T) {
	t.Parallel()
	for _, outcome := range []task.Outcome{task.OK, task.NotModified, task.Failed} {
		f := newForgetfulFixture(t)
		f.changeJob(func(job *Job) { job.Added = 1 })
		must(f.store(success("a")))
		late := success("a")
		late.Outcome = outcome
		f.storeLate(late)
		f.removeDuplicates()
		equal(t, "results", f.resultIDs(), "a a")
		tally := must(f.Results.Tally(f.ctx, f.job, nil))
		equal(t, "stored, not modified and failed", fmt.Sprint(tally.Stored, tally.NotModified, tally.Failures), "1 0 []")
		equal(t, "calls once checked", f.calls(func() { f.ok(f.Results.RemoveDuplicates(f.ctx, f.job)) }), 1)

		f.changeJob(func(job *Job) { job.Added++ })
		must(f.store(success("b")))
		f.removeDuplicates()
		equal(t, "results later", f.resultIDs(), "a b")
		equal(t, "stored later", must(f.Results.Tally(f.ctx, f.job, nil)).Stored, 2)
		equal(t, "superseded", f.job.Superseded, 1)
	}
}

func TestAJobWithAsManyResultsAsTasksIsNotRead(t *testing.T) {
	t.Parallel()
	f := newForgetfulFixture(t)
	f.changeJob(func(job *Job) { job.Added = 1 })
	must(f.store(success("a")))
	equal(t, "calls", f.calls(func() { f.ok(f.Results.RemoveDuplicates(f.ctx, f.job)) }), 1)
}

func TestAnInterruptedRemovalCountsEachDuplicateOnce(t *testing.T) {
	t.Parallel()
	f := newForgetfulFixture(t)
	must(f.store(success("a")))
	f.storeLate(success("a"))
	must(f.store(success("b")))
	f.changeJob(func(job *Job) { job.Added, job.Superseded, job.DuplicatesCounted = 2, 1, 3 })
	f.removeDuplicates()
	equal(t, "results", f.resultIDs(), "a b")
	equal(t, "superseded", f.job.Superseded, 1)
}

func TestAnOpenJobIsNotReadFromItsStartAgain(t *testing.T) {
	t.Parallel()
	f := newForgetfulFixture(t)
	f.changeJob(func(job *Job) { job.Open = true })
	const results = 3 * duplicateLookBack
	data := must(task.AppendResult(nil, success("any")))
	for i := range results {
		msg := &nats.Msg{Subject: f.Namespace.ResultSubject("j", task.OK, "a.example"), Data: data}
		must(f.conn.jet.PublishMsgAsync(msg, jetstream.WithMsgID(strconv.Itoa(i)), jetstream.WithStallWait(testenv.Patience)))
	}
	<-f.conn.jet.PublishAsyncComplete()
	f.removeDuplicates()
	equal(t, "checked", f.job.DuplicatesRemoved, results)
	equal(t, "results", f.stored(resultsStream), results)

	f.storeLate(success(strconv.Itoa(results - 5)))
	before := f.conn.nc.Stats().InMsgs
	f.removeDuplicates()
	equal(t, "superseded", f.job.Superseded, 1)
	if read := f.conn.nc.Stats().InMsgs - before; read > 2*duplicateLookBack+100 {
		t.Errorf("%d messages were read", read)
	}
}

func TestAGroupEndsThoughADuplicateThatItHeldIsRemoved(t *testing.T) {
	t.Parallel()
	f := newForgetfulFixture(t)
	must(f.store(success("a")))
	f.storeLate(success("a"))
	must(f.store(success("b")))
	group := must(f.Results.JoinGroup(f.ctx, "j", "g", ResultFilter{}))
	var held []Leased
	for len(held) < 3 {
		held = append(held, must(group.Fetch(f.ctx, GroupBatch))...)
	}
	f.removeDuplicates()
	equal(t, "results", f.resultIDs(), "a b")
	f.ok(f.Results.Settle(f.ctx, "j", "g", []string{held[0].Receipt, held[2].Receipt}, Stored))
	testenv.Eventually(t, "the group is drained", func() bool { return must(group.Drained(f.ctx)) })
}
