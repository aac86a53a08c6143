package certs

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"runtime"
	"slices"
	"time"
)

// platformVerifies is true where the system checks chains, by rules that this package cannot know.
const platformVerifies = runtime.GOOS == "darwin" || runtime.GOOS == "ios" || runtime.GOOS == "windows"

var (
	nameConstraints   = asn1.ObjectIdentifier{2, 5, 29, 30}
	policyConstraints = asn1.ObjectIdentifier{2, 5, 29, 36}
)

// issuer is an intermediate whose path to a root is valid, whichever leaf is below it.
//
// A leaf is then verified with the intermediate as its root. That checks the leaf, its signature
// and the intermediate's constraints on it. Further up, path lengths and key usages hold for any
// leaf if they held for one. Name and policy constraints do not, so paths with them are not kept.
type issuer struct {
	path   []*x509.Certificate
	asRoot *x509.CertPool
	valid  period
	// newest is when the leaf that proved the path began. A root may be distrusted for later ones.
	newest time.Time
}

// issuerOf returns the issuer in a verified chain, or nil if its other leaves need the whole check.
func issuerOf(chain []*x509.Certificate, longest period) *issuer {
	if platformVerifies || len(chain) < 3 || anyHas(chain, policyConstraints) || anyHas(chain[2:], nameConstraints) {
		return nil
	}
	path := slices.Clone(chain[1:])
	return &issuer{path: path, asRoot: poolOf(quickSigner(path[0])), valid: longest.within(path...), newest: chain[0].NotBefore}
}

// vouchesFor reports whether a leaf is surely valid. If not, it may still be.
func (by *issuer) vouchesFor(leaf *x509.Certificate, host string, now time.Time) bool {
	// crypto/x509 has rules of its own for a key that comes twice in a chain.
	sameKey := func(c *x509.Certificate) bool {
		return bytes.Equal(c.RawSubjectPublicKeyInfo, leaf.RawSubjectPublicKeyInfo)
	}
	if !by.valid.has(now) || leaf.NotBefore.After(by.newest) || has(leaf, policyConstraints) || slices.ContainsFunc(by.path, sameKey) {
		return false
	}
	_, err := leaf.Verify(x509.VerifyOptions{Roots: by.asRoot, DNSName: host, CurrentTime: now})
	return err == nil
}

func anyHas(chain []*x509.Certificate, extension asn1.ObjectIdentifier) bool {
	return slices.ContainsFunc(chain, func(c *x509.Certificate) bool { return has(c, extension) })
}

func has(c *x509.Certificate, extension asn1.ObjectIdentifier) bool {
	return slices.ContainsFunc(c.Extensions, func(e pkix.Extension) bool { return e.Id.Equal(extension) })
}
