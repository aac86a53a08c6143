package resolver

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// ipv4OnlyTTL bounds the caching of IPv4 addresses whose AAAA query failed.
const ipv4OnlyTTL = time.Minute

// askFamilies asks for IPv4 and IPv6 addresses apart, as some servers ignore one of the queries (RFC 4074).
func (r *Resolver) askFamilies(ctx context.Context, q question) finding {
	if !q.bothFamilies {
		v4 := r.askServers(ctx, q.host, lookForIPv4)
		if v4.asked && (len(v4.addrs) > 0 || v4.noSuchName || v4.failed()) {
			return v4
		}
		// The hosts file may have ::1 for the name, and a name with only IPv6 addresses does exist.
		return r.merge(v4, r.askServers(ctx, q.host, lookForIPv6))
	}

	found4, found6 := make(chan finding, 1), make(chan finding, 1)
	go func() { found4 <- r.askServers(ctx, q.host, lookForIPv4) }()
	go func() { found6 <- r.askServers(ctx, q.host, lookForIPv6) }()
	v4 := finding{asked: true, err: unanswered(q.host)}
	v6 := v4
	var enough <-chan time.Time
	for range 2 {
		select {
		case v4 = <-found4:
		case v6 = <-found6:
		case <-enough:
			return r.merge(v4, v6)
		}
		if len(v4.addrs) > 0 || len(v6.addrs) > 0 || v4.noSuchName {
			enough = time.After(r.timing.otherFamily)
		}
	}
	return r.merge(v4, v6)
}

func (r *Resolver) merge(v4, v6 finding) finding {
	switch has4, has6 := len(v4.addrs) > 0, len(v6.addrs) > 0; {
	case has4 && has6:
		addrs := slices.Concat(v4.addrs, v6.addrs)
		if r.ipv6() == publicIPv6 {
			addrs = slices.Concat(v6.addrs, v4.addrs)
		}
		return finding{addrs: addrs, ttl: min(v4.ttl, v6.ttl), asked: v4.asked}
	case has4:
		if v6.failed() {
			v4.ttl = min(v4.ttl, ipv4OnlyTTL)
		}
		return v4
	case has6:
		if v4.failed() { // the next try may need IPv4
			v6.ttl = 0
		}
		return v6
	case v4.noSuchName || v4.failed():
		return v4
	}
	return v6
}

// ipv6Reach is how far this machine's IPv6 addresses go.
type ipv6Reach int

const (
	noIPv6 ipv6Reach = iota
	privateIPv6
	publicIPv6
)

// ipv6Watch looks at the machine's addresses, at most once a minute.
type ipv6Watch struct {
	mu    sync.Mutex
	last  ipv6Reach
	until time.Time
}

func (w *ipv6Watch) reach() ipv6Reach {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now := time.Now(); now.After(w.until) {
		w.last, w.until = privateIPv6, now.Add(time.Minute) // when in doubt, ask for both
		if own, err := net.InterfaceAddrs(); err == nil {
			w.last = reachOf(own)
		}
	}
	return w.last
}

func reachOf(own []net.Addr) ipv6Reach {
	reach := noIPv6
	for _, addr := range own {
		prefix, _ := netip.ParsePrefix(addr.String())
		switch ip := prefix.Addr(); {
		case !ip.Is6() || !ip.IsGlobalUnicast():
		case ip.IsPrivate():
			reach = privateIPv6
		default:
			return publicIPv6
		}
	}
	return reach
}
