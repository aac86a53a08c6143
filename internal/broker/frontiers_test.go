package broker

import (
	"context"
	"encoding/binary"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// found returns a seed's visit that has found a range of pages.
func found(from, to, budget int) *frontier.Visit {
	var links []frontier.Link
	for i := from; i < to; i++ {
		url := "http://a.example/" + strconv.Itoa(i)
		links = append(links, frontier.Link{URL: url, Site: "a.example", Crawled: true, Task: func() *task.Task { return &task.Task{URL: url} }})
	}
	return &frontier.Visit{
		URL: "http://a.example/", Site: "a.example", Crawled: true, Budget: frontier.Budget{Pages: budget + 1},
		Links: func(frontier.Standing) []frontier.Link { return links },
	}
}

func (f *fixture) queuedTasks() (tasks int) {
	f.ok(f.conn.each(f.ctx, f.conn.tasksStream(), "fetchpoint.tasks.>", 1, func(m *Message) error {
		tasks += len(task.SplitParcel(m.Data))
		return nil
	}))
	return tasks
}

func TestWorkersAdmitEachURLOnceWithinTheBudget(t *testing.T) {
	t.Parallel()
	for budget, want := range map[int]int{1000: 105, 30: 30} {
		f := newFixture(t)
		var admitting errgroup.Group
		for _, b := range []*Broker{f.Broker, f.connect(Forever, nil)} {
			for i := range 20 {
				admitting.Go(func() error { return b.Frontiers.Admit(f.ctx, f.job, "crawl", found(5*i, 5*i+10, budget)) })
			}
		}
		f.ok(admitting.Wait())
		equal(t, "tasks", f.queuedTasks(), want)
		var leftOut int64
		for _, tally := range must(f.Frontiers.Report(f.ctx, "j", "")).LeftOut {
			leftOut += tally.Count
			equal(t, "examples", len(tally.Examples), 3)
		}
		equal(t, "left out", leftOut, int64(105-want))
	}
}

func TestAVisitCanFillManyBatches(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok(f.Frontiers.Admit(f.ctx, f.job, "crawl", found(0, 20_000, 15_000)))
	equal(t, "tasks", f.queuedTasks(), 15_000)
}

func TestASeenSetOfVersion1StillCounts(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	entry := binary.LittleEndian.AppendUint64([]byte("a nonce."), frontier.Hash("http://a.example/1"))
	must(f.conn.publish(f.ctx, "test", f.conn.tasksStream(), waitForRoom, &nats.Msg{Subject: "fetchpoint.frontier.j.crawl", Data: entry}))
	f.ok(f.Frontiers.Admit(f.ctx, f.job, "crawl", found(0, 3, 10)))
	equal(t, "tasks", f.queuedTasks(), 2)
}

func TestOneCallersEndDoesNotFailTheOthersInItsCommit(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.server.Kill()
	admit := func(ctx context.Context, page int) <-chan error {
		admitted := make(chan error, 1)
		go func() { admitted <- f.Frontiers.Admit(ctx, f.job, "crawl", found(page, page+1, 10)) }()
		return admitted
	}
	ctx, cancel := context.WithCancel(f.ctx)
	first, second, third := admit(ctx, 1), admit(f.ctx, 2), admit(ctx, 3)
	cancel()
	f.fails(<-first, context.Canceled) // whether it commits or waits, and with NATS away
	f.fails(<-third, context.Canceled)
	f.server.Restart(t)
	f.ok(<-second)
	f.ok(<-admit(f.ctx, 1))
	f.ok(<-admit(f.ctx, 3))
	equal(t, "tasks", f.queuedTasks(), 3)
}

func TestAJobThatIsMadeAnewHasSeenNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok(f.Frontiers.Admit(f.ctx, f.job, "crawl", found(0, 3, 10)))
	f.ok(f.Jobs.Remove(f.ctx, "j"))
	f.fails(f.Frontiers.Admit(f.ctx, f.job, "crawl", found(3, 4, 10)), ErrNoJob)
	f.fails(f.Jobs.MarkGrowing(f.ctx, "j"), ErrNoJob)
	f.ok(f.Frontiers.Admit(f.ctx, f.makeJob("j"), "crawl", found(0, 3, 10)))
	equal(t, "tasks", f.queuedTasks(), 3)
	f.ok(f.Jobs.MarkGrowing(f.ctx, "j"))
	equal(t, "grows", must(f.Jobs.Get(f.ctx, "j")).Grows, true)
}

func TestSeenSetsLeaveMemoryWhenIdleOrTooMany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, opened := seenSetCache{entries: map[seenSetKey]*cachedSeenSet{}}, 0
		use := func(i int) {
			cache.get(seenSetKey{name: strconv.Itoa(i)}, func() *seenSet { opened++; return nil })
			time.Sleep(time.Millisecond)
		}
		for i := range maxSeenSets + 1 {
			use(i)
			use(0)
		}
		equal(t, "opened", opened, maxSeenSets+1)
		use(1)
		equal(t, "opened, with the one that was idle for longest", opened, maxSeenSets+2)
		time.Sleep(seenSetIdle)
		use(0)
		equal(t, "kept", len(cache.entries), 1)
	})
}
