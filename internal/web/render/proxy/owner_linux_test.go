package proxy

import (
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"
	"testing"
)

func TestAConnectionsOwnerIsKnownWhileItIsOpen(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	user, dialer := os.Geteuid(), net.Dialer{}
	if user == 0 { // only root can make a socket for somebody else
		user = 4321
		dialer.Control = func(_, _ string, socket syscall.RawConn) (err error) {
			_ = socket.Control(func(fd uintptr) { err = syscall.Fchown(int(fd), user, user) })
			return err
		}
	}
	conn, err := dialer.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	client, server := netip.MustParseAddrPort(conn.LocalAddr().String()), netip.MustParseAddrPort(listener.Addr().String())
	if got := owner(client, server); got != strconv.Itoa(user) {
		t.Errorf("the owner is %q, not %d", got, user)
	}
	if conn.Close(); owner(client, server) != "" {
		t.Error("a closed connection still has an owner")
	}
}
