//go:build linux

package main

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
	"github.com/fetchpoint/fetchpoint/pkg/worker/workercmd"
)

// nullDownloader answers at once, so that what is measured is the queue.
type nullDownloader struct{}

func (d nullDownloader) Open(fetcher.Site) (fetcher.PageFetcher, error) { return d, nil }
func (nullDownloader) Close() error                                     { return nil }

func (nullDownloader) Fetch(context.Context, *fetcher.Request) (*task.FetchResult, error) {
	return &task.FetchResult{Status: http.StatusOK}, nil
}

func runNullWorker([]string) {
	workercmd.Main(worker.Config{Downloaders: map[string]fetcher.Downloader{fetcher.HTTP: nullDownloader{}}})
}

func (b *bench) idle() {
	sites := b.sized(500_000)
	f := b.startFleet("delay: 1h, robots: ignore")
	defer f.stop()
	f.join(role("null-worker"))
	f.seeder("add", "--job", job, b.write(workload{sites: evenly(sites, 2)})).run()
	await("each site has had its first request", func() bool {
		time.Sleep(time.Second)
		return f.status().Done >= int64(sites)
	})
	f.reportIdle(fmt.Sprint(sites, " sites"))
}

// jobs measures a fleet whose many jobs all wait for not_before.
func (b *bench) jobs() {
	f, count := b.startFleet("delay: 0s, robots: ignore"), b.sized(2000)
	defer f.stop()
	f.join(role("null-worker"))
	f.addWaitingJobs(count)
	f.reportIdle(fmt.Sprint(count, " jobs"))
	status := b.repeat(func() float64 { return timed(func() { f.seeder("status").run() }).Seconds() })
	fetch := b.repeat(func() float64 { return timed(func() { f.seeder("fetch", "http://127.250.0.1/small").run() }).Seconds() })
	fmt.Printf("  status takes %.2f s, and a fetch of one URL %.2f s; NATS peaked at %.0f MB\n", status, fetch, f.nats.peakMB())
}

func (f *fleet) addWaitingJobs(count int) {
	for i := range count {
		later := task.Task{URL: fmt.Sprintf("http://127.200.%d.%d/", i/250, 1+i%250), NotBefore: time.Now().Add(time.Hour)}
		check(f.Publish(context.Background(), fmt.Sprint("job-", i), later))
	}
}

func (f *fleet) reportIdle(waiting string) {
	const settle, span = 15 * time.Second, 40 * time.Second
	time.Sleep(settle)
	defer f.profile(f.workers[0], f.nats, f.redis)()
	before := f.cost()
	time.Sleep(span)
	spent := f.cost().minus(before)
	share := func(cpu time.Duration) float64 { return 100 * float64(cpu) / float64(span) }
	fmt.Printf("  with %s waiting, the worker uses %.2f%% of a core, Redis %.2f%% and NATS %.2f%%\n",
		waiting, share(spent.workers), share(spent.redis), share(spent.nats))
}

// backlog compares a list that fits in the working set with one a hundred times as long.
func (b *bench) backlog() {
	b.drain(longTail(50_000, 20), math.MaxInt64)
	b.drain(longTail(b.sized(10_000_000), 10.6), int64(b.sized(10_000_000)))
}

// longTail has about so many tasks a site on average, and on the largest thousands of times as many as on the smallest.
func longTail(sites int, average float64) workload {
	return workload{sites: skewed(sites, 0.41*average*math.Pow(float64(sites), 0.6), 0.6, 1), shuffled: true}
}

// million fetches real pages from a backlog. A group reads and checks them meanwhile, so that they need little disk.
func (b *bench) million() {
	f, urls := b.startFleet("delay: 0s, robots: ignore"), b.write(longTail(b.sized(50_600), 20))
	defer f.stop()
	want := b.expect(readURLs(urls))
	f.startWorkers(1)
	began := time.Now()
	f.seeder("add", "--job", job, "--keep", "acked", urls).run()
	want.verify("Fetchpoint", f.pagesAs(client.ReadOptions{Follow: true, Group: "check"}))
	fmt.Printf("  %d pages fetched and read back whole in %.0f s; the worker took %.0f µs a page\n",
		want.count, time.Since(began).Seconds(), perPage(f.cost().workers, want.count))
	fmt.Printf("  peaks: worker %.0f MB, Redis %.0f MB, NATS %.0f MB\n", f.workers[0].peakMB(), f.redis.peakMB(), f.nats.peakMB())
}

