//go:build !unix

package httpfetch

import (
	"net"
	"time"
)

func socketQuiet(socket *net.TCPConn) bool {
	return silentUntil(socket, time.Now().Add(time.Millisecond))
}
