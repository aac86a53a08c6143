//go:build unix

package httpfetch

import (
	"errors"
	"net"
	"syscall"
)

// socketQuiet tries a read, which does not block. A socket that yields anything is of no further use.
func socketQuiet(socket *net.TCPConn) (quiet bool) {
	control(socket, func(fd int) {
		var scrap [1]byte
		_, err := syscall.Read(fd, scrap[:])
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return quiet
}

// control does nothing for a socket that is closed.
func control(socket *net.TCPConn, use func(fd int)) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}
