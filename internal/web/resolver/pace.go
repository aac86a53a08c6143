package resolver

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// Paces are in look-ups a second.
const (
	firstPace, slowestPace, fastestPace = 100, 10, 2000
	// Each failure takes a tenth off, and each answer adds a little, so that few look-ups fail.
	paceFactor, paceStep = 0.9, 0.2
)

// pacer spaces look-ups out once the name servers have been overloaded. A bound on those in
// flight is no help against a server that limits its rate, as it refuses at once.
type pacer struct {
	gate chan struct{} // holds a value until the next look-up may start

	mu   sync.Mutex
	pace float64 // zero for no limit
}

// wait reports false if ctx ends first.
func (p *pacer) wait(ctx context.Context) bool {
	if p.interval() == 0 {
		return true
	}
	select {
	case p.gate <- struct{}{}:
		time.AfterFunc(p.interval(), func() { <-p.gate })
		return true
	case <-ctx.Done():
		return false
	}
}

func (p *pacer) interval() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pace == 0 {
		return 0
	}
	return time.Duration(float64(time.Second) / p.pace)
}

func (p *pacer) slowDown() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pace = max(cmp.Or(p.pace*paceFactor, firstPace), slowestPace)
}

func (p *pacer) speedUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pace > 0 && p.pace < fastestPace {
		p.pace += paceStep
	} else {
		p.pace = 0
	}
}
