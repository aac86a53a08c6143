// Package nameserver is a recursive resolver's stand-in on loopback, for tests and the benchmark.
package nameserver

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// maxPacket is the largest reply over UDP. A longer one is marked as truncated.
const maxPacket = 1232

// Query is one question. Name is in lower case, with no final dot, so the root's is empty.
type Query struct {
	Name string
	Type dnsmessage.Type
	ID   uint16
	From netip.AddrPort
}

// Reply is what a Query gets. The zero Reply says that the name exists, with no such record.
type Reply struct {
	// Addrs are sent if they are of the family asked for.
	Addrs []netip.Addr
	TTL   uint32
	// Alias, if set, puts a CNAME with AliasTTL before the addresses.
	Alias    string
	AliasTTL uint32
	Code     dnsmessage.RCode
	Silent   bool
	Delay    time.Duration
}

// The replies of a name that does not exist, of one whose servers are broken, and of one whose servers say nothing.
var (
	NoSuchName = Reply{Code: dnsmessage.RCodeNameError}
	Failure    = Reply{Code: dnsmessage.RCodeServerFailure}
	Silence    = Reply{Silent: true}
)

// Server answers over UDP and TCP.
type Server struct {
	Addr netip.AddrPort

	answer  func(Query) Reply
	packets *net.UDPConn
	streams net.Listener
	serving sync.WaitGroup
}

// Start listens at an address, whose port may be 0. It calls answer from many goroutines.
func Start(address string, answer func(Query) Reply) (_ *Server, err error) {
	s := &Server{answer: answer}
	for range 20 { // a free TCP port may be taken for UDP
		if s.streams, err = net.Listen("tcp", address); err != nil {
			return nil, err
		}
		s.Addr = netip.MustParseAddrPort(s.streams.Addr().String())
		if s.packets, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(s.Addr)); err == nil {
			_ = s.packets.SetReadBuffer(4 << 20) // the system may allow less
			s.serving.Go(s.servePackets)
			s.serving.Go(s.serveStreams)
			return s, nil
		}
		s.streams.Close()
	}
	return nil, err
}

// Close stops the server, and waits for the replies in progress.
func (s *Server) Close() error {
	defer s.serving.Wait()
	return errors.Join(s.packets.Close(), s.streams.Close())
}

func (s *Server) servePackets() {
	for {
		query := make([]byte, 512)
		n, from, err := s.packets.ReadFromUDPAddrPort(query)
		if err != nil {
			return
		}
		s.serving.Go(func() {
			if reply := s.reply(query[:n], from, maxPacket); reply != nil {
				_, _ = s.packets.WriteToUDPAddrPort(reply, from) // as good as lost
			}
		})
	}
}

func (s *Server) serveStreams() {
	for {
		conn, err := s.streams.Accept()
		if err != nil {
			return
		}
		s.serving.Go(func() {
			defer conn.Close()
			var size uint16
			if binary.Read(conn, binary.BigEndian, &size) != nil {
				return
			}
			query, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
			if reply := s.reply(query, netip.MustParseAddrPort(conn.RemoteAddr().String()), 1<<16-1); reply != nil {
				_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
			}
		})
	}
}

func (s *Server) reply(query []byte, from netip.AddrPort, limit int) []byte {
	var m dnsmessage.Message
	if m.Unpack(query) != nil || len(m.Questions) != 1 {
		return nil
	}
	asked := m.Questions[0]
	reply := s.answer(Query{strings.ToLower(strings.TrimSuffix(asked.Name.String(), ".")), asked.Type, m.ID, from})
	if reply.Silent {
		return nil
	}
	time.Sleep(reply.Delay)
	m.Response, m.RecursionAvailable, m.RCode, m.Additionals = true, true, reply.Code, nil
	m.Answers = reply.records(asked)
	packed, _ := m.Pack()
	if len(packed) > limit {
		m.Truncated, m.Answers = true, nil
		packed, _ = m.Pack()
	}
	return packed
}

func (r Reply) records(asked dnsmessage.Question) (records []dnsmessage.Resource) {
	owner := asked.Name
	add := func(ttl uint32, body dnsmessage.ResourceBody) {
		header := dnsmessage.ResourceHeader{Name: owner, Class: dnsmessage.ClassINET, TTL: ttl}
		records = append(records, dnsmessage.Resource{Header: header, Body: body})
	}
	if r.Alias != "" {
		target := dnsmessage.MustNewName(r.Alias + ".")
		add(r.AliasTTL, &dnsmessage.CNAMEResource{CNAME: target})
		owner = target
	}
	for _, addr := range r.Addrs {
		if addr.Is4() && asked.Type == dnsmessage.TypeA {
			add(r.TTL, &dnsmessage.AResource{A: addr.As4()})
		} else if addr.Is6() && asked.Type == dnsmessage.TypeAAAA {
			add(r.TTL, &dnsmessage.AAAAResource{AAAA: addr.As16()})
		}
	}
	return records
}
