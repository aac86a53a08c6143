package httpfetch

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/guard"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/proxy"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const proxyLogin = "me:SEC:RET"

// testProxy joins every client that logs in to one test server, whatever it asks for.
type testProxy struct {
	url, name string
	opened    atomic.Int32
	askedFor  atomic.Pointer[string]
}

func startProxy(t *testing.T, scheme string, config *tls.Config, to *origin) *testProxy {
	p := &testProxy{}
	address := listen(t, func(conn net.Conn) {
		p.opened.Add(1)
		if scheme == "https" {
			conn = tls.Server(conn, config)
		}
		in, greet := bufio.NewReader(conn), greetHTTP
		if scheme == "socks5" {
			greet = greetSOCKS
		}
		target, forward := greet(in, conn)
		if target == "" {
			return
		}
		p.askedFor.Store(&target)
		upstream := must(net.Dial("tcp", to.Listener.Addr().String()))
		defer upstream.Close()
		if forward != nil {
			forward.Close = true
			_ = forward.Write(upstream)
		}
		go func() {
			_, _ = io.Copy(upstream, in)
			upstream.Close()
		}()
		_, _ = io.Copy(conn, upstream)
	})
	p.url, p.name = scheme+"://"+proxyLogin+"@"+address, scheme+"://"+address
	return p
}

func greetHTTP(in *bufio.Reader, out io.Writer) (target string, forward *http.Request) {
	r, err := http.ReadRequest(in)
	switch {
	case err != nil:
		return "", nil
	case r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(proxyLogin)):
		send(out, "HTTP/1.1 407 Log in\r\nContent-Length: 0\r\n\r\n")
		return "", nil
	case r.Method == http.MethodConnect:
		send(out, ok200+"\r\n")
		return r.URL.Host, nil
	}
	r.Header.Del("Proxy-Authorization")
	return r.URL.Host, r
}

