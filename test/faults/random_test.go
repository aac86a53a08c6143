//go:build linux

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

var (
	faultCount  = flag.Int("faults", 0, "how many faults TestRandomFaults injects; by default one of each kind")
	fleetCount  = flag.Int("fleets", 3, "how many fleets share the faults of a long run; every third is on a cluster")
	faultSeed   = flag.Uint64("seed", 1, "the seed of TestRandomFaults's schedule and tasks")
	workerLease = flag.Duration("lease", lease, "the lease of TestRandomFaults's workers")
)

// TestRandomFaults runs fleets side by side, on single NATS servers and on clusters.
func TestRandomFaults(t *testing.T) {
	t.Parallel()
	var judging sync.Mutex
	var fleets sync.WaitGroup
	v := newVerdict()
	run := func(number int, p plan) {
		t.Run(fmt.Sprintf("fleet %d on %d nodes", number, p.nodes), func(t *testing.T) {
			seed := *faultSeed*100 + uint64(number)
			r, random := startRig(t, seed, p.nodes), rand.New(rand.NewPCG(seed, 2))
			r.long = *faultCount > 0
			r.suffer(random, p.faults)
			record := r.finish()
			judging.Lock()
			defer judging.Unlock()
			sound := len(v.breaches) == 0
			if v.judge(record); sound && len(v.breaches) > 0 {
				t.Error("a promise was broken")
			}
		})
	}
	for i, p := range schedule(rand.New(rand.NewPCG(*faultSeed, 0)), *faultCount, *fleetCount) {
		fleets.Go(func() { run(i, p) })
	}
	fleets.Wait()
	fmt.Printf("seed %d\n%s", *faultSeed, v)
}

// plan is one fleet's part of a run.
type plan struct {
	nodes  int
	faults []fault
}

// schedule shares the faults out. In a quarter of its own, a cluster loses a node.
func schedule(random *rand.Rand, count, fleets int) (plans []plan) {
	if count == 0 {
		all := deal(random, commonFaults, len(commonFaults))
		return []plan{{1, all[5:13]}, {1, slices.Concat(all[13:], serverFaults)}, {3, append([]fault{nodeLost}, all[:5]...)}}
	}
	clusterDeck := append(slices.Repeat([]fault{nodeLost}, len(commonFaults)/3), commonFaults...)
	upTo := func(fleet int) int { return count * (2*fleet - fleet/3) / (2*fleets - fleets/3) } // a cluster takes twice as long over a fault
	for i := range fleets {
		share := upTo(i+1) - upTo(i)
		if i%3 == 2 {
			plans = append(plans, plan{3, deal(random, clusterDeck, share)})
		} else {
			plans = append(plans, plan{1, deal(random, slices.Concat(commonFaults, serverFaults), share)})
		}
	}
	return plans
}
