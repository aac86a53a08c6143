//go:build unix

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
	faultSeed   = flag.Uint64("seed", 1, "the seed of TestRandomFaults's schedule and tasks")
	workerLease = flag.Duration("lease", lease, "the lease of TestRandomFaults's workers")
)

// TestRandomFaults runs two fleets side by side: one on a single NATS server, and one on a cluster.
func TestRandomFaults(t *testing.T) {
	t.Parallel()
	onServer, onCluster := schedule(rand.New(rand.NewPCG(*faultSeed, 0)), *faultCount)
	var judging sync.Mutex
	var fleets sync.WaitGroup
	v := newVerdict()
	run := func(name string, replicas int, faults []fault) {
		t.Run(name, func(t *testing.T) {
			seed := *faultSeed*10 + uint64(replicas)
			r, random := startRig(t, seed, replicas), rand.New(rand.NewPCG(seed, 2))
			r.long = *faultCount > 0
			r.suffer(random, faults)
			record := r.finish()
			judging.Lock()
			defer judging.Unlock()
			sound := len(v.breaches) == 0
			if v.judge(record); sound && len(v.breaches) > 0 {
				t.Error("a promise was broken")
			}
		})
	}
	fleets.Go(func() { run("one server", 1, onServer) })
	fleets.Go(func() { run("cluster", 3, onCluster) })
	fleets.Wait()
	fmt.Printf("seed %d\n%s", *faultSeed, v)
}

// schedule gives the cluster a third of the faults, and in a third of those it loses a node.
func schedule(random *rand.Rand, count int) (onServer, onCluster []fault) {
	if count == 0 {
		all := deal(random, commonFaults, len(commonFaults))
		return all[5:], append([]fault{nodeLost}, all[:5]...)
	}
	clusterDeck := append(slices.Repeat([]fault{nodeLost}, len(commonFaults)/2), commonFaults...)
	return deal(random, commonFaults, count-count/3), deal(random, clusterDeck, count/3)
}
