package proxy

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	netproxy "golang.org/x/net/proxy"
)

// ErrCredentials means that a proxy wants credentials, or other ones.
var ErrCredentials = errors.New("its credentials are missing or were refused")

const maxConnectReply = 64 << 10

// IsSOCKS reports whether all requests need a tunnel. Other proxies take plain HTTP as it is.
func IsSOCKS(proxy *url.URL) bool { return strings.HasPrefix(proxy.Scheme, "socks") }

// Authorization returns the value of Proxy-Authorization, or "" for a proxy without credentials.
func Authorization(proxy *url.URL) string {
	if proxy.User == nil {
		return ""
	}
	password, _ := proxy.User.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password))
}

// Tunnel asks the proxy at the far end of conn to join it to address, which the proxy
// resolves. If ctx ends first, conn is closed.
func Tunnel(ctx context.Context, conn net.Conn, proxy *url.URL, address string) error {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if IsSOCKS(proxy) {
		return socks(conn, proxy, address)
	}
	return connect(conn, proxy, address)
}

func connect(conn net.Conn, proxy *url.URL, address string) error {
	request := "CONNECT " + address + " HTTP/1.1\r\nHost: " + address + "\r\n"
	if credentials := Authorization(proxy); credentials != "" {
		request += "Proxy-Authorization: " + credentials + "\r\n"
	}
	if _, err := io.WriteString(conn, request+"\r\n"); err != nil {
		return err
	}
	// The buffer cannot read ahead into the tunnel's bytes, because in TLS the client speaks first.
	reply, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxConnectReply)), &http.Request{Method: http.MethodConnect})
	switch {
	case err != nil: // its text may quote an echo of the credentials
		return errors.New("it gave no valid answer to CONNECT")
	case reply.StatusCode == http.StatusProxyAuthRequired:
		return ErrCredentials
	case reply.StatusCode/100 != 2:
		return fmt.Errorf("it answered CONNECT with %d", reply.StatusCode)
	}
	return nil
}

func socks(conn net.Conn, proxy *url.URL, address string) error {
	var auth *netproxy.Auth
	if proxy.User != nil {
		auth = &netproxy.Auth{User: proxy.User.Username()}
		auth.Password, _ = proxy.User.Password()
	}
	dialer, err := netproxy.SOCKS5("tcp", Address(proxy), auth, dialled{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", address)
	}
	if err != nil && strings.Contains(err.Error(), "authentication") { // the package has no error values
		return ErrCredentials
	}
	return err
}

// dialled is a dialer whose one connection is already made.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }
