//go:build linux

package main

import (
	"fmt"
	"time"
)

// sync compares NATS's own default with the shipped setting, which syncs each write.
func (b *bench) sync() {
	defer func() { b.syncing = false }()
	for _, w := range []struct {
		name string
		workload
	}{{"deep", b.deepWork()}, {"broad", b.broadWork()}} {
		urls, want := b.list(w.workload)
		var rates, costs [2][]float64
		for range b.rounds {
			for i := range rates {
				b.syncing = i == 1
				b.origin.judge(0)
				f := b.startFleet("delay: 0s, robots: " + b.robotsMode())
				f.startWorkers(1)
				began := time.Now()
				spent := f.fetch(urls)
				rates[i] = append(rates[i], float64(want.count)/time.Since(began).Seconds())
				costs[i] = append(costs[i], perPage(spent.total(), want.count))
				want.verify("Fetchpoint", f.pages)
				f.stop()
			}
		}
		fmt.Printf("  %-5s %5.0f pages a second at %.0f µs; syncing, %5.0f at %.0f µs (%.0f%%)\n", w.name,
			median(rates[0]), median(costs[0]), median(rates[1]), median(costs[1]), 100*median(rates[1])/median(rates[0]))
	}
}
