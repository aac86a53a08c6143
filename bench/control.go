//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// settings times the commands for site settings, on a fleet that has many of them.
func (b *bench) settings() {
	f, count := b.startFleet("delay: 0s"), b.sized(50_000)
	defer f.stop()
	f.startWorkers(1)
	apply := func(first, count int) time.Duration {
		var text strings.Builder
		text.WriteString("sites:\n")
		for i := range count {
			fmt.Fprintf(&text, "  shop%d.example: {delay: %dms, headers: {X-Shop: '%d'}}\n", first+i, 100+i%900, i)
		}
		check(os.WriteFile(b.path("sites.yaml"), []byte(text.String()), 0o600))
		return timed(func() { f.seeder("sites", "apply", b.path("sites.yaml")).run() })
	}
	fmt.Printf("  sites apply of %d entries: %.2f s\n", count, apply(0, count).Seconds())
	fmt.Printf("  then sites show HOST: %.2f s\n", timed(func() { f.seeder("sites", "show", "shop7.example").run() }).Seconds())
	fmt.Printf("  then sites apply of one entry: %.2f s\n", apply(count, 1).Seconds())
}

// cancel times the end of a crawl that has found many URLs, while its worker is busy with them.
func (b *bench) cancel() {
	f, found := b.startFleet("delay: 0s, robots: ignore"), int64(b.sized(300_000))
	defer f.stop()
	f.startWorkers(1)
	f.seeder("add", "--job", job, "--depth", "99", "--max-pages", "100000000", b.urls("tree", 100)).run()
	await("the crawl has grown", func() bool {
		time.Sleep(time.Second / 4)
		return f.status().Left >= found
	})
	defer f.profile(f.workers[0], f.nats, f.redis)()
	before := f.status().Done
	took := timed(func() {
		f.seeder("cancel", "--job", job).run()
		f.seeder("status", "--job", job, "--wait").runToFailures()
	})
	fmt.Printf("  %.1f s from cancel until the last of %d results is stored\n", took.Seconds(), f.status().Done-before)
}