func greetSOCKS(in *bufio.Reader, out io.Writer) (target string, _ *http.Request) {
	read := func(count int) []byte {
		data := make([]byte, count)
		_, _ = io.ReadFull(in, data)
		return data
	}
	counted := func(skip int) string { return string(read(int(read(skip + 1)[skip]))) }
	counted(1)
	send(out, "\x05\x02")
	if counted(1)+":"+counted(0) != proxyLogin {
		send(out, "\x01\x01")
		return "", nil
	}
	send(out, "\x01\x00")
	host, port := counted(4), read(2)
	send(out, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
	return fmt.Sprintf("%s:%d", host, int(port[0])<<8|int(port[1])), nil
}

func TestEachKindOfProxy(t *testing.T) {
	for _, scheme := range []string{"http", "https", "socks5"} {
		onEachProtocol(t, hello, func(t *testing.T, c *client, o *origin) {
			p := startProxy(t, scheme, newOrigin(t, hello).startTLS(c).TLS, o)
			target := o.as("example.com") // the name in the test certificate
			c.Proxy.URLs = []string{p.url}
			result := c.get(target)
			equal(t, "page and proxy", must(result.Page.Text())+result.Proxy, "hello"+p.name)
			equal(t, "asked for", *p.askedFor.Load(), must(url.Parse(target)).Host)
			equal(t, "at the origin", o.header("Proxy-Authorization")+result.RequestHeaders.Get("Proxy-Authorization"), "")

			c.Proxy.URLs = []string{strings.Replace(p.url, "RET", "SECOND", 1)}
			message := c.fails(&task.Task{URL: target}, task.KindProxy, delivery(scheme == "socks5" || o.TLS != nil))
			equal(t, message, strings.Contains(message, "credentials") && !strings.Contains(message, "SEC"), true)
			equal(t, "requests", o.requests.Load(), 1)
		})
	}
}

func TestEachRequestLeavesByItsOwnProxy(t *testing.T) {
	c, o := newClient(t), newOrigin(t, redirector)
	o.EnableHTTP2 = true
	o.startTLS(c)
	one, other, ofTask := startProxy(t, "http", nil, o), startProxy(t, "http", nil, o), startProxy(t, "http", nil, o)
	c.Proxy.URLs = []string{one.url, other.url}
	peers := map[string]bool{}
	for range 6 {
		peers[c.get(o.URL).Proxy+o.last.Load().RemoteAddr] = true
	}
	equal(t, "pairs of proxy and connection", len(peers), 2)
	equal(t, "tunnels", fmt.Sprint(one.opened.Load(), other.opened.Load(), o.opened.Load()), "1 1 2")
	equal(t, "after a redirect", c.result(&task.Task{URL: o.URL + "?to=/next", Proxy: ofTask.url}).Proxy, ofTask.name)

	must(c.open(o.URL)).(fetcher.ProxyRejecter).RejectProxy(one.name)
	equal(t, "after a ban", c.get(o.URL).Proxy+c.get(o.URL).Proxy, other.name+other.name)
}

func TestTheGuardSeesPastProxies(t *testing.T) {
	// The guard allows ::1 alone. The proxy is on 127.0.0.1, and joins every name to the test's own server.
	allowed := netip.IPv6Loopback()
	c, o := newClient(t, func(c *Config) {
		c.Guard = must(guard.New([]string{allowed.String()}))
		c.Resolver = resolverFunc(func(_ context.Context, host string) ([]netip.Addr, error) {
			return map[string][]netip.Addr{"allowed.test": {allowed}, "mixed.test": {allowed, localhost}}[host], nil
		})
	}), serve(t, hello)
	p := startProxy(t, "http", nil, o)
	c.Proxy.URLs = []string{p.url}
	c.fails(&task.Task{URL: o.URL}, task.KindPrivateAddress, neverSent)
	c.fails(&task.Task{URL: o.as("mixed.test")}, task.KindPrivateAddress, neverSent)
	c.fails(&task.Task{URL: o.as("unknown.test")}, task.KindDNS, neverSent)
	equal(t, "a site's proxy is trusted", c.text(o.as("allowed.test")), "hello")
	c.fails(&task.Task{URL: o.as("allowed.test"), Proxy: p.url}, task.KindPrivateAddress, neverSent)
	equal(t, "connections to the proxy", p.opened.Load(), 1)
}

type ledger struct {
	next     *url.URL
	err      error
	outcomes []proxy.Outcome
}

func (l *ledger) Lend(context.Context, proxy.Request) (*url.URL, error) { return l.next, l.err }

func (l *ledger) Return(_ proxy.Request, _ *url.URL, outcome proxy.Outcome) {
	l.outcomes = append(l.outcomes, outcome)
}

func TestAProviderGetsEveryProxyBack(t *testing.T) {
	l := &ledger{}
	c := newClient(t, func(c *Config) { c.ProxyProviders = map[string]proxy.Provider{"mine": l} })
	o := newOrigin(t, hello).startTLS(c)
	c.Proxy.Provider = "unknown"
	c.fails(&task.Task{URL: o.URL}, task.KindSettings, neverSent)
	c.Proxy.Provider = "mine"
	for _, l.err = range []error{errors.New("none left"), nil} {
		c.fails(&task.Task{URL: o.URL}, task.KindProxy, neverSent)
	}
	for _, bad := range []string{"http://" + refusingAddress(t), replying(t, "HTTP/1.1 502 No\r\n\r\n"), "ftp://a.test"} {
		l.next = must(url.Parse(bad))
		c.fails(&task.Task{URL: o.URL}, task.KindProxy, neverSent)
	}
	l.next = must(url.Parse(startProxy(t, "http", nil, o).url))
	c.get(o.URL)
	equal(t, "outcomes", fmt.Sprint(l.outcomes), "[failed unanswered untried worked]")
	equal(t, "connections, none of them direct", o.opened.Load(), 1)
}
