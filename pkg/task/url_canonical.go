package task

import (
	"net/netip"
	"strconv"
	"strings"
)

// splitCanonical recognises a URL that WHATWG parsing would leave as it is, which most
// are, at a fortieth of the parser's cost. It drops a fragment, supplies a missing "/",
// and declines when in doubt.
func splitCanonical(raw string) (u URL, ok bool) {
	scheme, rest, _ := strings.Cut(raw, "://")
	if scheme != "http" && scheme != "https" || len(raw) > MaxURLBytes {
		return URL{}, false
	}
	authority, _, _ := strings.Cut(rest, "#")
	target := "/"
	if slash := strings.IndexByte(authority, '/'); slash >= 0 {
		authority, target = authority[:slash], authority[slash:]
	}
	host, port, hasPort := strings.Cut(authority, ":")
	u = URL{Scheme: scheme, Host: host, Port: port, Target: target}
	return u, canonicalHost(host) && (!hasPort || canonicalPort(port)) && canonicalTarget(u.Target)
}

func canonicalHost(host string) bool {
	if host == "" || len(host) > maxHostBytes {
		return false
	}
	for i := range len(host) {
		if c := host[i]; !isLower(c) && !isDigit(c) && c != '-' && c != '.' {
			return false
		}
	}
	// A host whose last label starts with a digit may be one of many spellings of an IPv4 address.
	if last := host[strings.LastIndexByte(host, '.')+1:]; last == "" || isDigit(last[0]) {
		_, err := netip.ParseAddr(host)
		return err == nil
	}
	return true
}

func canonicalPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return err == nil && port[0] != '0' && n != 80 && n != 443
}

func canonicalTarget(target string) bool {
	for i := range len(target) {
		switch c := target[i]; {
		case isLower(c), isDigit(c), 'A' <= c && c <= 'Z':
		case c == '/':
			if next := target[i+1:]; strings.HasPrefix(next, ".") || strings.HasPrefix(next, "%2e") ||
				strings.HasPrefix(next, "%2E") {
				return false // perhaps a dot segment
			}
		case strings.IndexByte("-._~!$&()*+,;=:@?%[]", c) < 0:
			return false
		}
	}
	return true
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
