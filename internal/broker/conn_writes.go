package broker

import (
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// writeTimeout ends a connection that takes no bytes.
	writeTimeout = 10 * time.Second
	// mostGathered is where a write waits for the connection.
	mostGathered = 256 << 10
)

// gatheringConn joins the writes of a busy program into few. nats.go sends each message as soon
// as its goroutine waits, which costs a system call and wakes the server for each one.
type gatheringConn struct {
	net.Conn

	mu      sync.Mutex
	changed sync.Cond
	waiting []byte
	// err has ended the sending.
	err error
}

func gatherWrites(to net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	c := &gatheringConn{Conn: to}
	c.changed.L = &c.mu
	go c.send()
	return c, nil
}

func (c *gatheringConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.waiting) >= mostGathered && c.err == nil {
		c.changed.Wait()
	}
	if c.err != nil {
		return 0, c.err
	}
	c.waiting = append(c.waiting, p...)
	c.changed.Broadcast()
	return len(p), nil
}

// SetWriteDeadline does nothing, as send has its own.
func (*gatheringConn) SetWriteDeadline(time.Time) error { return nil }

// Close drops what has not been sent.
func (c *gatheringConn) Close() error {
	c.fail(net.ErrClosed)
	return c.Conn.Close()
}

func (c *gatheringConn) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.err = err
	}
	c.changed.Broadcast()
}

func (c *gatheringConn) send() {
	var sending []byte
	for c.awaitBytes() {
		runtime.Gosched() // whatever else is ready to run may have a message too
		sending = c.take(sending[:0])
		_ = c.Conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // it fails only if Write will
		if _, err := c.Conn.Write(sending); err != nil {
			c.fail(err)
			c.Conn.Close() // so that the reader notices
		}
	}
}

func (c *gatheringConn) awaitBytes() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.waiting) == 0 && c.err == nil {
		c.changed.Wait()
	}
	return c.err == nil
}

func (c *gatheringConn) take(spare []byte) (waiting []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	waiting, c.waiting = c.waiting, spare
	c.changed.Broadcast()
	return waiting
}

// gatheringDialer makes a gatheringConn to a server, or to one in this process.
type gatheringDialer struct{ inProcess nats.InProcessConnProvider }

func (gatheringDialer) Dial(network, address string) (net.Conn, error) {
	return gatherWrites(net.DialTimeout(network, address, nats.DefaultTimeout))
}

func (d gatheringDialer) InProcessConn() (net.Conn, error) {
	return gatherWrites(d.inProcess.InProcessConn())
}
