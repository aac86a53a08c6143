package testenv

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Relay passes TCP connections on to a loopback port, and can fail as a network does.
type Relay struct {
	Port int

	mu            sync.Mutex
	changed       *sync.Cond
	silent, reset bool
	perByte       atomic.Int64
	open          map[*net.TCPConn]bool
}

// StartRelay listens on a port of its own.
func StartRelay(t testing.TB, target int) *Relay {
	t.Helper()
	return StartRelayTo(t, func() (net.Conn, error) { return net.Dial("tcp", Address(target)) })
}

// StartRelayTo is StartRelay with its own way to make a TCP connection to the server.
func StartRelayTo(t testing.TB, dial func() (net.Conn, error)) *Relay {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{Port: listener.Addr().(*net.TCPAddr).Port, open: map[*net.TCPConn]bool{}}
	r.changed = sync.NewCond(&r.mu)
	t.Cleanup(func() {
		listener.Close()
		r.Reset()
	})
	go func() {
		for {
			client, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go r.serve(client, dial)
		}
	}()
	return r
}

// Reset breaks every connection, and each new one until Mend.
func (r *Relay) Reset() { r.set(false, true) }

// Silence holds back all bytes until Mend, which delivers them late.
func (r *Relay) Silence() { r.set(true, false) }

// Limit makes each connection as slow as a link of so many bytes a second.
func (r *Relay) Limit(bytes int) { r.perByte.Store(int64(time.Second) / int64(bytes)) }

// Mend ends a Reset or Silence.
func (r *Relay) Mend() { r.set(false, false) }

func (r *Relay) set(silent, reset bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.silent, r.reset = silent, reset
	if reset {
		for conn := range r.open {
			abort(conn)
		}
	}
	r.changed.Broadcast()
}

func abort(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // without it the close is merely orderly
	conn.Close()
}

// passes waits out a silence, and reports whether traffic may then pass.
func (r *Relay) passes(conn *net.TCPConn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.open[conn] = true; r.silent; {
		r.changed.Wait()
	}
	return !r.reset
}

func (r *Relay) drop(conn *net.TCPConn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.open, conn)
	abort(conn)
}

func (r *Relay) serve(client *net.TCPConn, dial func() (net.Conn, error)) {
	defer r.drop(client)
	if !r.passes(client) {
		return
	}
	conn, err := dial()
	if err != nil {
		return
	}
	server := conn.(*net.TCPConn)
	defer r.drop(server)
	var directions sync.WaitGroup
	directions.Go(func() { r.forward(client, server) })
	r.forward(server, client)
	directions.Wait()
}

func (r *Relay) forward(from, to *net.TCPConn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		time.Sleep(time.Duration(int64(n) * r.perByte.Load()))
		if !r.passes(from) || err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
