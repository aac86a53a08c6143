package httpfetch

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// responsesAtOnce may start before the rest of the program gets a turn.
const responsesAtOnce = 128

// turnstile keeps responses that come all together from being read faster than their results can be stored.
// Go would read every body into memory before it got round to the goroutines that pass them on.
type turnstile struct {
	mu     sync.RWMutex
	passed atomic.Uint32
}

// tryPass reports false if the caller must use pass.
func (t *turnstile) tryPass() bool {
	if !t.mu.TryRLock() {
		return false
	}
	defer t.mu.RUnlock()
	return t.passed.Add(1)%responsesAtOnce != 0
}

func (t *turnstile) pass() {
	t.mu.Lock()
	defer t.mu.Unlock()
	runtime.Gosched()
}
