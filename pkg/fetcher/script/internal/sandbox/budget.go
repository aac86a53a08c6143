package sandbox

import (
	"os"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// ExitOverBudget is the exit status of a child whose page has used up its CPUBudget.
const ExitOverBudget = 75

const budgetCheck = 25 * time.Millisecond

// budget ends the process once a page has used too much CPU. No engine can interrupt every native loop.
// A nil budget has no limit.
type budget struct {
	mu sync.Mutex
	// end is the process's CPU time at which it is spent.
	end   time.Duration
	timer *time.Timer
}

func startBudget(limit time.Duration) *budget {
	if limit <= 0 {
		return nil
	}
	b := &budget{end: cpuUsed() + limit}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.timer = time.AfterFunc(limit, b.check)
	return b
}

func (b *budget) check() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timer == nil {
		return
	}
	left := b.end - cpuUsed()
	if left <= 0 {
		os.Exit(ExitOverBudget)
	}
	b.timer.Reset(max(left, budgetCheck))
}

// exempt does work that does not count, and earns half as much again: it shows a page that costs a browser more too.
func (b *budget) exempt(work func()) {
	if b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		defer func(before time.Duration) { b.end += (cpuUsed() - before) * 3 / 2 }(cpuUsed())
	}
	work()
}

func (b *budget) stop() {
	if b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.timer.Stop()
		b.timer = nil
	}
}

// cpuUsed is zero where the system does not say, so that no budget is ever spent.
func cpuUsed() time.Duration {
	times, err := (&process.Process{Pid: int32(os.Getpid())}).Times()
	if err != nil {
		return 0
	}
	return time.Duration((times.User + times.System) * float64(time.Second))
}
