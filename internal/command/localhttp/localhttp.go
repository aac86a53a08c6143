// Package localhttp serves the pages that are meant for an operator, on loopback unless told otherwise.
package localhttp

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Address completes PORT or :PORT with the loopback address, and checks HOST:PORT.
func Address(given string) (string, error) {
	host, port, err := net.SplitHostPort(given)
	if err != nil {
		port = given
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", fmt.Errorf("%.80q is not a PORT or HOST:PORT", given)
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}

// Serve answers requests until ctx ends. On loopback it answers only those addressed to
// loopback, so that a web page cannot read it by pointing a name of its own there.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	if isLoopback(listener.Addr().String()) {
		handler = RefuseForeignHosts(handler)
	}
	return ServeAnyHost(ctx, listener, handler)
}

// ServeAnyHost is Serve for a handler that asks for a token, which no other web page has.
func ServeAnyHost(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug), // which has every port scan's failed handshake
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// RefuseForeignHosts passes on only the requests that are addressed to loopback.
func RefuseForeignHosts(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isLoopback(r.Host) {
			http.Error(w, "address this server as localhost or 127.0.0.1", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
