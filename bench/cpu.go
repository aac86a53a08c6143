//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// contender returns its CPU time a page on a list of URLs, once it has checked what it stored.
type contender struct {
	name string
	run  func() float64
}

func perPage(cpu time.Duration, pages int) float64 {
	return float64(cpu.Microseconds()) / float64(pages)
}

func (b *bench) deepWork() workload {
	return workload{sites: evenly(100, b.sized(500)), shuffled: true}
}

func (b *bench) broadWork() workload { return workload{sites: evenly(b.sized(20_000), 2)} }

func (b *bench) deep()  { b.compareFleet(b.deepWork()) }
func (b *bench) broad() { b.compareFleet(b.broadWork()) }
func (b *bench) broadHTTPS() {
	b.compareFleet(workload{sites: evenly(b.sized(10_000), 2), https: true})
}

func (b *bench) list(w workload) (string, *expectation) {
	urls := b.otherURLs
	if urls == "" {
		urls = b.write(w)
	}
	return urls, b.expect(readURLs(urls))
}

func (b *bench) compareFleet(w workload) {
	urls, want := b.list(w)
	var parts cost
	contenders := []contender{{"Fetchpoint", func() float64 {
		f := b.startFleet("delay: 0s, robots: " + b.robotsMode())
		defer f.stop()
		f.startWorkers(1)
		parts = f.fetch(urls)
		want.verify("Fetchpoint", f.pages)
		return perPage(parts.total(), want.count)
	}}, b.colly(urls, want, "raw"), b.floor(urls, want)}
	if _, err := exec.LookPath("scrapy"); err == nil && b.withScrapy {
		contenders = append(contenders, b.scrapy(urls))
	}
	b.compare(want, contenders)
	fmt.Printf("  Fetchpoint's last run: %s\n", parts.perTask(want.count))
}

func (c cost) perTask(n int) string {
	return fmt.Sprintf("seeder %.1f, worker %.1f, NATS %.1f, Redis %.1f µs",
		perPage(c.seeder, n), perPage(c.workers, n), perPage(c.nats, n), perPage(c.redis, n))
}

func (b *bench) embedded() {
	urls, want := b.list(b.deepWork())
	b.compare(want, []contender{{"Fetchpoint", func() float64 {
		output := b.path("out.jsonl")
		cpu := b.runProfiled(command(b.path("seeder"), "fetch", "-q", "--allow-net", "loopback", "--delay", "0s", "--robots", b.robotsMode(), "-o", output, urls))
		want.verify("Fetchpoint", pagesIn(output, true))
		return perPage(cpu, want.count)
	}}, b.colly(urls, want, "jsonl")})
}

// compare runs the contenders in turn, round after round, so that a drift in the machine's speed hits all alike.
func (b *bench) compare(want *expectation, contenders []contender) {
	if !b.withPeers {
		contenders = contenders[:1]
	}
	runs := make([][]float64, len(contenders))
	for range b.rounds {
		for i, c := range contenders {
			b.origin.judge(0)
			runs[i] = append(runs[i], c.run())
		}
	}
	fmt.Printf("  %d pages of %d KB on average\n", want.count, want.bytes/int64(want.count)/1000)
	for i, c := range contenders {
		fmt.Printf("  %-15s %5.0f µs a page  %5.2f × Fetchpoint's  %.0f\n", c.name, median(runs[i]), median(runs[i])/median(runs[0]), runs[i])
	}
}

// relaxedCollector gives colly about the room for garbage that Fetchpoint gives itself.
const relaxedCollector = "GOGC=500"

func (b *bench) colly(urls string, want *expectation, format string) contender {
	return contender{"colly", func() float64 {
		peer := role("colly", urls, b.path("out"), b.robotsMode(), format)
		peer.Env = append(peer.Env, relaxedCollector)
		cpu := peer.run()
		want.verify("colly", pagesIn(b.path("out"), format == "jsonl"))
		return perPage(cpu, want.count)
	}}
}

func (b *bench) floor(urls string, want *expectation) contender {
	return contender{"net/http", func() float64 {
		cpu := role("net/http", urls, b.path("out")).run()
		if got := string(must(os.ReadFile(b.path("out")))); got != fmt.Sprint(want.bytes) {
			panic("net/http read " + got + " bytes, not " + fmt.Sprint(want.bytes))
		}
		return perPage(cpu, want.count)
	}}
}

// scrapy gets a part of the list, as it is slow, and is not charged for its start.
func (b *bench) scrapy(urls string) contender {
	all := readURLs(urls)
	part := all[:min(len(all), 4000)]
	want := b.expect(part)
	crawl := func(list []string) time.Duration {
		check(os.WriteFile(b.path("part.txt"), []byte(strings.Join(list, "\n")), 0o600))
		spider := command("scrapy", "runspider", "spider.py", "-a", "urls="+b.path("part.txt"), "-a", "output="+b.path("out"),
			"-L", "ERROR", "-s", fmt.Sprint("ROBOTSTXT_OBEY=", b.robots))
		spider.Env = append(spider.Env, "PYTHONDONTWRITEBYTECODE=1")
		return spider.run()
	}
	return contender{"Scrapy", func() float64 {
		start := crawl(nil)
		cpu := crawl(part) - start
		want.verify("Scrapy", pagesIn(b.path("out"), false))
		return perPage(cpu, want.count)
	}}
}
