package httpfetch

import (
	"container/list"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"
)

// route is all that two requests must have in common to share a connection.
type route struct {
	address string
	tls     *tlsIdentity // nil for plain HTTP
	// proxy has its credentials, and guarded says that its address was checked.
	proxy   string
	guarded bool
}

// needsHTTP1 reports whether the origin has refused HTTP/2.
func (r route) needsHTTP1() bool { return r.tls != nil && r.tls.http1Only.Contains(r.address) }

// conn is a connection to an origin. It serves one HTTP/1 request at a time, or many of HTTP/2.
type conn struct {
	key    route
	socket *net.TCPConn
	// server is the address dialled. It is zero behind a proxy.
	server netip.Addr
	// stream is the socket, under any layers of TLS.
	stream net.Conn
	// tls is the layer that reaches the origin, if there is one.
	tls       *tlsLayer
	http2     *http.ClientConn
	idleLimit time.Duration

	// The pool's lock guards the rest.
	users     int
	listed    bool
	retired   bool
	idleSince time.Time
	idlePlace *list.Element
	// pages counts the uses that led to no other.
	pages int
	// idleIn is the list that has idlePlace.
	idleIn *list.List
}

// close sends no TLS close_notify, which could block on a server that has stopped reading.
func (c *conn) close() {
	c.socket.Close()
	if c.http2 != nil {
		c.http2.Close()
	}
}

// quiet reports whether an idle HTTP/1 connection is still open, with nothing waiting to be read.
func (c *conn) quiet() bool {
	if c.stream != net.Conn(c.socket) && !silentUntil(c.stream, time.Unix(1, 0)) { // also finds bytes that TLS has buffered
		return false
	}
	return socketQuiet(c.socket)
}

func silentUntil(stream net.Conn, deadline time.Time) bool {
	if stream.SetReadDeadline(deadline) != nil {
		return false
	}
	_, err := stream.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded) && stream.SetReadDeadline(time.Time{}) == nil
}
