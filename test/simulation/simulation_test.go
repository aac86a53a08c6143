package simulation

import (
	"flag"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 20, "how many seeds to run; with 1, the run's trace is shown")
	until     = flag.String("until", "", "stop at the first seed with a problem that has this text, and report no other")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(2000) // a run keeps little, and makes much garbage
	m.Run()
}

func TestPromises(t *testing.T) {
	var next, ran, faults, requests, failed atomic.Uint64
	maxFailures := uint64(10)
	if *until != "" {
		maxFailures = 1
	}
	var runners sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		runners.Go(func() {
			for n := next.Add(1) - 1; n < *seeds && failed.Load() < maxFailures; n = next.Add(1) - 1 {
				w := simulate(*firstSeed+n, *seeds == 1)
				ran.Add(1)
				faults.Add(uint64(w.faults))
				requests.Add(uint64(len(w.web.visits)))
				if w.log != nil {
					t.Log("\n", w.log)
				}
				w.problems = slices.DeleteFunc(w.problems, func(problem string) bool { return !strings.Contains(problem, *until) })
				if len(w.problems) > 0 {
					failed.Add(1)
					t.Errorf("-seed %d -seeds 1: %s", *firstSeed+n, strings.Join(w.problems[:min(len(w.problems), 3)], "\n"))
				}
			}
		})
	}
	runners.Wait()
	t.Logf("%d seeds, %d faults, %d requests", ran.Load(), faults.Load(), requests.Load())
}

func TestASeedReplaysExactly(t *testing.T) {
	traces := map[string]bool{}
	for seed := range min(*seeds/10+2, 50) {
		first, again := simulate(seed, true).log.String(), simulate(seed, true).log.String()
		if first != again {
			t.Fatalf("seed %d ran differently the second time", seed)
		}
		if traces[first] {
			t.Fatalf("seed %d ran as an earlier one did", seed)
		}
		traces[first] = true
	}
}
