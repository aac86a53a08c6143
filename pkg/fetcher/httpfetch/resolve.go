package httpfetch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/web/resolver"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Resolver finds the addresses of a host, best first. A *net.Resolver is one.
// A *net.DNSError with IsNotFound is taken as a name server's word that there are none, and an
// error that wraps fetcher.ErrOverloaded as no fault of the name.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// CachingResolver keeps the addresses that parent's name servers give for their TTL, an hour at
// most, and keeps no failure. It bounds the look-ups in flight. A nil parent uses the system's.
func CachingResolver(parent *net.Resolver) Resolver {
	if parent == nil {
		return resolver.New(resolver.Config{})
	}
	return resolver.New(resolver.Config{Dial: parent.Dial, StrictErrors: parent.StrictErrors})
}

func (x *exchange) resolve(host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	addrs, err := x.lookUp(host)
	lookup, _ := errors.AsType[*net.DNSError](err)
	switch {
	case err == nil && len(addrs) > 0:
		return addrs, nil
	case err == nil:
		err = errors.New("it has no address")
	case exhausted(err):
		return nil, x.overloaded(err)
	case errors.Is(err, fetcher.ErrOverloaded):
		return nil, err
	case lookup != nil:
		err = errors.New(lookup.Err)
	}
	cause := unsent(fmt.Errorf("looking up %s: %w", host, err), task.KindDNS)
	cause.Definite = lookup != nil && lookup.IsNotFound
	return nil, cause
}

// lookUp hands the running deadline over to our own resolver, which leaves out the wait for a
// slot, and says whose fault a silence is. Any other Resolver is simply cancelled.
func (x *exchange) lookUp(host string) ([]netip.Addr, error) {
	w := &x.watchdog
	own, ok := x.config.Resolver.(*resolver.Resolver)
	if !ok {
		defer func(began time.Time) { x.result.Timing.DNS += millisecondsSince(began) }(time.Now())
		return x.config.Resolver.LookupNetIP(w.ctx, "ip", host)
	}
	// A proxy may reach IPv6 addresses that this machine cannot, so the guard must see them.
	request := resolver.Request{Host: host, BothFamilies: x.via != nil, Patience: max(time.Until(w.due), 1)}
	var answer resolver.Answer
	var err error
	took := w.suspend(func() { answer, err = own.Lookup(w.ctx, request) })
	spent := took - answer.Queued
	x.result.Timing.DNS += float64(spent.Microseconds()) / 1000
	if err == nil {
		w.end, w.due = w.end.Add(-spent), w.due.Add(-spent)
		w.timer.Reset(time.Until(w.due))
	}
	return answer.Addrs, err
}
