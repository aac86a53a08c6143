//go:build linux

package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// through runs a workload on a new fleet, checks its pages, and returns what the origin saw and the first worker's peak memory.
func (b *bench) through(w workload, defaults string, delay time.Duration, workers int, args ...string) (verdict, float64) {
	f, urls := b.startFleet(defaults), b.write(w)
	defer f.stop()
	f.startWorkers(workers, args...)
	b.origin.judge(delay)
	f.fetch(urls)
	b.expect(readURLs(urls)).verify("Fetchpoint", f.pages)
	return b.origin.result(), f.workers[0].peakMB()
}

func (b *bench) skewWork() workload {
	return workload{sites: skewed(b.sized(1000), 100, 0.5, 2), waitMS: 20, shuffled: true}
}

func (b *bench) skew() {
	tooSoon := 0
	ratio := b.repeat(func() float64 {
		seen, _ := b.through(b.skewWork(), "delay: 200ms", 200*time.Millisecond, 3)
		tooSoon += seen.tooSoon
		return float64(seen.span()) / float64(seen.bound)
	})
	fmt.Printf("  three workers took %.3f × the least time that the busiest site allows; %d requests came too soon\n", ratio, tooSoon)
}

func (b *bench) scaleOut() {
	for _, shape := range []struct {
		name, defaults string
		sites          func(pages int) []int32
	}{
		{"many sites", "delay: 0s", func(pages int) []int32 { return evenly(pages/5, 5) }},
		{"one site", "delay: 0s, concurrency: 400", func(pages int) []int32 { return evenly(1, pages) }},
	} {
		rate := func(workers int) float64 {
			w := workload{sites: shape.sites(b.sized(2500) * workers), waitMS: 200, shuffled: true}
			seen, _ := b.through(w, shape.defaults+", robots: ignore", 0, workers, "--fetches", "50")
			return float64(seen.requests) / seen.span().Seconds()
		}
		one, four := b.repeat(func() float64 { return rate(1) }), b.repeat(func() float64 { return rate(4) })
		fmt.Printf("  %-10s  one worker %.0f pages a second, four %.0f: %.2f ×\n", shape.name, one, four, four/one)
	}
}

func (b *bench) inFlight() {
	n := b.sized(10_000)
	for _, https := range []bool{false, true} {
		w := workload{sites: evenly(n, 1), waitMS: 20_000, https: https}
		seen, peak := b.through(w, "robots: ignore", 0, 1, "--fetches", fmt.Sprint(n))
		fmt.Printf("  HTTPS %-5t  %d fetches at once: the worker peaked at %.0f MB\n", https, seen.mostOpen, peak)
	}
}

func (b *bench) add() {
	n := b.sized(1_000_000)
	for _, sites := range []int{100, max(n/20, 1)} {
		urls := b.write(workload{sites: evenly(sites, n/sites), shuffled: true})
		rate := b.repeat(func() float64 {
			f := b.startFleet("delay: 0s")
			defer f.stop()
			began := time.Now()
			f.seeder("add", "--job", job, urls).run()
			return float64(f.status().Total) / time.Since(began).Seconds()
		})
		fmt.Printf("  %d URLs, shuffled over %d sites: %.0f a second\n", n, sites, rate)
	}
}

func (b *bench) start() {
	url := readURLs(b.write(workload{sites: evenly(1, 1)}))[0]
	for _, flags := range [][]string{{"--delay", "0s"}, {}} {
		var times []float64
		for range 7 * b.rounds {
			began := time.Now()
			command(b.path("seeder"), append([]string{"fetch", "-q", "--allow-net", "loopback", url}, flags...)...).run()
			times = append(times, time.Since(began).Seconds()*1000)
		}
		fmt.Printf("  seeder fetch %s URL: %.0f ms from start to exit, robots.txt included\n", strings.Join(flags, " "), median(times))
	}
}

func (b *bench) latency() {
	f := b.startFleet("robots: ignore")
	defer f.stop()
	f.startWorkers(3)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	check(f.OpenJob(ctx, job, nil))
	arrived := make(chan task.Outcome)
	go f.Read(ctx, job, client.ReadOptions{Follow: true}, func(r *task.FetchResult) error { //nolint:errcheck // it ends with ctx
		arrived <- r.Outcome
		return nil
	})
	var times []float64
	for _, url := range readURLs(b.write(workload{sites: evenly(30*b.rounds, 1)})) {
		time.Sleep(70 * time.Millisecond) // so that the fleet is idle
		began := time.Now()
		check(f.Publish(ctx, job, task.Task{URL: url}))
		if outcome := <-arrived; outcome != task.OK {
			panic(url + " is " + string(outcome))
		}
		times = append(times, time.Since(began).Seconds()*1000)
	}
	fmt.Printf("  %.1f ms from publishing a task to reading its result, with three workers\n", median(times))
}
