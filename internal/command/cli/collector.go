package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between two collections the heap may grow by one and a half times what is live, kept
// between the two allowances, or by leastPercent if that is more.
const (
	leastAllowance = 96 << 20
	mostAllowance  = 192 << 20
	leastPercent   = 25
)

// RelaxCollector has a small heap collected less often, and a large one more. A fetcher holds little and
// allocates much, so by default it would collect dozens of times a second. GOGC and GOMEMLIMIT still rule.
func RelaxCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(live)
	const leastHeap = 4 << 20 // the runtime scales this floor by the percentage too
	held := max(live[0].Value.Uint64()+live[1].Value.Uint64(), leastHeap)
	allowance := min(max(held*3/2, leastAllowance), mostAllowance)
	debug.SetGCPercent(int(max(100*allowance/held, leastPercent)))
	runtime.AddCleanup(new([32]byte), func(struct{}) { RelaxCollector() }, struct{}{}) // again after the next collection
}
