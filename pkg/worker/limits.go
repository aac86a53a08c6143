package worker

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/shirou/gopsutil/v4/mem"

	"github.com/fetchpoint/fetchpoint/internal/executor"
)

const (
	// leaseMemory is set aside for each lease. One that waits on a silent host uses a small part of it.
	leaseMemory  = 256 << 10
	maxLeases    = 50_000
	activeByCore = 1024
	// With more than runnableByCore goroutines waiting for each core, more work would only make requests time out.
	runnableByCore = 200
)

// limitsOf sizes a worker to its machine.
func limitsOf(config Config) executor.Limits {
	cores, leases := runtime.GOMAXPROCS(0), leaseLimit(memoryLimit(), descriptorLimit())
	return executor.Limits{
		Leases: leases, Active: min(activeByCore*cores, leases), Fetches: config.Fetches, RequestsPerSecond: config.RequestsPerSecond,
		Crowded: func() bool {
			return config.Crowded != nil && config.Crowded() || config.Fetches == 0 && runnableGoroutines() > runnableByCore*cores
		},
	}
}

// leaseLimit leaves half of the descriptors to idle connections, look-ups and temporary files.
func leaseLimit(memory, descriptors uint64) int {
	return int(max(min(memory/leaseMemory, descriptors/2, maxLeases), 16))
}

// memoryLimit is Go's soft limit, which follows a container's, or else the machine's memory.
func memoryLimit() uint64 {
	limit := uint64(debug.SetMemoryLimit(-1))
	if machine, err := mem.VirtualMemory(); err == nil {
		return min(limit, machine.Total)
	}
	return limit
}

func runnableGoroutines() int {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}
