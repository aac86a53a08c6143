// Package certs verifies servers' certificate chains without checking the same signatures
// again and again, and completes chains that lack an intermediate.
//
// crypto/x509 makes every decision. This package remembers what it has said, and speeds up its arithmetic.
package certs

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	mostChains  = 8192
	mostIssuers = 1024
	// trustFor bounds a verdict's life, as the verifiers of macOS and Windows also know of revocations.
	trustFor = time.Hour
)

// Verdict says that a leaf has a valid chain for a time. The zero Verdict covers nothing.
type Verdict struct {
	leaf  *x509.Certificate
	valid period
}

// Covers reports whether the leaf is good for a host at a time.
func (v Verdict) Covers(host string, now time.Time) bool {
	return v.leaf != nil && v.valid.has(now) && v.leaf.VerifyHostname(host) == nil
}

// period includes both its ends.
type period struct{ from, until time.Time }

func (p period) has(t time.Time) bool { return !t.Before(p.from) && !t.After(p.until) }

// within narrows p to when all of the certificates are valid.
func (p period) within(chain ...*x509.Certificate) period {
	for _, c := range chain {
		if c.NotBefore.After(p.from) {
			p.from = c.NotBefore
		}
		if c.NotAfter.Before(p.until) {
			p.until = c.NotAfter
		}
	}
	return p
}

type digest [sha256.Size]byte

// digestOf needs no separators, since DER states its own length.
func digestOf(first []byte, rest []*x509.Certificate) (sum digest) {
	hash := sha256.New()
	hash.Write(first)
	for _, c := range rest {
		hash.Write(c.Raw)
	}
	hash.Sum(sum[:0])
	return sum
}

// Verifier verifies chains against one pool of roots. It is safe for concurrent use.
type Verifier struct {
	roots *x509.CertPool
	// chains is keyed by all that a server sent.
	chains *lru.Cache[digest, period]
	// issuers is keyed by the name of the leaf's issuer, and the certificates after the leaf.
	issuers *lru.Cache[digest, *issuer]
}

// NewVerifier returns a Verifier that trusts roots, or the system's if that is nil.
func NewVerifier(roots *x509.CertPool) *Verifier {
	v := &Verifier{roots: roots}
	v.chains, _ = lru.New[digest, period](mostChains) // fails only for a size below one
	v.issuers, _ = lru.New[digest, *issuer](mostIssuers)
	return v
}

// Verify checks what a server sent, leaf first, as crypto/tls would.
// An error is a *tls.CertificateVerificationError.
func (v *Verifier) Verify(sent []*x509.Certificate, host string, now time.Time) (Verdict, error) {
	leaf, rest := sent[0], sent[1:]
	chainKey := digestOf(leaf.Raw, rest)
	if valid, known := v.chains.Get(chainKey); known {
		if verdict := (Verdict{leaf, valid}); verdict.Covers(host, now) {
			return verdict, nil
		}
	}

	issuerKey := digestOf(leaf.RawIssuer, rest)
	if by, known := v.issuers.Get(issuerKey); known && by.vouchesFor(leaf, host, now) {
		valid := by.valid.within(leaf)
		v.chains.Add(chainKey, valid)
		return Verdict{leaf, valid}, nil
	}

	options := x509.VerifyOptions{Roots: v.roots, Intermediates: poolOf(rest...), DNSName: host, CurrentTime: now}
	chains, err := leaf.Verify(options)
	if err != nil {
		return Verdict{}, &tls.CertificateVerificationError{UnverifiedCertificates: sent, Err: err}
	}
	longest := period{until: now.Add(trustFor)}
	if by := issuerOf(chains[0], longest); by != nil {
		v.issuers.Add(issuerKey, by)
	}
	valid := longest.within(chains[0]...)
	v.chains.Add(chainKey, valid)
	return Verdict{leaf, valid}, nil
}

func poolOf(certificates ...*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}
