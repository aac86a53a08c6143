// Package resolver looks up host names for a crawler: very many, each about once, and many of
// them dead. Go's own resolver does the asking, so the hosts file, search domains and TCP work as
// usual. This package adds a cache, a bound on what the name servers are asked at once, and a
// verdict on whether a failure is the name's or the name servers'.
package resolver

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
)

// maxActive is under the 150 queries that dnsmasq, in many home routers, takes at once.
const maxActive = 128

// timing holds the waits, which tests change.
type timing struct {
	// resend is the wait before a query is sent again. It doubles each time.
	resend time.Duration
	// nextServer is how long a named server is asked before the next one is.
	nextServer time.Duration
	// otherFamily is how long the addresses of one family wait for those of the other.
	otherFamily time.Duration
	// slow is how long a look-up keeps others waiting while the name servers are well.
	slow time.Duration
	// check bounds a health check. It outlasts the 5 s that resolv.conf gives a dead server.
	check time.Duration
	// recovery is how long the name servers count as overloaded after a failed check.
	recovery time.Duration
	// lately is how recent an answer shows that overloaded servers are worth asking again.
	lately time.Duration
	// queue bounds the wait for a slot, and for overloaded servers that still answer some.
	queue time.Duration
}

var defaultTiming = timing{
	resend: time.Second, nextServer: 2 * time.Second, otherFamily: 250 * time.Millisecond,
	slow: 250 * time.Millisecond, check: 7 * time.Second, recovery: 5 * time.Second,
	lately: 2 * time.Second, queue: 30 * time.Second,
}

// Config says whom a Resolver asks. The zero Config asks the system's name servers.
type Config struct {
	// Servers take the place of the system's. The one that last answered is asked first.
	Servers []netip.AddrPort
	// Dial and StrictErrors are as in net.Resolver.
	Dial         func(ctx context.Context, network, address string) (net.Conn, error)
	StrictErrors bool
}

// Resolver is safe for concurrent use, and needs no closing.
type Resolver struct {
	config    Config
	timing    timing
	ipv6      func() ipv6Reach
	slots     chan struct{}
	preferred atomic.Int32 // an index of config.Servers
	health    health
	pacer     pacer

	mu      sync.Mutex
	cache   cache
	flights map[question]*flight
}

// New returns a Resolver.
func New(config Config) *Resolver {
	if config.Dial == nil {
		config.Dial = new(net.Dialer).DialContext
	}
	return &Resolver{
		config: config, timing: defaultTiming, ipv6: new(ipv6Watch).reach, pacer: pacer{gate: make(chan struct{}, 1)},
		slots: make(chan struct{}, maxActive), cache: cache{}, flights: map[question]*flight{},
	}
}

// Request is a name to look up.
type Request struct {
	Host string
	// BothFamilies asks for IPv6 addresses even if this machine cannot reach them.
	BothFamilies bool
	// Patience, if positive, bounds the wait for an answer. It starts when the look-up has a slot.
	Patience time.Duration
}

// Answer is the outcome of a Request.
type Answer struct {
	// Addrs are best first. They are shared, and must not be changed.
	Addrs []netip.Addr
	// Queued is the time spent waiting for a slot, or lost to overloaded servers.
	Queued time.Duration
}

// Lookup finds a host's addresses. An error is ctx's, or wraps fetcher.ErrOverloaded if the name
// servers fail for other names too, or else is a *net.DNSError, whose IsNotFound is set only if
// a name server said so. Failures are never cached, so asking again really asks.
func (r *Resolver) Lookup(ctx context.Context, request Request) (Answer, error) {
	return r.lookup(ctx, question{request.Host, request.BothFamilies || r.ipv6() != noIPv6}, request.Patience)
}

func (r *Resolver) lookup(ctx context.Context, q question, patience time.Duration) (Answer, error) {
	for began := time.Now(); ; {
		lost := time.Since(began)
		cached, f := r.join(q)
		if f == nil {
			return Answer{Addrs: cached, Queued: lost}, nil
		}
		found, queued, err := r.await(ctx, f, r.timing.queue-lost, patience)
		r.leave(f)
		answer := Answer{Addrs: found.addrs, Queued: lost + queued}
		switch {
		case err != nil || found.err == nil:
			return answer, err
		case !found.failed() || r.serversAreWell(ctx):
			return answer, found.err
		case ctx.Err() != nil:
			return answer, ctx.Err()
		}
		r.pacer.slowDown()
		if !r.health.answeredSince(time.Now().Add(-r.timing.lately)) || time.Since(began) >= r.timing.queue {
			return answer, overloaded("the name servers fail for other names too", found.err)
		}
	}
}

// LookupNetIP is Lookup in the form of net.Resolver's method.
func (r *Resolver) LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error) {
	if network != "ip" && network != "ip4" && network != "ip6" {
		return nil, net.UnknownNetworkError(network)
	}
	answer, err := r.lookup(ctx, question{host, network != "ip4"}, 0)
	if err != nil {
		return nil, err
	}
	addrs := slices.DeleteFunc(slices.Clone(answer.Addrs), func(addr netip.Addr) bool {
		return network != "ip" && addr.Is4() != (network == "ip4")
	})
	if len(addrs) == 0 {
		return nil, &net.AddrError{Err: "no suitable address found", Addr: host}
	}
	return addrs, nil
}

func overloaded(why string, cause *net.DNSError) error {
	return fmt.Errorf("%w: %s (see --dns): %w", fetcher.ErrOverloaded, why, cause)
}
