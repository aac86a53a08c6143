//go:build linux

package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv/domainweb"
	"github.com/fetchpoint/fetchpoint/pkg/client"
)

// timeLeft sets what status says is left of a job beside what turns out to be.
func (b *bench) timeLeft() {
	f := b.startFleet("delay: 200ms")
	f.startWorkers(3)
	f.judgeTimeLeft("skew", b.write(b.skewWork()))
	f.stop()

	web := must(domainweb.Start(domainweb.Config{Sites: b.sized(10_000), Seed: b.seed, GzippedPages: b.origin.gzipped}))
	defer web.Close()
	check(os.WriteFile(b.path("names.txt"), web.List(), 0o600))
	check(os.WriteFile(b.path("roots.pem"), web.Roots, 0o600))
	f = b.startFleet("delay: 200ms")
	defer f.stop()
	worker := command(b.path("worker"), "--dns", web.NameServer)
	worker.Env = append(worker.Env, "SSL_CERT_FILE="+b.path("roots.pem"))
	f.join(worker)
	f.judgeTimeLeft("a domain list", b.path("names.txt"))
}

// judgeTimeLeft asks each second, from when a tenth is done. It leaves out the last five seconds, where one is a large error.
func (f *fleet) judgeTimeLeft(name, urls string) {
	f.seeder("add", "--job", job, urls).run()
	said := map[time.Time]float64{}
	for status := f.status(); status.Phase != client.Done; status = f.status() {
		if status.Done >= status.Total/10 {
			said[time.Now()] = *cmp.Or(status.SecondsLeft, new(0.0))
		}
		time.Sleep(time.Second)
	}
	ended, near := time.Now().Add(-time.Second/2), 0
	var ratios []float64
	for _, at := range slices.SortedFunc(maps.Keys(said), time.Time.Compare) {
		if truth := ended.Sub(at).Seconds(); truth > 5 {
			if ratios = append(ratios, said[at]/truth); math.Abs(said[at]-truth) <= truth/4 {
				near++
			}
		}
	}
	fmt.Printf("  %s: %d of %d answers are within a quarter of the truth. Each over the truth:\n  %.2f\n", name, near, len(ratios), ratios)
}
