package certs

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"slices"
)

const (
	mostInBundle = 8
	// mostRSABits is crypto/tls's limit. A huge key makes a signature costly to check.
	mostRSABits = 8192
)

// bundle is the start of a PKCS#7 SignedData (RFC 5652, section 5.1), as in a .p7c file.
type bundle struct {
	Type   asn1.ObjectIdentifier
	Signed struct {
		Version          int
		Digests, Content asn1.RawValue
		Certificates     asn1.RawValue `asn1:"tag:0"`
	} `asn1:"explicit,tag:0"`
}

// Parse reads what an issuer's URL serves: a certificate or a PKCS#7 bundle, in DER or PEM.
func Parse(data []byte) ([]*x509.Certificate, error) {
	if block, _ := pem.Decode(data); block != nil {
		data = block.Bytes
	}
	var b bundle
	if _, err := asn1.Unmarshal(data, &b); err == nil {
		data = b.Signed.Certificates.Bytes
	}
	found, err := x509.ParseCertificates(slices.Clone(data)) // they would keep a larger buffer alive
	found = slices.DeleteFunc(found, func(c *x509.Certificate) bool {
		key, isRSA := c.PublicKey.(*rsa.PublicKey)
		return isRSA && key.N.BitLen() > mostRSABits
	})
	if err != nil || len(found) == 0 {
		return nil, errors.New("the answer is not a certificate")
	}
	return slices.Clone(found[:min(len(found), mostInBundle)]), nil
}
