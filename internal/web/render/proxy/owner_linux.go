package proxy

import (
	"encoding/binary"
	"net/netip"
	"strconv"

	"golang.org/x/sys/unix"
)

// diagSocket is the kernel's inet_diag_sockid. Ports and addresses are in network order.
type diagSocket struct {
	SourcePort, DestinationPort [2]byte
	Source, Destination         [16]byte
	Interface                   uint32
	Cookie                      uint64
}

type diagRequest struct {
	unix.NlMsghdr
	Family, Protocol uint8
	_                [2]byte
	States           uint32
	Socket           diagSocket
}

type diagAnswer struct {
	unix.NlMsghdr
	_          [4]byte
	Socket     diagSocket
	_          [12]byte
	UID, Inode uint32
}

// owner returns the user whose socket is at the client's end of a connection, or "" if that
// end is on another machine, closed, or unknown.
func owner(client, server netip.AddrPort) string {
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: ^uint32(0), Socket: diagSocket{Cookie: ^uint64(0)}}
	request.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if client.Addr().Unmap().Is4() {
		request.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request.Socket.SourcePort[:], client.Port())
	binary.BigEndian.PutUint16(request.Socket.DestinationPort[:], server.Port())
	copy(request.Socket.Source[:], client.Addr().Unmap().AsSlice())
	copy(request.Socket.Destination[:], server.Addr().Unmap().AsSlice())

	kernel, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return ""
	}
	defer unix.Close(kernel)
	message, _ := binary.Append(nil, binary.NativeEndian, request) // it has a fixed size
	if _, err := unix.Write(kernel, message); err != nil {
		return ""
	}
	var answer diagAnswer
	message = make([]byte, 4096)
	n, _, err := unix.Recvfrom(kernel, message, unix.MSG_DONTWAIT) // the kernel answers within the write
	if err == nil {
		_, err = binary.Decode(message[:n], binary.NativeEndian, &answer)
	}
	// With no such connection, the answer can be about a listener on the client's port.
	if err != nil || answer.Type != unix.SOCK_DIAG_BY_FAMILY || answer.Inode == 0 || answer.Socket.DestinationPort != request.Socket.DestinationPort {
		return ""
	}
	return strconv.FormatUint(uint64(answer.UID), 10)
}
