//go:build linux

package main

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
	"fmt"
	"net"
	"os"
	"sync"
	"time"
)

// authorities give each site a certificate of its own, under chains with the key types of public authorities.
type authorities struct {
	issuers []issuer
	// issued has each address's *tls.Certificate.
	issued sync.Map
}

// issuer is an intermediate. Its leaves share a key, as making keys is slow.
type issuer struct {
	certificate  *x509.Certificate
	key, leafKey crypto.Signer
}

func newAuthorities(rootFile string) *authorities {
	ec := func(curve elliptic.Curve) crypto.Signer { return must(ecdsa.GenerateKey(curve, rand.Reader)) }
	rsaOf := func(bits int) crypto.Signer { return must(rsa.GenerateKey(rand.Reader, bits)) }
	a, rsa4096 := new(authorities), rsaOf(4096)
	var roots []byte
	for i, keys := range []struct{ root, intermediate, leaf crypto.Signer }{
		{rsa4096, rsaOf(2048), rsaOf(2048)},
		{rsa4096, ec(elliptic.P384()), ec(elliptic.P256())},
		{ec(elliptic.P384()), ec(elliptic.P256()), ec(elliptic.P256())},
	} {
		template := authorityTemplate(fmt.Sprint("Root ", i))
		root := sign(template, keys.root, template, keys.root)
		intermediate := sign(authorityTemplate(fmt.Sprint("Intermediate ", i)), keys.intermediate, root, keys.root)
		a.issuers = append(a.issuers, issuer{intermediate, keys.intermediate, keys.leaf})
		roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw})...)
	}
	check(os.WriteFile(rootFile, roots, 0o600))
	return a
}

func authorityTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
}

func sign(template *x509.Certificate, key crypto.Signer, by *x509.Certificate, byKey crypto.Signer) *x509.Certificate {
	return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, by, key.Public(), byKey))))
}

func (a *authorities) certify(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	address := hello.Conn.LocalAddr().(*net.TCPAddr).IP
	if chain, known := a.issued.Load(address.String()); known {
		return chain.(*tls.Certificate), nil
	}
	by := a.issuers[int(address[len(address)-1])%len(a.issuers)]
	leaf := sign(&x509.Certificate{NotAfter: by.certificate.NotAfter, IPAddresses: []net.IP{address}}, by.leafKey, by.certificate, by.key)
	chain := &tls.Certificate{Certificate: [][]byte{leaf.Raw, by.certificate.Raw}, PrivateKey: by.leafKey}
	a.issued.Store(address.String(), chain)
	return chain, nil
}
