// Package proxy is a real browser's only way to the network. It shows the browser one
// document, and turns each further request into a sub-request of that page.
package proxy

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Proxy serves one page to one browser. It never dials: it ends tunnels itself.
type Proxy struct {
	// WatchNavigations is for a browser that cannot be told to stay on its page. The proxy
	// then tells navigations from other requests, and keeps it there. Set it before Show.
	WatchNavigations bool

	listener net.Listener
	tunnels  *tunnels
	server   *http.Server
	running  sync.WaitGroup
	// name is a secret. A client must give it as the server's name in its TLS handshake, which pages cannot see.
	name string

	mu   sync.Mutex
	page *page
	// peer is the address that first asked for the entry, and the only one that is served.
	peer   string
	shown  bool
	closed bool
}

const (
	nameSuffix = ".proxy.invalid"
	entryHost  = "entry.invalid"
)

// Listen starts a proxy, which refuses everything until Show.
func Listen(address string) (*Proxy, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, tunnels: newTunnels(listener.Addr()), name: strings.ToLower(rand.Text()) + nameSuffix}
	p.server = &http.Server{
		Handler: http.HandlerFunc(p.serve), ReadHeaderTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	guarded := tls.NewListener(listener, &tls.Config{GetConfigForClient: p.checkName})
	for _, source := range []net.Listener{guarded, p.tunnels} {
		p.running.Go(func() { _ = p.server.Serve(source) })
	}
	return p, nil
}

func (p *Proxy) checkName(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	if subtle.ConstantTimeCompare([]byte(hello.ServerName), []byte(p.name)) == 0 {
		return nil, errors.New("a stranger")
	}
	return tunnelTLS, nil
}

// URL is the proxy's for a browser that has ChromiumFlags, and reaches it at port. Keep it off command lines.
func (p *Proxy) URL(port int) string {
	return "https://" + net.JoinHostPort(p.name, strconv.Itoa(port))
}

// Addr is where the proxy listens.
func (p *Proxy) Addr() *net.TCPAddr { return p.listener.Addr().(*net.TCPAddr) }

// Show returns the URL that takes a browser to the page. It leads nowhere except through
// this proxy, so a browser that ignores its proxy never reaches the site.
func (p *Proxy) Show(ctx context.Context, v *render.Visit) (entry string, err error) {
	page, err := newPage(ctx, v)
	if err != nil {
		return "", err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.page = page
	return "http://" + entryHost + "/", nil
}

// Shown reports whether the browser has asked for the document.
func (p *Proxy) Shown() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shown
}

// Close ends the requests under way, and waits for them.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.server.Close()
	p.running.Wait()
}

// admit returns the page if r comes from its browser. The caller must then call p.running.Done.
func (p *Proxy) admit(r *http.Request) *page {
	peer, _, _ := net.SplitHostPort(r.RemoteAddr)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.peer == "" && r.Host == entryHost {
		p.peer = peer
	}
	if p.closed || p.page == nil || p.peer != peer {
		return nil
	}
	p.running.Add(1)
	return p.page
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	page := p.admit(r)
	if page == nil {
		refuse(w)
		return
	}
	defer p.running.Done()
	switch {
	case r.Method == http.MethodConnect:
		p.openTunnel(w)
	case r.Host == entryHost:
		w.Header().Set("Location", page.Address())
		w.WriteHeader(http.StatusFound)
	case isNavigation(r) && p.showOnce():
		page.serveDocument(w, p.WatchNavigations)
	case !p.Shown() || isBrowsersOwn(r):
		refuse(w)
	case isNavigation(r) && p.WatchNavigations:
		page.Navigate(r.Method, address(r))
		w.WriteHeader(http.StatusNoContent) // the browser stays where it is
	default:
		page.forward(w, r)
	}
}

func (p *Proxy) showOnce() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	first := !p.shown
	p.shown = true
	return first
}

// isNavigation cannot tell a frame from the page on plain HTTP, where browsers send no Sec-Fetch-Dest.
func isNavigation(r *http.Request) bool {
	if destination := r.Header.Get("Sec-Fetch-Dest"); destination != "" {
		return destination == "document" && r.Header.Get("Sec-Purpose") == ""
	}
	return r.Header.Get("Upgrade-Insecure-Requests") != "" && r.Header.Get("Sec-Purpose") == ""
}

// isBrowsersOwn reports whether the browser, not the page, made r, as it does to check for updates.
func isBrowsersOwn(r *http.Request) bool {
	return r.Header.Get("Sec-Fetch-Site") == "none" || r.Header.Get("Accept") == "" ||
		r.Header.Get("Sec-Purpose") != "" || r.URL.Path == "/favicon.ico"
}

func address(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") { // within a tunnel
		return "https://" + r.Host + r.RequestURI
	}
	return r.RequestURI
}

func target(r *http.Request) (task.URL, error) { return task.ParseURL(address(r)) }

// refuse makes the page see a network error. A browser would send the request again after
// a bare hang-up, but not after a malformed answer.
func refuse(w http.ResponseWriter) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_, _ = io.WriteString(conn, "HTTP/1.1 502 Refused\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n")
		conn.Close()
	}
}

func (p *Proxy) openTunnel(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n") // a failure shows in the handshake
	p.tunnels.add(tls.Server(conn, tunnelTLS))
}
