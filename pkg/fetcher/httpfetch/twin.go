package httpfetch

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// twinOf returns a host name, or an address with its port, with "www." added or taken away.
// Many sites redirect from one to the other, on one machine with one certificate.
func twinOf(host string) string {
	if bare, found := strings.CutPrefix(host, "www."); found {
		return bare
	}
	return "www." + host
}

// mayShare reports whether the request may use a connection or a TLS session that was made for its twin.
// It must be repeatable, since the server may answer that it is misdirected.
func (x *exchange) mayShare(key route) bool {
	id := key.tls
	return id != nil && id.verifier != nil && len(id.config.Certificates) == 0 &&
		x.via == nil && x.Task.Repeatable() && !id.unshared.Contains(key.address)
}

// coalesce returns an HTTP/2 connection of the twin that may serve this request too, or nil.
// As in a browser, it must lead to an address of this host, with a certificate
// that covers it (RFC 9113, section 9.1.1).
func (x *exchange) coalesce(key route) (*conn, error) {
	if !x.mayShare(key) || key.needsHTTP1() {
		return nil, nil
	}
	twin := key
	twin.address = twinOf(key.address)
	host, _, _ := net.SplitHostPort(key.address)
	covers := func(c *conn) bool { return c.http2 != nil && c.tls.peer.verdict.Covers(host, time.Now()) }
	server, found := x.pool.serverOf(twin, covers)
	if !found {
		return nil, nil
	}
	x.watchdog.arm(connectDeadline, x.settings.Timeouts.Connect)
	targets, err := x.targets(key.address, true)
	if err != nil || !slices.ContainsFunc(targets, func(target netip.AddrPort) bool { return target.Addr() == server }) {
		return nil, err
	}
	if err := x.admit(server); err != nil {
		return nil, err
	}
	return x.pool.take(twin, true, func(c *conn) bool { return c.server == server && covers(c) }), nil
}

// sharing reports whether a connection rests on a handshake that was made for another name.
func (x *exchange) sharing(c *conn) bool {
	return c.key.tls != nil && c.tls.peer.name != serverName(x.URL.Host)
}
