package resolver

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/publicsuffix"
)

// finding is addresses, or why there are none.
type finding struct {
	addrs []netip.Addr
	ttl   time.Duration
	err   *net.DNSError
	// asked is false if the hosts file had the name, or if DNS cannot hold it.
	asked bool
	// noSuchName is NXDOMAIN, which speaks for both families.
	noSuchName bool
}

// failed reports whether the name servers were asked, and neither gave addresses nor denied them.
func (f finding) failed() bool { return f.asked && f.err != nil && !f.err.IsNotFound }

// lookFunc puts one question to Go's resolver.
type lookFunc func(ctx context.Context, stub *net.Resolver, host string) (finding, error)

var lookForIPv4, lookForIPv6 = lookFor("ip4"), lookFor("ip6")

func lookFor(network string) lookFunc {
	return func(ctx context.Context, stub *net.Resolver, host string) (finding, error) {
		addrs, err := stub.LookupNetIP(ctx, network, host)
		for i, addr := range addrs {
			addrs[i] = addr.Unmap()
		}
		return finding{addrs: addrs}, err
	}
}

// askServers asks the named servers in turn until one answers, or else leaves the choice to Go.
func (r *Resolver) askServers(ctx context.Context, host string, look lookFunc) (found finding) {
	servers := r.config.Servers
	if len(servers) == 0 {
		return r.ask(ctx, "", host, look)
	}
	first := int(r.preferred.Load())
	for turn := range servers {
		i := (first + turn) % len(servers)
		turnCtx, cancel := ctx, func() {}
		if turn < len(servers)-1 {
			turnCtx, cancel = context.WithTimeout(ctx, r.timing.nextServer)
		}
		found = r.ask(turnCtx, servers[i].String(), host, look)
		cancel()
		if !found.failed() {
			if turn > 0 {
				r.preferred.Store(int32(i))
			}
			break
		}
	}
	return found
}

// ask runs Go's resolver and listens in, as its results have no TTL and do not say who denied a name.
func (r *Resolver) ask(ctx context.Context, server, host string, look lookFunc) finding {
	heard := new(transcript)
	stub := &net.Resolver{PreferGo: true, StrictErrors: r.config.StrictErrors}
	stub.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		heard.begin()
		conn, err := r.config.Dial(ctx, network, cmp.Or(server, address))
		if err != nil {
			return nil, err
		}
		return tap(ctx, conn, heard, r.timing.resend), nil
	}
	found, err := look(ctx, stub, rooted(host))
	said := heard.summary()
	found.asked, found.ttl = said.asked || ctx.Err() != nil, said.ttl
	if err != nil {
		found.err = &net.DNSError{Err: "it has no address", Name: host}
		if cause, ok := errors.AsType[*net.DNSError](err); ok {
			found.err.Err, found.err.IsTemporary = cause.Err, cause.IsTemporary
			found.err.IsNotFound = cause.IsNotFound && said.conclusive
			if cause.IsTimeout {
				found.err = unanswered(host)
			} else if i := strings.LastIndex(cause.Err, ": "); i >= 0 { // drop the socket's addresses
				found.err.Err = "asking the name server" + cause.Err[i:]
			}
		}
		found.noSuchName = found.err.IsNotFound && !said.exists
	}
	if found.asked && !found.failed() {
		r.health.note(host, found)
	}
	return found
}

// rooted ends a name under a public top-level domain with a dot, which keeps it from the search
// domains. In a Kubernetes pod those would be asked first, at five times the queries.
func rooted(host string) string {
	dot := strings.LastIndexByte(host, '.')
	if dot <= 0 || dot == len(host)-1 {
		return host
	}
	top := host[dot+1:]
	if _, public := publicsuffix.PublicSuffix("name." + top); public || top == "test" || top == "example" || top == "invalid" {
		return host + "."
	}
	return host
}
