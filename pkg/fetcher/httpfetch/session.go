package httpfetch

import (
	"crypto/tls"
	"net/netip"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/certs"
)

// peer is what a full handshake showed of a server. Sessions that descend from it inherit it.
type peer struct {
	// name is the host that the handshake was made for.
	name string
	// server is zero behind a proxy.
	server netip.Addr
	// verdict is zero unless the identity has a verifier.
	verdict certs.Verdict
	tls13   bool
}

// session is a TLS session that can be resumed.
type session struct {
	state *tls.ClientSessionState
	peer  peer
}

// sessionFor returns a session to offer a host: its own or, if it may share, one of its twin.
//
// A resumed handshake shows no certificate, so the first one's must still be good for this host.
// RFC 8446, section 4.6.1, allows another name on that condition. Earlier versions of TLS do not.
func (id *tlsIdentity) sessionFor(host string, server netip.Addr, mayShare bool) *session {
	for _, name := range [...]string{host, twinOf(host)} {
		s, found := id.sessions.Get(name)
		switch {
		case !found, id.verifier != nil && !s.peer.verdict.Covers(host, time.Now()):
		case s.peer.name == host, mayShare && s.peer.tls13 && s.peer.server == server:
			return s
		}
	}
	return nil
}

// forgetSessions is for a host that is done with. In a list of domains, their certificates would be a fifth of all live objects.
func (id *tlsIdentity) forgetSessions(host string) {
	id.sessions.Remove(host)
	id.sessions.Remove(twinOf(host))
}

// sessionSlot is the tls.ClientSessionCache of one connection.
type sessionSlot struct{ *tlsLayer }

func (s sessionSlot) Get(string) (*tls.ClientSessionState, bool) {
	if s.offered == nil {
		return nil, false
	}
	return s.offered.state, true
}

func (s sessionSlot) Put(_ string, state *tls.ClientSessionState) {
	if state == nil {
		s.identity.sessions.Remove(s.host)
		return
	}
	s.identity.sessions.Add(s.host, &session{state, s.peer})
}
