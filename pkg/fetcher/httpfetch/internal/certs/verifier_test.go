package certs

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"math/big"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func at(minutes int) time.Time { return epoch.Add(time.Duration(minutes) * time.Minute) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// holder is a certificate and its key.
type holder struct {
	*x509.Certificate
	key ed25519.PrivateKey
}

func keyOf(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(slices.Repeat([]byte{seed}, ed25519.SeedSize))
}

func template(name string, isCA bool) *x509.Certificate {
	c := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}, NotBefore: at(-100), NotAfter: at(1000),
		BasicConstraintsValid: true, IsCA: isCA, MaxPathLen: -1,
	}
	if !isCA {
		c.DNSNames = []string{name}
	}
	return c
}

// sign makes a certificate, which signs itself if parent is nil.
func sign(c *x509.Certificate, key ed25519.PrivateKey, parent *holder) *holder {
	if parent == nil {
		parent = &holder{c, key}
	}
	named := &x509.Certificate{Subject: parent.Subject} // so that the key may be a wrong one
	return &holder{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, c, named, key.Public(), parent.key)))), key}
}

var hosts = []string{"a.test", "www.a.test", "b.test"}

// rarely leaves most chains valid, so that the caches fill.
func rarely(t *rapid.T, what string) bool {
	return rapid.Uint64().Draw(t, what)*0x9E3779B97F4A7C15>>60 == 9
}

// oddTemplate draws a certificate that may have any trait that verification looks at.
func oddTemplate(t *rapid.T, name string, isCA bool) *x509.Certificate {
	c := template(name, isCA)
	extend := func(id asn1.ObjectIdentifier, value ...byte) {
		c.ExtraExtensions = append(c.ExtraExtensions, pkix.Extension{Id: id, Critical: true, Value: value})
	}
	c.Policies = []x509.OID{must(x509.OIDFromInts([]uint64{1, 2, 3}))}
	if rarely(t, "another policy") || !isCA && rarely(t, "a leaf's other policy") {
		c.Policies = []x509.OID{must(x509.OIDFromInts([]uint64{1, 2, 4}))}
	}
	if rarely(t, "requires a policy") {
		extend(policyConstraints, 0x30, 3, 0x80, 1, byte(rapid.IntRange(0, 2).Draw(t, "after")))
	}
	if rarely(t, "unknown extension") && rarely(t, "really") {
		extend(asn1.ObjectIdentifier{1, 2, 9}, 5, 0)
	}
	if rarely(t, "begins late") {
		c.NotBefore = at(rapid.IntRange(0, 20).Draw(t, "from"))
	}
	if rarely(t, "ends early") {
		c.NotAfter = at(rapid.IntRange(20, 40).Draw(t, "until"))
	}
	if rarely(t, "has a purpose") {
		purposes := []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageAny}
		c.ExtKeyUsage = []x509.ExtKeyUsage{rapid.SampledFrom(purposes).Draw(t, "purpose")}
	}
	if !isCA {
		c.DNSNames = rapid.SliceOfN(rapid.SampledFrom(hosts), 1, 2).Draw(t, "names")
		return c
	}
	c.DNSNames = hosts[:1]
	if rarely(t, "permits") {
		c.PermittedDNSDomains = []string{"a.test"}
	}
	if rarely(t, "excludes") {
		c.ExcludedDNSDomains = []string{"b.test"}
	}
	if rarely(t, "limits the path") {
		c.MaxPathLen = rapid.IntRange(0, 2).Draw(t, "length")
		c.MaxPathLenZero = c.MaxPathLen == 0
	} else if rarely(t, "cannot sign") {
		if c.IsCA = rapid.Bool().Draw(t, "is a CA"); c.IsCA {
			c.KeyUsage = x509.KeyUsageDigitalSignature
		}
	}
	return c
}

func TestVerifierAgreesWithCryptoX509(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			checkOneAuthority(t)
		}
	})
}

