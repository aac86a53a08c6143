package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The memory for objects, stacks and garbage that a process aims to stay within.
const (
	WorkerMemory = 272 << 20
	// SeederMemory has room for a worker and NATS.
	SeederMemory = 640 << 20
)

// Between two collections the heap may grow by one and a half times what is live, up to mostAllowance
// and within the aim. It may always grow by leastAllowance, and by leastPercent.
const (
	leastAllowance = 80 << 20
	mostAllowance  = 256 << 20
	leastPercent   = 20
)

// RelaxCollector has a small heap collected less often, and a large one more. A fetcher holds little and
// allocates much, so by default it would collect dozens of times a second. GOGC and GOMEMLIMIT still rule.
func RelaxCollector(aim int64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	size := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	debug.SetGCPercent(collectorPercent(size(0)+size(1), aim-size(0)-size(2)))
	runtime.AddCleanup(new([32]byte), RelaxCollector, aim) // again after the next collection
}

// collectorPercent takes the bytes that GOGC is a share of, and those that are left of the aim.
func collectorPercent(live, room int64) int {
	const leastHeap = 4 << 20 // the runtime scales this floor by the percentage too
	live = max(live, leastHeap)
	allowance := max(min(live*3/2, mostAllowance, room), leastAllowance)
	return int(max(100*allowance/live, leastPercent))
}
