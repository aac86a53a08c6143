package httpfetch

import (
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/certs"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// tlsLayer is one layer of TLS on a connection.
type tlsLayer struct {
	identity *tlsIdentity
	host     string
	offered  *session
	// peer is complete once the server's certificate has been accepted.
	peer peer
	// asked says that the server has asked for our certificate.
	asked atomic.Bool
	// opener is nil after the first handshake, so that an idle connection keeps no request alive.
	opener *exchange
}

func serverName(host string) string { return strings.TrimSuffix(host, ".") }

func (id *tlsIdentity) newLayer(host string, server netip.Addr, mayShare bool) *tlsLayer {
	host = serverName(host)
	return &tlsLayer{identity: id, host: host, offered: id.sessionFor(host, server, mayShare), peer: peer{name: host, server: server}}
}

// handshake puts a layer of TLS on the connection, and returns the protocol agreed.
func (x *exchange) handshake(c *conn, layer *tlsLayer, offerHTTP2 bool) (string, error) {
	config := layer.identity.config.Clone()
	config.ServerName, config.ClientSessionCache = layer.host, sessionSlot{layer}
	config.VerifyConnection, config.GetClientCertificate = layer.verify, layer.clientCertificate
	if offerHTTP2 {
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	secured := tls.Client(c.stream, config)
	began := time.Now()
	layer.opener = x
	err := secured.HandshakeContext(x.watchdog.ctx)
	x.result.Timing.TLS += millisecondsSince(began)
	shared := layer.offered != nil && layer.offered.peer.name != layer.host
	layer.opener, layer.offered = nil, nil
	switch {
	case err == nil:
		c.stream = secured
		return secured.ConnectionState().NegotiatedProtocol, nil
	case errors.Is(err, fetcher.ErrOverloaded):
		return "", err
	}
	failure := handshakeError(err, layer.asked.Load())
	if shared && !failure.Definite && x.watchdog.ctx.Err() == nil {
		return "", setbackError{failure, misdirected}
	}
	return "", failure
}

// verify runs before our own certificate or any data is sent. It does not run in
// a renegotiation, where crypto/tls demands the certificate of the first handshake.
func (l *tlsLayer) verify(state tls.ConnectionState) (err error) {
	if state.DidResume {
		l.peer = l.offered.peer
		return nil
	}
	l.peer.tls13 = state.Version >= tls.VersionTLS13
	verifier, sent := l.identity.verifier, state.PeerCertificates
	if verifier == nil {
		return nil
	}
	l.peer.verdict, err = verifier.Verify(sent, l.host, time.Now())
	// A proxy's issuer could be fetched only through that proxy.
	if x := l.opener; certs.Incomplete(sent, err) && !x.forIssuer && l.identity != x.tls.toProxy {
		l.peer.verdict, err = x.completeChain(verifier, sent, l.host)
	}
	return err
}

// clientCertificate returns our certificate if it suits the request, and else an empty one.
func (l *tlsLayer) clientCertificate(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
	l.asked.Store(true)
	if own := l.identity.config.Certificates; len(own) > 0 && request.SupportsCertificate(&own[0]) == nil {
		return &own[0], nil
	}
	return new(tls.Certificate), nil
}

// handshakeError describes a failed handshake. asked says that the server had asked for our certificate.
func handshakeError(err error, asked bool) *task.Error {
	// The error of a chain that could not be completed may wrap that of another connection.
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	if !unverified && hungUp(err) {
		return unsent(broken(err, task.KindReset, "during the TLS handshake"), task.KindReset)
	}
	message := strings.ToValidUTF8(err.Error(), "\uFFFD")
	if strings.HasSuffix(message, "x509: negative serial number") {
		message += " (to accept it, run with GODEBUG=x509negativeserial=1)"
	}
	return &task.Error{Kind: task.KindTLS, Message: message, Unsent: true, Definite: unverified || blamesCertificate(err, asked)}
}

// blamesCertificate reports whether either side refused the other's certificate.
// crypto/tls exports neither its alerts nor most of its errors, so this reads their text.
func blamesCertificate(err error, asked bool) bool {
	text := err.Error()
	if alert := remoteAlert(err); alert != nil && asked {
		// Before TLS 1.3 there is no alert for a missing certificate.
		switch alert.Error() {
		case "tls: handshake failure", "tls: access denied", "tls: error decrypting message":
			return true
		}
	}
	return strings.Contains(text, "certificate") && !strings.Contains(text, "unexpected handshake message")
}

// remoteAlert returns the server's TLS alert, or nil if err is not one.
func remoteAlert(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return op.Err
	}
	return nil
}
