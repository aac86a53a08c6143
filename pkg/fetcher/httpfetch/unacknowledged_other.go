//go:build !linux

package httpfetch

import "net"

// unacknowledged cannot tell here, so whatever was written may have arrived.
func unacknowledged(*net.TCPConn) int { return 0 }