// checkOneAuthority shows one Verifier many leaves of one authority, at times that go back and forth.
func checkOneAuthority(t *rapid.T) {
	path := []*holder{sign(oddTemplate(t, "root", true), keyOf(0), nil)}
	roots := poolOf(path[0].Certificate)
	var tail []*x509.Certificate
	for level := range rapid.IntRange(1, 3).Draw(t, "intermediates") {
		name, key := fmt.Sprint("level ", level), keyOf(byte(level+1))
		if rarely(t, "cross-signed") {
			other := sign(oddTemplate(t, "other "+name, true), keyOf(byte(level+50)), nil)
			roots.AddCert(other.Certificate)
			tail = append(tail, sign(oddTemplate(t, name, true), key, other).Certificate)
		}
		path = append(path, sign(oddTemplate(t, name, true), key, path[level]))
		tail = append(tail, path[level+1].Certificate)
	}
	var leaves []*x509.Certificate
	for range 5 {
		c, key, parent := oddTemplate(t, "leaf", false), keyOf(100), *path[len(path)-1]
		switch {
		case rarely(t, "forged"):
			parent.key = keyOf(101)
		case rarely(t, "from higher up"):
			parent = *path[len(path)-2]
		case rarely(t, "poses as the root"):
			c.Subject, c.DNSNames, key = path[0].Subject, path[0].DNSNames, path[0].key
		}
		leaves = append(leaves, sign(c, key, &parent).Certificate)
	}

	verifier := NewVerifier(roots)
	for range 20 {
		leaf, rest := rapid.SampledFrom(leaves).Draw(t, "leaf"), tail
		if rarely(t, "incomplete") {
			rest = tail[1:]
		}
		host, now := leaf.DNSNames[0], at(rapid.IntRange(0, 50).Draw(t, "now"))
		if rarely(t, "any host") {
			host = rapid.SampledFrom(hosts).Draw(t, "host")
		}
		reference := func(host string, now time.Time) error {
			_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, Intermediates: poolOf(rest...), DNSName: host, CurrentTime: now})
			return err
		}
		verdict, err := verifier.Verify(append([]*x509.Certificate{leaf}, rest...), host, now)
		if want := reference(host, now); (err == nil) != (want == nil) || verdict.Covers(host, now) != (want == nil) {
			t.Fatalf("got %v, want %v", err, want)
		}
		// A verdict is used again for resumed sessions and shared connections.
		host, now = rapid.SampledFrom(hosts).Draw(t, "next host"), at(rapid.IntRange(0, 50).Draw(t, "next time"))
		if verdict.Covers(host, now) && reference(host, now) != nil {
			t.Fatalf("the verdict covers %s at %v: %v", host, now, reference(host, now))
		}
	}
}

func TestKnownPathsAreNotCheckedAgain(t *testing.T) {
	if platformVerifies {
		t.Skip("the system checks every chain")
	}
	root := sign(template("root", true), keyOf(0), nil)
	middle := sign(template("middle", true), keyOf(1), root)
	checks := 0
	roots := x509.NewCertPool()
	roots.AddCertWithConstraint(root.Certificate, func(chain []*x509.Certificate) error {
		if checks++; chain[0].NotBefore.After(at(-50)) {
			return fmt.Errorf("distrusted since %v", at(-50))
		}
		return nil
	})
	verifier := NewVerifier(roots)
	verify := func(leaf *x509.Certificate, now time.Time, wantValid bool, wantChecks int) {
		t.Helper()
		_, err := verifier.Verify([]*x509.Certificate{sign(leaf, keyOf(2), middle).Certificate, middle.Certificate}, leaf.DNSNames[0], now)
		if (err == nil) != wantValid || checks != wantChecks {
			t.Errorf("got %v after %d checks of the path, want %d", err, checks, wantChecks)
		}
	}
	verify(template("a.test", false), at(0), true, 1)
	verify(template("b.test", false), at(0), true, 1)
	verify(template("b.test", false), at(0).Add(trustFor+time.Second), true, 2)
	late := template("c.test", false)
	late.NotBefore = at(-10)
	verify(late, at(0), false, 3)
}
