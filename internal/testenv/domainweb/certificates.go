//go:build linux

package domainweb

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// issuerSite serves the intermediates that some sites leave out.
var issuerSite = &Site{Name: "issuer.test", addr: loopback(99, 0)}

// authority is an intermediate under a root of its own. Its leaves share a key, as making keys is slow.
type authority struct {
	intermediate *x509.Certificate
	key, leafKey crypto.Signer
}

// newAuthorities returns one with RSA keys and one with ECDSA keys, and their roots as PEM.
func newAuthorities() (authorities []*authority, roots []byte, _ error) {
	rsaRoot, err1 := rsa.GenerateKey(rand.Reader, 2048)
	rsaKey, err2 := rsa.GenerateKey(rand.Reader, 2048)
	ecRoot, err3 := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	ecKey, err4 := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	leafKey, err5 := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		return nil, nil, err
	}
	for i, keys := range []struct{ root, intermediate crypto.Signer }{{rsaRoot, rsaKey}, {ecRoot, ecKey}} {
		template := authorityTemplate(fmt.Sprint("Root ", i))
		root, err := sign(template, keys.root, template, keys.root)
		if err != nil {
			return nil, nil, err
		}
		intermediate, err := sign(authorityTemplate(fmt.Sprint("Intermediate ", i)), keys.intermediate, root, keys.root)
		if err != nil {
			return nil, nil, err
		}
		authorities = append(authorities, &authority{intermediate, keys.intermediate, leafKey})
		roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw})...)
	}
	return authorities, roots, nil
}

func authorityTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
}

func sign(template *x509.Certificate, key crypto.Signer, issuer *x509.Certificate, issuerKey crypto.Signer) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// certify issues a site's certificate at its first handshake.
func (w *Web) certify(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	s := w.Site(hello.ServerName)
	if s == nil {
		return nil, errors.New("no such site")
	}
	if chain, issued := w.leaves.Load(s); issued {
		return chain.(*tls.Certificate), nil
	}
	which := s.number % len(w.authorities)
	by := w.authorities[which]
	template := &x509.Certificate{
		DNSNames: []string{s.Name, "www." + s.Name}, NotAfter: by.intermediate.NotAfter,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IssuingCertificateURL: []string{fmt.Sprintf("http://%s:%d/%d", issuerSite.Name, w.plainPort, which)},
	}
	if s.Fate == Expired {
		template.NotAfter = time.Now().Add(-time.Hour)
	}
	leaf, err := sign(template, by.leafKey, by.intermediate, by.key)
	if err != nil {
		return nil, err
	}
	chain := &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: by.leafKey, Leaf: leaf}
	if s.Fate != NoIntermediate {
		chain.Certificate = append(chain.Certificate, by.intermediate.Raw)
	}
	w.leaves.Store(s, chain)
	return chain, nil
}

func (w *Web) serveIntermediate(out http.ResponseWriter, r *http.Request) {
	for which, by := range w.authorities {
		if r.URL.Path == fmt.Sprint("/", which) {
			_, _ = out.Write(by.intermediate.Raw) // the client may have gone
			return
		}
	}
	http.NotFound(out, r)
}
