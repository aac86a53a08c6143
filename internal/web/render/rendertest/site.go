// Package rendertest has the sites, and the tests, that all three JavaScript downloaders share.
package rendertest

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Site is a web server on 127.0.0.1 that remembers its requests.
type Site struct {
	*http.ServeMux
	URL string
	// CA is the certificate of an HTTPS site, in PEM.
	CA string

	mu   sync.Mutex
	seen []*http.Request
}

// NewSite starts a plain HTTP site.
func NewSite(t testing.TB) *Site { return startSite(t, httptest.NewServer) }

// NewSecureSite starts an HTTPS site.
func NewSecureSite(t testing.TB) *Site { return startSite(t, httptest.NewTLSServer) }

func startSite(t testing.TB, start func(http.Handler) *httptest.Server) *Site {
	s := &Site{ServeMux: http.NewServeMux()}
	server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.seen = append(s.seen, r.Clone(r.Context()))
		s.mu.Unlock()
		s.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	if certificate := server.Certificate(); certificate != nil {
		s.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
	}
	return s
}

// Serve answers path with body and headers, each "Name: value". It returns the URL.
// The content type follows from the path's extension, and is HTML without one.
func (s *Site) Serve(path, body string, headers ...string) string {
	types := map[string]string{"": "text/html", ".js": "text/javascript", ".json": "application/json", ".txt": "text/plain"}
	s.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", types[filepath.Ext(path)]+"; charset=utf-8")
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Add(name, value)
		}
		_, _ = io.WriteString(w, body)
	})
	return s.URL + path
}

// Requests returns those made so far for a path.
func (s *Site) Requests(path string) (found []*http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.seen {
		if r.URL.Path == path {
			found = append(found, r)
		}
	}
	return found
}

// Request returns the request for a path, and fails the test unless there was exactly one.
func (s *Site) Request(t testing.TB, path string) *http.Request {
	t.Helper()
	found := s.Requests(path)
	if len(found) != 1 {
		t.Fatalf("%s was requested %d times, want once", path, len(found))
	}
	return found[0]
}

func (s *Site) serveLibrary(t testing.TB, path, file string) {
	source, err := os.ReadFile(filepath.Join(librariesFolder(t), "node_modules", file))
	must(t, err)
	s.Serve(path, string(source), "Cache-Control: max-age=3600")
}

// Forbidden is a TCP and UDP port on 127.0.0.2, which the tests' guard does not allow.
type Forbidden struct {
	Address string
	// Contacts counts connections and datagrams.
	Contacts atomic.Int32
}

// NewForbidden starts listening.
func NewForbidden(t testing.TB) *Forbidden {
	stream, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skipf("this system has no second loopback address: %v", err)
	}
	t.Cleanup(func() { stream.Close() })
	f := &Forbidden{Address: stream.Addr().String()}
	packets, err := net.ListenPacket("udp", f.Address)
	must(t, err)
	t.Cleanup(func() { packets.Close() })
	go func() {
		for conn, err := stream.Accept(); err == nil; conn, err = stream.Accept() {
			f.Contacts.Add(1)
			conn.Close()
		}
	}()
	go func() {
		if _, _, err := packets.ReadFrom(make([]byte, 2048)); err == nil {
			f.Contacts.Add(1)
		}
	}()
	return f
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
