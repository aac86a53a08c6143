package resolver

import (
	"context"
	"errors"
	"net"
	"os"
	"time"
)

// lengthPrefix is the bytes before each message on a stream.
const lengthPrefix = 2

// tap wraps the connection of one query, to add the exchange to a transcript when it closes.
// It also closes it when ctx ends, where Go's resolver would keep it until its timeout.
func tap(ctx context.Context, conn net.Conn, heard *transcript, resend time.Duration) net.Conn {
	t := tapped{Conn: conn, heard: heard, unwatch: context.AfterFunc(ctx, func() { conn.Close() })}
	if packets, ok := conn.(net.PacketConn); ok {
		return &packetTap{tapped: t, packets: packets, resend: resend}
	}
	return &streamTap{t}
}

type tapped struct {
	net.Conn
	heard        *transcript
	unwatch      func() bool
	query, reply []byte
}

func (t *tapped) Close() error {
	t.unwatch()
	t.heard.add(t.query, t.reply)
	return t.Conn.Close()
}

type streamTap struct{ tapped }

func (t *streamTap) Write(p []byte) (int, error) {
	t.query = append(t.query, p...)
	return t.Conn.Write(p)
}

func (t *streamTap) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	t.reply = append(t.reply, p[:n]...)
	return n, err
}

func (t *streamTap) Close() error {
	t.query, t.reply = t.query[min(lengthPrefix, len(t.query)):], t.reply[min(lengthPrefix, len(t.reply)):]
	return t.tapped.Close()
}

// packetTap also sends the query again while no reply comes, where Go's resolver would wait 5 s for a lost packet.
type packetTap struct {
	tapped
	packets  net.PacketConn
	resend   time.Duration
	deadline time.Time
}

func (t *packetTap) SetDeadline(deadline time.Time) error {
	t.deadline = deadline
	return nil // Read applies it
}

func (t *packetTap) Write(p []byte) (int, error) {
	t.query = append(t.query[:0], p...)
	return t.Conn.Write(p)
}

// Read keeps only the last packet: Go's resolver reads on past any that does not answer its query.
func (t *packetTap) Read(p []byte) (int, error) {
	for ; ; t.resend *= 2 {
		until := time.Now().Add(t.resend)
		last := !t.deadline.IsZero() && t.deadline.Before(until)
		if last {
			until = t.deadline
		}
		_ = t.SetReadDeadline(until) // it fails only if Read will
		n, err := t.Conn.Read(p)
		t.reply = append(t.reply[:0], p[:n]...)
		if last || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if _, err := t.Conn.Write(t.query); err != nil {
			return 0, err
		}
	}
}

// ReadFrom and WriteTo make it a net.PacketConn, by which Go's resolver tells UDP from TCP.
func (t *packetTap) ReadFrom(p []byte) (int, net.Addr, error)   { return t.packets.ReadFrom(p) }
func (t *packetTap) WriteTo(p []byte, to net.Addr) (int, error) { return t.packets.WriteTo(p, to) }
