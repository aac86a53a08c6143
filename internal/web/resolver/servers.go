package resolver

import (
	"fmt"
	"net/netip"
	"strings"
)

const dnsPort = 53

// ParseServers reads the addresses of name servers, each with an optional port.
func ParseServers(entries []string) ([]netip.AddrPort, error) {
	var servers []netip.AddrPort
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		server, err := netip.ParseAddrPort(entry)
		if err != nil {
			server, err = netip.ParseAddrPort(fmt.Sprint(entry, ":", dnsPort))
		}
		if addr, notBare := netip.ParseAddr(entry); notBare == nil {
			server, err = netip.AddrPortFrom(addr, dnsPort), nil
		}
		if err != nil || server.Port() == 0 {
			return nil, fmt.Errorf("%q is not a name server's address, such as 192.0.2.1, 192.0.2.1:5353 or [2001:db8::1]:53", entry)
		}
		servers = append(servers, server)
	}
	return servers, nil
}
