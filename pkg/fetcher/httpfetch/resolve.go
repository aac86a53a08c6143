package httpfetch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	dns "github.com/ncruces/go-dns"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	dnsCacheEntries = 50_000
	dnsMaxTTL       = time.Hour
)

// Resolver finds the addresses of a host, best first. A *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// CachingResolver keeps each answer of parent's name servers for its TTL, an hour at most.
// A nil parent uses the system's.
func CachingResolver(parent *net.Resolver) Resolver {
	return dns.NewCachingResolver(parent, dns.MaxCacheEntries(dnsCacheEntries), dns.MaxCacheTTL(dnsMaxTTL))
}

func (x *exchange) resolve(host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	began := time.Now()
	addrs, err := x.config.Resolver.LookupNetIP(x.watchdog.ctx, "ip", host)
	x.result.Timing.DNS += millisecondsSince(began)
	switch lookup, _ := errors.AsType[*net.DNSError](err); {
	case err == nil && len(addrs) > 0:
		return addrs, nil
	case err == nil:
		err = errors.New("it has no address")
	case exhausted(err):
		return nil, x.overloaded(err)
	case lookup != nil:
		err = errors.New(lookup.Err)
	}
	return nil, unsent(fmt.Errorf("looking up %s: %w", host, err), task.KindDNS)
}
