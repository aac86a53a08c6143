//go:build linux

package main

import (
	"context"
	"fmt"
	"math"
	"net/http"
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
	time.Sleep(10 * time.Second)
	const span = 30 * time.Second
	before := f.cost()
	time.Sleep(span)
	spent := f.cost().minus(before)
	share := func(cpu time.Duration) float64 { return 100 * float64(cpu) / float64(span) }
	fmt.Printf("  with %d sites waiting, the worker uses %.2f%% of a core, Redis %.2f%% and NATS %.2f%%\n",
		sites, share(spent.workers), share(spent.redis), share(spent.nats))
}

// backlog queues a tenth of the work and then all of it, and compares the cost of a task.
func (b *bench) backlog() {
	for _, sites := range []int{b.sized(50_000), b.sized(500_000)} {
		b.drain(longTail(sites))
	}
}

// longTail has 20 tasks a site on average, and on the largest hundreds of times as many as on the smallest.
func longTail(sites int) workload {
	return workload{sites: skewed(sites, 8.2*math.Pow(float64(sites), 0.6), 0.6, 1), shuffled: true}
}

// million fetches real pages from a backlog. A group reads and checks them meanwhile, so that they need little disk.
func (b *bench) million() {
	f, urls := b.startFleet("delay: 0s, robots: ignore"), b.write(longTail(b.sized(50_600)))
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

func (b *bench) drain(w workload) {
	f, total := b.startFleet("delay: 0s, robots: ignore"), int64(len(w.sites))
	defer f.stop()
	adding, began := f.seeder("add", "--job", job, b.write(w)).start(), time.Now()
	seederPeak, added := 0.0, make(chan error, 1)
	go func() { added <- adding.Wait() }()
	await("all is queued", func() bool {
		seederPeak = max(seederPeak, adding.peakMB())
		return len(added) > 0
	})
	check(<-added)
	seeding := adding.ProcessState.UserTime() + adding.ProcessState.SystemTime()
	fmt.Printf("  %d tasks, queued in %.0f s by a seeder that peaked at %.0f MB\n", total, time.Since(began).Seconds(), seederPeak)

	f.nats.kill()
	began = time.Now()
	f.startNATS()
	f.status()
	fmt.Printf("    NATS answered %.1f s after kill -9 and a restart\n", time.Since(began).Seconds())

	f.join(role("null-worker"))
	start, began := f.cost(), time.Now()
	mark, marked, slowestStatus := start, int64(0), time.Duration(0)
	for fifth := int64(1); fifth <= 5; {
		time.Sleep(time.Second)
		done := must(f.Workers(context.Background()))[0].Results // far cheaper than a status, which would add to the cost
		if done < total*fifth/5 {
			continue
		}
		now, asked := f.cost(), time.Now()
		fmt.Printf("    up to %3d%%: %.0f µs a task\n", 100*done/total, perPage(now.minus(mark).total(), int(done-marked)))
		f.status()
		mark, marked, fifth, slowestStatus = now, done, 5*done/total+1, max(slowestStatus, time.Since(asked))
	}
	check(f.Wait(context.Background(), job))
	if status := f.status(); status.Outcomes[task.OK] != total {
		panic(fmt.Sprint("the outcomes are ", status.Outcomes))
	}
	spent := f.cost().minus(start)
	spent.seeder = seeding
	fmt.Printf("    all: %.0f µs a task in %.0f s (%s)\n", perPage(spent.total(), int(total)), time.Since(began).Seconds(), spent.perTask(int(total)))
	fmt.Printf("    peaks: worker %.0f MB, Redis %.0f MB, NATS %.0f MB; the slowest status took %.2f s\n",
		f.workers[0].peakMB(), f.redis.peakMB(), f.nats.peakMB(), slowestStatus.Seconds())
}
