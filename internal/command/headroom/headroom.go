// Package headroom keeps a worker inside its container's memory limit.
package headroom

import (
	"context"
	"log/slog"
	"math"
	"os"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/time/rate"

	"github.com/fetchpoint/fetchpoint/internal/web/render/memory"
)

const (
	// softShare of the container is Go's soft limit. The rest is for sockets and child processes.
	softShare = 0.8
	// Past heldShare of the soft limit the collector has too little room to work in.
	heldShare = 0.7
	// fullShare of the container counts the script engines and browsers too.
	fullShare = 0.85

	sampleEvery = 100 * time.Millisecond
)

// Gauge says whether memory is short.
type Gauge struct {
	// soft is Go's limit and container the whole container's. Each is zero if there is none.
	soft, container int64
	crowded         atomic.Bool
}

// Watch sets Go's soft limit from the container's, unless GOMEMLIMIT has, and samples memory until ctx ends.
func Watch(ctx context.Context, log *slog.Logger) *Gauge {
	container, err := memlimit.FromCgroup()
	if err != nil || container >= math.MaxInt64 {
		container = 0
	}
	return watch(ctx, int64(container), log)
}

func watch(ctx context.Context, container int64, log *slog.Logger) *Gauge {
	soft, err := memlimit.Set(memlimit.WithRatio(softShare), memlimit.WithProvider(func() (uint64, error) {
		if container == 0 {
			return 0, memlimit.ErrNoLimit
		}
		return uint64(container), nil
	}))
	if err != nil {
		log.Warn("cannot set the memory limit", "error", err)
	}
	g := &Gauge{container: container}
	if soft < math.MaxInt64 {
		g.soft = soft
	}
	if g.soft+g.container > 0 {
		go g.sample(ctx, log)
	}
	return g
}

// Crowded reports whether memory was short at the last sample.
func (g *Gauge) Crowded() bool { return g.crowded.Load() }

func (g *Gauge) sample(ctx context.Context, log *slog.Logger) {
	var children int64
	eachSecond, warnings := rate.Sometimes{Interval: time.Second}, rate.Sometimes{Interval: time.Minute}
	for ticks := time.Tick(sampleEvery); ctx.Err() == nil; <-ticks {
		eachSecond.Do(func() {
			if g.container > 0 {
				children = usedByDescendants()
			}
			if g.Crowded() {
				runtime.GC() // a worker that holds back allocates too little to learn soon that there is room again
			}
		})
		held := heldByGo()
		if g.crowded.Store(g.short(held, children)); g.Crowded() {
			warnings.Do(func() {
				log.Warn("memory is short; taking less work", "held", held, "children", children, "go_limit", g.soft, "container_limit", g.container)
			})
		}
	}
}

func (g *Gauge) short(held, children int64) bool {
	return g.soft > 0 && float64(held) > heldShare*float64(g.soft) ||
		g.container > 0 && float64(held+children) > fullShare*float64(g.container)
}

// heldByGo is the memory that a collection would not free.
func heldByGo() (bytes int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}, {Name: "/memory/classes/metadata/other:bytes"},
	}
	metrics.Read(samples)
	for _, sample := range samples {
		bytes += int64(sample.Value.Uint64())
	}
	return bytes
}

func usedByDescendants() (bytes int64) {
	pids, _ := process.Pids() // with no list, only Go's own memory counts
	children := map[int32][]int32{}
	for _, pid := range pids {
		if parent, err := (&process.Process{Pid: pid}).Ppid(); err == nil {
			children[parent] = append(children[parent], pid)
		}
	}
	for family := children[int32(os.Getpid())]; len(family) > 0; family = append(family[1:], children[family[0]]...) {
		bytes += memory.Used(int(family[0]))
	}
	return bytes
}
