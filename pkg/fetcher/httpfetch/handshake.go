package httpfetch

import (
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// handshake puts a layer of TLS on the connection, and returns the protocol agreed.
func (x *exchange) handshake(c *conn, identity *tlsIdentity, host string) (string, error) {
	config := identity.config.Clone()
	config.ServerName = strings.TrimSuffix(host, ".")
	asked := new(bool)
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		*asked = true
		return identity.certificateFor(request), nil
	}
	secured := tls.Client(c.stream, config)
	began := time.Now()
	err := secured.HandshakeContext(x.watchdog.ctx)
	x.result.Timing.TLS += millisecondsSince(began)
	if err != nil {
		return "", handshakeError(err, *asked)
	}
	c.stream = secured
	return secured.ConnectionState().NegotiatedProtocol, nil
}

// handshakeError describes a failed handshake. asked says that the server had asked for our certificate.
func handshakeError(err error, asked bool) *task.Error {
	if hungUp(err) {
		return unsent(broken(err, task.KindReset, "during the TLS handshake"), task.KindReset)
	}
	return &task.Error{
		Kind: task.KindTLS, Message: strings.ToValidUTF8(err.Error(), "\uFFFD"),
		Unsent: true, Definite: blamesCertificate(err, asked),
	}
}

// blamesCertificate reports whether either side refused the other's certificate.
// crypto/tls exports neither its alerts nor most of its errors, so this reads their text.
func blamesCertificate(err error, asked bool) bool {
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		return true
	}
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
