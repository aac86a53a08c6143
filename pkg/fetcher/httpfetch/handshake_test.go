package httpfetch

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestOnlyACertificateMakesAFailedHandshakeDefinite(t *testing.T) {
	failing := func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, errors.New("no") }
	garbled := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return &tls.Certificate{Certificate: [][]byte{[]byte("junk")}, PrivateKey: newKey()}, nil
	}
	for name, test := range map[string]struct {
		server   *tls.Config
		host     string
		definite bool
	}{
		"wrong name":        {&tls.Config{}, "wrong.test", true},
		"does not parse":    {&tls.Config{GetCertificate: garbled}, "example.com", true},
		"demands ours, 1.2": {&tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}, "example.com", true},
		"demands ours, 1.3": {&tls.Config{ClientAuth: tls.RequireAnyClientCert}, "example.com", true},
		"internal error":    {&tls.Config{GetConfigForClient: failing}, "example.com", false},
		"no common version": {&tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS10}, "example.com", false},
		"no common cipher": {
			&tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_RC4_128_SHA}}, "example.com", false,
		},
	} {
		c, o := newClient(t), newOrigin(t, hello)
		o.TLS = test.server
		_, err := c.do(&task.Task{URL: o.startTLS(c).as(test.host)})
		cause := task.AsError(err, "")
		equal(t, name+": "+cause.Message, cause.Kind, task.KindTLS)
		equal(t, name+": "+cause.Message, cause.Definite, test.definite)
	}

	plain := listen(t, func(conn net.Conn) {
		send(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
		silent(conn)
	})
	_, err := newClient(t).do(&task.Task{URL: "https://" + plain})
	equal(t, "not TLS", task.AsError(err, "").Kind, task.KindTLS)
	equal(t, "not TLS", task.AsError(err, "").Definite, false)
}