// drain queues a list, restarts NATS, and has one worker and one reader take at least so many tasks.
func (b *bench) drain(w workload, least int64) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	f, total := b.startFleet("delay: 0s, robots: ignore"), int64(len(w.sites))
	defer f.stop()
	seeding := f.addAndRestart(b.write(w), total)

	f.join(role("null-worker"))
	stopProfile := f.profile(f.workers[0], f.nats, f.redis)
	start, began := f.cost(), time.Now()
	var read atomic.Int64
	go f.Read(ctx, job, client.ReadOptions{Follow: true, Group: "count"}, func(r *task.FetchResult) error { //nolint:errcheck // the count shows a failure
		if r.Outcome == task.OK {
			read.Add(1)
		}
		return nil
	})
	least = min(least, total)
	mark, marked, slowestStatus, slowestStart := start, int64(0), time.Duration(0), time.Duration(0)
	var mostUnread int64
	for fifth := int64(1); fifth <= 5; fifth++ {
		for read.Load() < least*fifth/5 {
			time.Sleep(100 * time.Millisecond)
		}
		now, done, asked := f.cost(), read.Load(), time.Now()
		mostUnread = max(mostUnread, f.status().Done-done)
		if status := f.status(); status.Total != total {
			panic(fmt.Sprint("the status counts ", status.Total))
		}
		slowestStatus, asked = max(slowestStatus, time.Since(asked)), time.Now()
		f.seeder("fetch", "http://127.250.0.1/small").run()
		slowestStart = max(slowestStart, time.Since(asked))
		fmt.Printf("    up to %8d: %.0f µs a task\n", done, perPage(now.minus(mark).total(), int(done-marked)))
		mark, marked = now, done
	}
	stop()
	stopProfile()
	spent := mark.minus(start)
	spent.seeder = time.Duration(float64(seeding) * float64(marked) / float64(total))
	fmt.Printf("    all: %.0f µs a task in %.0f s (%s)\n", perPage(spent.total(), int(marked)), time.Since(began).Seconds(), spent.perTask(int(marked)))
	fmt.Printf("    the slowest status took %.2f s, and the slowest fetch of one URL beside it %.2f s\n", slowestStatus.Seconds(), slowestStart.Seconds())
	fmt.Printf("    the reader was at most %d results behind\n", mostUnread)
	for _, command := range []string{"cancel", "rm"} {
		began = time.Now()
		f.seeder(command, "--job", job).run()
		fmt.Printf("    %s took %.2f s\n", command, time.Since(began).Seconds())
	}
	fmt.Printf("    peaks: worker %.0f MB, Redis %.0f MB, NATS %.0f MB\n", f.workers[0].peakMB(), f.redis.peakMB(), f.nats.peakMB())
}

// addAndRestart returns the seeder's CPU time.
func (f *fleet) addAndRestart(urls string, total int64) time.Duration {
	adding, began := f.seeder("add", "--job", job, "--keep", "acked", urls).start(), time.Now()
	seederPeak, added := 0.0, make(chan error, 1)
	go func() { added <- adding.Wait() }()
	for len(added) == 0 {
		seederPeak = max(seederPeak, adding.peakMB())
		time.Sleep(50 * time.Millisecond)
	}
	check(<-added)
	stored := must(exec.Command("du", "-sm", f.store).Output())
	fmt.Printf("  %d tasks, queued at %.0f a second; peaks: seeder %.0f MB, NATS %.0f MB; %s MB on disk\n",
		total, float64(total)/time.Since(began).Seconds(), seederPeak, f.nats.peakMB(), strings.Fields(string(stored))[0])

	f.nats.kill()
	began = time.Now()
	f.startNATS()
	f.status()
	fmt.Printf("    NATS answered %.1f s after kill -9 and a restart\n", time.Since(began).Seconds())
	return adding.ProcessState.UserTime() + adding.ProcessState.SystemTime()
}
