package httpfetch

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	// headStart is how long an address is tried alone before the next joins in.
	headStart = 250 * time.Millisecond
	// maxAddresses bounds the sockets that one name can make us open.
	maxAddresses = 8
)

// Deadlines and pings find dead peers, so TCP's keep-alive would only cost system calls.
var dialer = net.Dialer{KeepAlive: -1}

// dialOrigin connects to a server that has admitted the request.
func (x *exchange) dialOrigin(address string) (*net.TCPConn, error) {
	targets, err := x.targets(address, true)
	if err != nil {
		return nil, err
	}
	if err := x.admit(targets[0].Addr()); err != nil {
		return nil, err
	}
	socket, err := x.dial(address, targets)
	if err != nil || len(targets) == 1 {
		return socket, err
	}
	winner := remoteAddress(socket)
	if x.admitted(winner.Addr()) {
		return socket, nil
	}
	socket.Close() // the wait can be long, and the server may be full
	if err := x.admit(winner.Addr()); err != nil {
		return nil, err
	}
	return x.dial(address, []netip.AddrPort{winner})
}

func (x *exchange) dialProxy(address string, guarded bool) (*net.TCPConn, error) {
	targets, err := x.targets(address, guarded)
	if err != nil {
		return nil, err
	}
	return x.dial(address, targets)
}

func remoteAddress(socket *net.TCPConn) netip.AddrPort {
	remote := socket.RemoteAddr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(remote.Addr().Unmap(), remote.Port())
}

// targets resolves once, so that the very addresses that the guard passed are dialled.
func (x *exchange) targets(address string, guarded bool) ([]netip.AddrPort, error) {
	host, digits, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return nil, unsent(fmt.Errorf("%s has no valid port", address), task.KindConnect)
	}
	addrs, err := x.resolve(host)
	if err != nil {
		return nil, err
	}
	var targets []netip.AddrPort
	var refusal *task.Error
	for _, addr := range addrs {
		if guarded {
			if refusal = x.config.Guard.Check(host, addr); refusal != nil {
				continue
			}
		}
		targets = append(targets, netip.AddrPortFrom(addr.Unmap(), uint16(port)))
	}
	if len(targets) == 0 {
		return nil, refusal
	}
	return alternateFamilies(targets), nil
}

func (x *exchange) dial(address string, targets []netip.AddrPort) (*net.TCPConn, error) {
	began := time.Now()
	socket, err := race(x.watchdog.ctx, targets)
	x.result.Timing.Connect += millisecondsSince(began)
	switch {
	case err == nil:
		return socket, nil
	case exhausted(err):
		return nil, x.overloaded(err)
	}
	return nil, unsent(fmt.Errorf("connecting to %s: %w", address, rootCause(err)), task.KindConnect)
}

// alternateFamilies mixes IPv4 and IPv6, so that a broken family costs one head start.
func alternateFamilies(targets []netip.AddrPort) []netip.AddrPort {
	for i := 1; i < min(len(targets), maxAddresses); i++ {
		for j := i; j < len(targets); j++ {
			if targets[j].Addr().Is4() != targets[i-1].Addr().Is4() {
				targets[i], targets[j] = targets[j], targets[i]
				break
			}
		}
	}
	return targets[:min(len(targets), maxAddresses)]
}

// race returns the first connection made, or the error of the best address.
func race(ctx context.Context, targets []netip.AddrPort) (*net.TCPConn, error) {
	if len(targets) == 1 {
		// DialTCP would bind first, and a port bound that way serves no other host until
		// a minute after it closes: a broad crawl runs out of them.
		conn, err := dialer.DialContext(ctx, "tcp", targets[0].String())
		socket, _ := conn.(*net.TCPConn)
		return socket, err
	}
	type attempt struct {
		socket *net.TCPConn
		err    error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	firstFailed, others := make(chan struct{}), make(chan attempt, 1)
	go func() {
		var other attempt
		select {
		case <-time.After(headStart):
		case <-firstFailed:
		case <-ctx.Done():
		}
		if other.err = ctx.Err(); other.err == nil {
			if other.socket, other.err = race(ctx, targets[1:]); other.err == nil {
				cancel()
			}
		}
		others <- other
	}()
	socket, err := race(ctx, targets[:1])
	if err == nil {
		cancel()
	}
	close(firstFailed)
	switch other := <-others; {
	case err != nil && (other.err == nil || exhausted(other.err)):
		return other.socket, other.err
	case other.err == nil:
		other.socket.Close()
	}
	return socket, err
}
