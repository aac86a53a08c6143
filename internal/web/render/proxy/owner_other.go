//go:build !linux

package proxy

import "net/netip"

func owner(_, _ netip.AddrPort) string { return "" }
