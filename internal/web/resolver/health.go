package resolver

import (
	"context"
	"net"
	"sync"
	"time"
)

// health is what is known of the name servers, as opposed to any one name.
type health struct {
	mu           sync.Mutex
	lastAnswer   time.Time
	lastResolved string
	recoveredAt  time.Time
	// rootAnswers is false for servers that know only their own zones.
	rootAnswers bool
	checking    chan struct{} // closed when the check in progress ends
}

// note records a name server's answer, whether it had addresses or said that there are none.
func (h *health) note(host string, found finding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastAnswer = time.Now()
	if len(found.addrs) > 0 {
		h.lastResolved = host
	}
}

func (h *health) recovering() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Now().Before(h.recoveredAt)
}

func (h *health) answeredSince(moment time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.lastAnswer.After(moment)
}

// serversAreWell asks the name servers something that they should know. Other look-ups are no
// guide: at the end of a list only dead names are left, and an overloaded server still answers some.
func (r *Resolver) serversAreWell(ctx context.Context) bool {
	h := &r.health
	if h.recovering() {
		return false
	}
	h.mu.Lock()
	if h.checking == nil {
		h.checking = make(chan struct{})
		go r.check(h.rootAnswers, h.lastResolved)
	}
	checked := h.checking
	h.mu.Unlock()
	select {
	case <-checked:
		return !h.recovering()
	case <-ctx.Done():
		return false
	}
}

// check asks for the root's name servers, which every recursive resolver has at hand.
func (r *Resolver) check(rootAnswers bool, lastResolved string) {
	answers := func(host string, look lookFunc) bool {
		ctx, cancel := context.WithTimeout(context.Background(), r.timing.check)
		defer cancel()
		return !r.askServers(ctx, host, look).failed()
	}
	well := answers(".", func(ctx context.Context, stub *net.Resolver, root string) (finding, error) {
		_, err := stub.LookupNS(ctx, root)
		return finding{}, err
	})
	rootAnswers = rootAnswers || well
	if !rootAnswers && lastResolved != "" {
		well = answers(lastResolved, lookForIPv4)
	}

	h := &r.health
	h.mu.Lock()
	defer h.mu.Unlock()
	h.rootAnswers = rootAnswers
	if !well {
		h.recoveredAt = time.Now().Add(r.timing.recovery)
	}
	close(h.checking)
	h.checking = nil
}
