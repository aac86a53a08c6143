// Package guard keeps fetches away from private networks. It judges addresses, not
// names, so that no spelling of a host and no DNS answer gets round it.
package guard

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"code.dny.dev/ssrf"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Loopback is the entry that allows 127.0.0.0/8 and ::1.
const Loopback = "loopback"

var (
	special  = ssrf.New()
	loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	everyV4  = netip.MustParsePrefix("0.0.0.0/0")
	everyV6  = netip.MustParsePrefix("::/0")
)

// Guard refuses every private or special-purpose address that it was not told
// to allow. A nil *Guard allows none of them.
type Guard struct{ allowed []netip.Prefix }

// New returns a guard that also allows some networks, each a CIDR, an address or Loopback.
func New(allow []string) (*Guard, error) {
	g := &Guard{}
	for _, entry := range allow {
		entry = strings.TrimSpace(entry)
		if entry == Loopback {
			g.allowed = append(g.allowed, loopback...)
			continue
		}
		network, err := netip.ParsePrefix(entry)
		if addr, notAddr := netip.ParseAddr(entry); notAddr == nil {
			network, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%q is not a network such as 10.0.0.0/8, an address, or %q", entry, Loopback)
		}
		if network.Addr().Is4In6() && network.Bits() >= 96 {
			network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
		}
		g.allowed = append(g.allowed, network.Masked())
	}
	return g, nil
}

// Check returns nil if addr, which host resolved to, may be dialled. Allowing the NAT64
// prefix opens only those of its addresses that stand for an allowed IPv4 address.
func (g *Guard) Check(host string, addr netip.Addr) *task.Error {
	addr = addr.Unmap().WithZone("")
	if !g.allows(addr) {
		return refusal(host, addr)
	}
	if ssrf.IPv6NAT64Prefix.Contains(addr) {
		return g.Check(host, netip.AddrFrom4([4]byte(addr.AsSlice()[12:])))
	}
	return nil
}

// Open reports whether both 0.0.0.0/0 and ::/0 are allowed, so that nothing needs checking.
func (g *Guard) Open() bool {
	return g != nil && slices.Contains(g.allowed, everyV4) && slices.Contains(g.allowed, everyV6)
}

func (g *Guard) allows(addr netip.Addr) bool {
	if g != nil && slices.ContainsFunc(g.allowed, func(network netip.Prefix) bool { return network.Contains(addr) }) {
		return true
	}
	return addr.IsValid() && special.SafeAddr(addr) == nil
}

func refusal(host string, addr netip.Addr) *task.Error {
	subject, entry := addr.String(), addr.String()
	if host != subject {
		subject = fmt.Sprintf("%s (%s)", host, addr)
	}
	switch {
	case addr.IsLoopback():
		entry = Loopback
	case ssrf.IPv6NAT64Prefix.Contains(addr):
		entry = ssrf.IPv6NAT64Prefix.String()
	}
	return &task.Error{
		Kind: task.KindPrivateAddress, Unsent: true,
		Message: subject + " is a private or reserved address; to allow it, pass --allow-net " + entry,
	}
}
