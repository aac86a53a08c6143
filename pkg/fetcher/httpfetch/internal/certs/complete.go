package certs

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// mostFetches bounds the requests that one chain can make us send.
	mostFetches = 4
	// longestPath bounds the search among what a server sent.
	longestPath = 8
)

// Incomplete reports whether another intermediate might cure an error of Verify.
func Incomplete(sent []*x509.Certificate, err error) bool {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		return invalid.Reason == x509.Expired && invalid.Cert != sent[0]
	}
	_, unknown := errors.AsType[x509.UnknownAuthorityError](err)
	return unknown
}

// Complete is Verify for a chain that is Incomplete. It adds the issuers that the certificates
// point to (RFC 5280, section 4.2.2.1), and trusts those no more than what the server sent.
func (v *Verifier) Complete(
	sent []*x509.Certificate, host string, now time.Time, fetch func(url string) ([]*x509.Certificate, error),
) (Verdict, error) {
	known := slices.Clone(sent)
	var tried []string
	var fetchErr error
	for {
		verdict, err := v.Verify(known, host, now)
		if !Incomplete(known, err) {
			return verdict, err
		}
		url := nextURL(known, tried)
		if url == "" || len(tried) == mostFetches {
			if fetchErr != nil {
				err = fmt.Errorf("%w; fetching the issuer's certificate: %w", err, fetchErr)
			}
			return Verdict{}, err
		}
		tried = append(tried, url)
		found, err := fetch(url)
		if err != nil {
			fetchErr = err
		}
		known = append(known, found...)
	}
}

// nextURL returns an untried URL of an issuer, from as far up the leaf's path as there is one.
func nextURL(known []*x509.Certificate, tried []string) string {
	path := []*x509.Certificate{known[0]}
	for len(path) < longestPath {
		top := path[len(path)-1]
		parent := slices.IndexFunc(known, func(c *x509.Certificate) bool {
			return bytes.Equal(c.RawSubject, top.RawIssuer) && !slices.Contains(path, c)
		})
		if parent < 0 {
			break
		}
		path = append(path, known[parent])
	}
	for _, c := range slices.Backward(path) {
		for _, url := range c.IssuingCertificateURL {
			if strings.HasPrefix(strings.ToLower(url), "http") && !slices.Contains(tried, url) {
				return url
			}
		}
	}
	return ""
}
