package httpfetch

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net/http"
	"time"
)

// authority is a root that a client trusts, and its intermediate.
type authority struct {
	intermediate *x509.Certificate
	key          crypto.Signer
}

func certificateFor(names ...string) *x509.Certificate {
	return &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: names[0]}, DNSNames: names,
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
}

func newAuthority(c *client) *authority {
	root, rootKey, middle, key := certificateFor("root"), newKey(), certificateFor("intermediate"), newKey()
	root.IsCA, root.BasicConstraintsValid, middle.IsCA, middle.BasicConstraintsValid = true, true, true, true
	trusted := must(x509.CreateCertificate(rand.Reader, root, root, rootKey.Public(), rootKey))
	c.TLS.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: trusted}))
	return &authority{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, middle, root, key.Public(), rootKey)))), key}
}

// issue returns a server's configuration, with the whole chain.
func (a *authority) issue(leaf *x509.Certificate) *tls.Config {
	key := newKey()
	der := must(x509.CreateCertificate(rand.Reader, leaf, a.intermediate, key.Public(), a.key))
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der, a.intermediate.Raw}, PrivateKey: key}}}
}

func (c *client) serveTLS(config *tls.Config, http2 bool, handler http.HandlerFunc) *origin {
	o := newOrigin(c.t, handler)
	o.TLS, o.EnableHTTP2 = config, http2
	o.StartTLS()
	return o
}
