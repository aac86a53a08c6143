package httpfetch

import (
	"cmp"
	"crypto/fips140"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/certs"
)

const (
	sessionsPerIdentity = 4096
	mostOddOrigins      = 4096
	mostProfiles        = 256
)

var tlsVersions = map[string]uint16{
	"1.0": tls.VersionTLS10, "1.1": tls.VersionTLS11, "1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13,
}

// tlsIdentity is a TLS configuration, with or without a client certificate. Each has sessions of its own, since a resumed
// session inherits the client certificate and the verification of the first.
type tlsIdentity struct {
	config *tls.Config
	// verifier, if set, checks certificates in place of crypto/tls.
	verifier *certs.Verifier
	// sessions is keyed by host name.
	sessions *lru.Cache[string, *session]
	// http1Only has the addresses that refuse HTTP/2, and unshared those that refuse their twin's connections.
	http1Only, unshared *lru.Cache[string, struct{}]
}

// newTLSIdentity takes over config. A nil verifier accepts any certificate.
func newTLSIdentity(config *tls.Config, verifier *certs.Verifier) *tlsIdentity {
	config.InsecureSkipVerify = true
	if verifier != nil && fips140.Enabled() { // only crypto/tls knows which chains that mode allows
		config.InsecureSkipVerify, verifier = false, nil
	}
	return &tlsIdentity{
		config: config, verifier: verifier, sessions: newLRU[string, *session](sessionsPerIdentity),
		http1Only: newLRU[string, struct{}](mostOddOrigins), unshared: newLRU[string, struct{}](mostOddOrigins),
	}
}

// cipherSuites are Go's defaults for TLS 1.2 and below, and the four with RSA key exchange
// that browsers still offer. crypto/tls ignores this order, and offers those four last.
func cipherSuites() []uint16 {
	suites := []uint16{
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
	}
	for _, suite := range tls.CipherSuites() {
		suites = append(suites, suite.ID)
	}
	return suites
}

// tlsProfile serves all sites that have the same TLS settings.
type tlsProfile struct {
	// named presents the client certificate, if there is one.
	named, anonymous *tlsIdentity
	// toProxy always verifies.
	toProxy *tlsIdentity
}

// profileKey has the files' times, so that a site opened after a renewal gets the new certificate.
type profileKey struct {
	settings fetcher.TLS
	modified [3]int64
}

type tlsProfiles struct {
	mu    sync.Mutex
	built map[profileKey]*tlsProfile
}

func (p *tlsProfiles) get(settings fetcher.TLS) (*tlsProfile, error) {
	key := profileKey{settings: settings}
	for i, source := range [...]string{settings.CA, settings.Cert, settings.Key} {
		if isPath(source) {
			if info, err := os.Stat(source); err == nil {
				key.modified[i] = info.ModTime().UnixNano()
			}
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if profile := p.built[key]; profile != nil {
		return profile, nil
	}
	profile, err := newTLSProfile(settings)
	if err != nil {
		return nil, err
	}
	if p.built == nil || len(p.built) >= mostProfiles {
		p.built = map[profileKey]*tlsProfile{}
	}
	p.built[key] = profile
	return profile, nil
}

func newTLSProfile(settings fetcher.TLS) (*tlsProfile, error) {
	version, known := tlsVersions[cmp.Or(settings.MinVersion, "1.2")]
	if !known {
		return nil, fmt.Errorf("tls.min_version %q is not 1.0, 1.1, 1.2 or 1.3", settings.MinVersion)
	}
	roots, err := loadRoots(settings.CA)
	if err != nil {
		return nil, fmt.Errorf("tls.ca: %w", err)
	}
	verifier := certs.NewVerifier(roots)
	profile := &tlsProfile{toProxy: newTLSIdentity(&tls.Config{RootCAs: roots}, verifier)}
	if settings.SkipVerify {
		verifier = nil
	}
	origin := func(certificates ...tls.Certificate) *tlsIdentity {
		return newTLSIdentity(&tls.Config{
			RootCAs: roots, MinVersion: version, Certificates: certificates, NextProtos: []string{"http/1.1"},
			CipherSuites: cipherSuites(), Renegotiation: tls.RenegotiateFreelyAsClient,
		}, verifier)
	}
	profile.anonymous = origin()
	profile.named = profile.anonymous
	if settings.Cert != "" || settings.Key != "" {
		certificate, err := loadCertificate(settings.Cert, settings.Key)
		if err != nil {
			return nil, fmt.Errorf("tls.cert and tls.key: %w", err)
		}
		profile.named = origin(certificate)
	}
	return profile, nil
}

// loadRoots returns the system's roots and those of source, or nil, which means the system's alone.
func loadRoots(source string) (*x509.CertPool, error) {
	if source == "" {
		return nil, nil
	}
	text, err := loadPEM(source)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(text) {
		return nil, errors.New("it holds no PEM certificate")
	}
	return roots, nil
}

// loadCertificate looks for the key beside the certificate if none is given.
func loadCertificate(cert, key string) (tls.Certificate, error) {
	certText, certErr := loadPEM(cert)
	keyText, keyErr := loadPEM(cmp.Or(key, cert))
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certText, keyText)
}

func loadPEM(source string) ([]byte, error) {
	if !isPath(source) {
		return []byte(source), nil
	}
	text, err := os.ReadFile(source)
	// The error leaves out the "path", which may be a private key that lost its first line.
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("neither PEM text nor a file that can be read: %w", failure.Err)
	}
	return text, err
}

func isPath(source string) bool { return source != "" && !strings.Contains(source, "-----BEGIN") }
