package headroom

import (
	"log/slog"
	"math"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

func TestCrowdedComesAndGoesWithTheHeap(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	defer debug.SetMemoryLimit(math.MaxInt64)
	gauge := watch(t.Context(), 100<<20, slog.New(slog.DiscardHandler))
	if soft := debug.SetMemoryLimit(-1); soft != 80<<20 || gauge.Crowded() {
		t.Fatalf("the soft limit is %d, and Crowded %t", soft, gauge.Crowded())
	}
	ballast := make([]byte, 64<<20)
	testenv.Eventually(t, "memory is short", gauge.Crowded)
	runtime.KeepAlive(ballast)
	testenv.Eventually(t, "there is room again", func() bool { return !gauge.Crowded() })
}

func TestChildProcessesCount(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has containers")
	}
	before := usedByDescendants()
	(&testenv.Process{Path: "sleep", Args: []string{"600"}}).Start(t)
	testenv.Eventually(t, "the child is counted", func() bool { return usedByDescendants() > before })
	if g := (&Gauge{soft: 800, container: 1000}); g.short(100, 700) || !g.short(100, 800) {
		t.Error("the children's memory does not decide")
	}
	if new(Gauge).short(1<<40, 1<<40) {
		t.Error("memory is short with no limit")
	}
}
