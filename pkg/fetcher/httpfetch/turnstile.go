package httpfetch

import (
	"runtime"
	"sync"
)

// responsesAtOnce may start before the rest of the program gets a turn.
const responsesAtOnce = 128

// turnstile keeps responses that come all together from being read faster than their results can be stored.
// Go would read every body into memory before it got round to the goroutines that pass them on.
type turnstile struct {
	mu     sync.Mutex
	passed int
}

func (t *turnstile) pass() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.passed++; t.passed%responsesAtOnce == 0 {
		runtime.Gosched()
	}
}
