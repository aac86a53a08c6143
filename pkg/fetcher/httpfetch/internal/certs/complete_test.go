package certs

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"testing"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

func TestChainsAreCompleted(t *testing.T) {
	pointing := func(name string, isCA bool, urls ...string) *x509.Certificate {
		c := template(name, isCA)
		c.IssuingCertificateURL = urls
		return c
	}
	root := sign(template("root", true), keyOf(0), nil)
	upper := sign(pointing("upper", true, "http://ca/root"), keyOf(1), root)
	lower := sign(pointing("lower", true, "http://ca/upper"), keyOf(2), upper)
	old := template("lower", true)
	old.NotAfter = at(-1)
	expired := sign(old, keyOf(2), upper)
	stranger := sign(template("stranger", true), keyOf(3), nil)
	served := map[string]*holder{"http://ca/root": root, "http://ca/upper": upper, "http://ca/lower": lower, "http://ca/stranger": stranger}
	leaf := func(parent *holder, urls ...string) *x509.Certificate {
		return sign(pointing("a.test", false, urls...), keyOf(9), parent).Certificate
	}

	for name, test := range map[string]struct {
		sent    []*x509.Certificate
		fetched string
		valid   bool
	}{
		"two are missing": {[]*x509.Certificate{leaf(lower, "ldap://ca", "http://ca/lower")}, "[lower upper]", true},
		"the upper one":   {[]*x509.Certificate{leaf(lower, "http://ca/lower"), lower.Certificate}, "[upper]", true},
		"one has expired": {[]*x509.Certificate{leaf(lower, "http://ca/lower"), expired.Certificate, upper.Certificate}, "[root lower]", true},
		"a second URL":    {[]*x509.Certificate{leaf(upper, "http://ca/gone", "http://ca/upper")}, "[gone upper]", true},
		"a fetched root":  {[]*x509.Certificate{leaf(stranger, "http://ca/stranger")}, "[stranger]", false},
		"no URL":          {[]*x509.Certificate{leaf(upper)}, "[]", false},
		"too many URLs": {
			[]*x509.Certificate{leaf(upper, "http://ca/1", "http://ca/2", "http://ca/3", "http://ca/4", "http://ca/upper")}, "[1 2 3 4]", false,
		},
	} {
		var fetched []string
		_, err := NewVerifier(poolOf(root.Certificate)).Complete(test.sent, "a.test", at(0), func(url string) ([]*x509.Certificate, error) {
			fetched = append(fetched, url[len("http://ca/"):])
			if found := served[url]; found != nil {
				return []*x509.Certificate{found.Certificate}, nil
			}
			return nil, errors.New("not found")
		})
		if (err == nil) != test.valid || fmt.Sprint(fetched) != test.fetched {
			t.Errorf("%s: got %v after %v", name, err, fetched)
		}
	}
}

// pkcs7 wraps certificates as a .p7c file does.
func pkcs7(certificates ...[]byte) []byte {
	var b cryptobyte.Builder
	empty, tagged := func(*cryptobyte.Builder) {}, asn1.Tag(0).ContextSpecific().Constructed()
	b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) {
		b.AddASN1ObjectIdentifier([]int{1, 2, 840, 113549, 1, 7, 2})
		b.AddASN1(tagged, func(b *cryptobyte.Builder) {
			b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) {
				b.AddASN1Int64(1)
				b.AddASN1(asn1.SET, empty)
				b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) { b.AddASN1ObjectIdentifier([]int{1, 2, 840, 113549, 1, 7, 1}) })
				b.AddASN1(tagged, func(b *cryptobyte.Builder) {
					for _, c := range certificates {
						b.AddBytes(c)
					}
				})
				b.AddASN1(asn1.SET, empty)
			})
		})
	})
	return b.BytesOrPanic()
}

func TestParse(t *testing.T) {
	der := sign(template("root", true), keyOf(0), nil).Raw
	for name, test := range map[string]struct {
		data []byte
		want int
	}{
		"DER":          {der, 1},
		"PEM":          {pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 1},
		"PKCS#7":       {pkcs7(der, der), 2},
		"empty PKCS#7": {pkcs7(), 0},
		"cut":          {der[:100], 0},
		"HTML":         {[]byte("<html>"), 0},
		"nothing":      {nil, 0},
	} {
		if found, err := Parse(test.data); len(found) != test.want || (err == nil) != (test.want > 0) {
			t.Errorf("%s: got %d certificates and %v", name, len(found), err)
		}
	}
}
