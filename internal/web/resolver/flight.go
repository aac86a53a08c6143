package resolver

import (
	"context"
	"net"
	"net/netip"
	"time"
)

type question struct {
	host         string
	bothFamilies bool
}

// flight is a look-up in progress, shared by all who want it. It ends when the last of them leaves.
type flight struct {
	question
	waiters        int // guarded by Resolver.mu
	cancel         context.CancelFunc
	admitted, done chan struct{}
	found          finding // set before done is closed
}

// join returns the cached addresses, or else a flight that the caller must leave.
func (r *Resolver) join(q question) ([]netip.Addr, *flight) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if addrs := r.cache.get(q, time.Now()); addrs != nil {
		return addrs, nil
	}
	f := r.flights[q]
	if f == nil {
		ctx, cancel := context.WithCancel(context.Background())
		f = &flight{question: q, cancel: cancel, admitted: make(chan struct{}), done: make(chan struct{})}
		r.flights[q] = f
		go r.fly(ctx, f)
	}
	f.waiters++
	return nil, f
}

func (r *Resolver) leave(f *flight) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f.waiters--; f.waiters == 0 {
		f.cancel()
		r.forget(f)
	}
}

// forget needs r.mu.
func (r *Resolver) forget(f *flight) {
	if r.flights[f.question] == f {
		delete(r.flights, f.question)
	}
}

func (r *Resolver) fly(ctx context.Context, f *flight) {
	s := r.takeSlot(ctx)
	if s == nil {
		return
	}
	close(f.admitted)
	f.found = r.askFamilies(ctx, f.question)
	s.finish()
	if f.found.asked && !f.found.failed() {
		r.pacer.speedUp()
	}
	r.mu.Lock()
	r.cache.put(f.question, f.found.addrs, f.found.ttl, time.Now())
	r.forget(f)
	r.mu.Unlock()
	close(f.done)
}

// await returns what the flight found, which is a failure if patience runs out first.
func (r *Resolver) await(ctx context.Context, f *flight, queue, patience time.Duration) (_ finding, queued time.Duration, _ error) {
	began := time.Now()
	timer := time.NewTimer(queue)
	defer timer.Stop()
	select {
	case <-f.admitted:
	case <-timer.C:
		return finding{}, time.Since(began), overloaded("too many look-ups wait for the name servers", unanswered(f.host))
	case <-ctx.Done():
		return finding{}, time.Since(began), ctx.Err()
	}
	queued = time.Since(began)
	timer.Stop()
	if patience > 0 {
		timer.Reset(patience)
	}
	select {
	case <-f.done:
		return f.found, queued, nil
	case <-timer.C:
		return finding{asked: true, err: unanswered(f.host)}, queued, nil
	case <-ctx.Done():
		return finding{}, queued, ctx.Err()
	}
}

func unanswered(host string) *net.DNSError {
	return &net.DNSError{Err: "no answer came", Name: host, IsTimeout: true, IsTemporary: true}
}
