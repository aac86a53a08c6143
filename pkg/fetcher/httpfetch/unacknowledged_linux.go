package httpfetch

import (
	"net"

	"golang.org/x/sys/unix"
)

// unacknowledged counts the bytes written that the peer has not confirmed receiving.
func unacknowledged(socket *net.TCPConn) (bytes int) {
	control(socket, func(fd int) {
		if count, err := unix.IoctlGetUint32(fd, unix.SIOCOUTQ); err == nil {
			bytes = int(count)
		}
	})
	return bytes
}
