package httpfetch

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/certs"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// describeHandshake answers with the name in the connection's handshake, and whether that was resumed.
func describeHandshake(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.TLS.ServerName, " ", r.TLS.DidResume)
}

func TestWhatTwinsShare(t *testing.T) {
	const coalesced, resumed, nothing = "a.test false", "www.a.test true", "www.a.test false"
	for name, test := range map[string]struct {
		http2  bool
		change func(*client, *tls.Config, *task.Task)
		want   string
	}{
		"HTTP/2":     {true, func(*client, *tls.Config, *task.Task) {}, coalesced},
		"HTTP/1.1":   {false, func(*client, *tls.Config, *task.Task) {}, resumed},
		"TLS 1.2":    {false, func(_ *client, server *tls.Config, _ *task.Task) { server.MaxVersion = tls.VersionTLS12 }, nothing},
		"a POST":     {true, func(_ *client, _ *tls.Config, second *task.Task) { second.Method = "POST" }, nothing},
		"unverified": {true, func(c *client, _ *tls.Config, _ *task.Task) { c.TLS.SkipVerify = true }, nothing},
		"a client certificate": {true, func(c *client, server *tls.Config, _ *task.Task) {
			own := server.Certificates[0]
			c.TLS.Cert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own.Certificate[0]}))
			c.TLS.Key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(own.PrivateKey))}))
		}, nothing},
	} {
		c, second := newClient(t), &task.Task{}
		config := newAuthority(c).issue(certificateFor("a.test", "www.a.test"))
		test.change(c, config, second)
		o := c.serveTLS(config, test.http2, describeHandshake)
		c.get(o.as("a.test"))
		second.URL = o.as("www.a.test")
		equal(t, name, must(c.result(second).Page.Text()), test.want)
		equal(t, name, "https://"+o.last.Load().Host, second.URL)
	}
}

func TestASessionIsForgottenWithItsSite(t *testing.T) {
	c := newClient(t, func(config *Config) { config.MaxIdle = -1 })
	url := c.serveTLS(newAuthority(c).issue(certificateFor("a.test")), false, describeHandshake).as("a.test")
	for i, resumed := range []bool{false, true, false} {
		r := must(fetcher.NextRequest(&task.Task{URL: url}))
		r.Last = i == 1
		equal(t, "handshake", must(must(must(c.open(url)).Fetch(t.Context(), r)).Page.Text()), fmt.Sprint("a.test ", resumed))
	}
}

func TestATwinNeedsTheCertificateAndTheAddress(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		c := newClient(t)
		o := c.serveTLS(newAuthority(c).issue(certificateFor("a.test")), http2, hello)
		c.get(o.as("a.test"))
		contains(t, c.fails(&task.Task{URL: o.as("www.a.test")}, task.KindTLS, neverSent), "not www.a.test")

		c = newClient(t, func(config *Config) {
			config.Resolver = resolverFunc(func(_ context.Context, host string) ([]netip.Addr, error) {
				if host == "a.test" {
					return []netip.Addr{localhost}, nil
				}
				return []netip.Addr{netip.IPv6Loopback()}, nil
			})
		})
		o = c.serveTLS(newAuthority(c).issue(certificateFor("a.test", "www.a.test")), http2, hello)
		c.get(o.as("a.test"))
		c.fails(&task.Task{URL: o.as("www.a.test")}, task.KindConnect, neverSent)
	}
}

func TestASessionIsOfferedOnlyWhileItsVerdictHolds(t *testing.T) {
	c := newClient(t)
	o := c.serveTLS(newAuthority(c).issue(certificateFor("a.test", "www.a.test")), false, hello)
	c.get(o.as("a.test"))
	id := c.idleConn().key.tls
	equal(t, "for the twin", id.sessionFor("www.a.test", localhost, true) != nil, true)
	equal(t, "for the twin on another machine", id.sessionFor("www.a.test", netip.IPv6Loopback(), true), nil)

	kept := id.sessionFor("a.test", localhost, true)
	sent := c.idleConn().stream.(*tls.Conn).ConnectionState().PeerCertificates
	kept.peer.verdict = must(certs.NewVerifier(id.config.RootCAs).Verify(sent, "a.test", time.Now().Add(-61*time.Minute)))
	equal(t, "once the verdict is old", id.sessionFor("a.test", localhost, true), nil)
}

func TestAMisdirectedRequestGetsAConnectionOfItsOwn(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		c := newClient(t)
		o := c.serveTLS(newAuthority(c).issue(certificateFor("a.test", "www.a.test")), http2, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/www" && (r.TLS.ServerName != "www.a.test" || r.TLS.DidResume) || r.URL.Path == "/always" {
				w.WriteHeader(http.StatusMisdirectedRequest)
			}
		})
		c.get(o.as("a.test"))
		equal(t, "status", c.get(o.as("www.a.test")+"/www").Status, 200)
		equal(t, "requests", o.requests.Load(), 3)
		equal(t, "on its own connection", c.get(o.as("www.a.test")+"/always").Status, 421)
		equal(t, "requests", o.requests.Load(), 4)

		c.pool.closeIdle()
		c.get(o.as("a.test"))
		c.get(o.as("www.a.test"))
		equal(t, "the next time", o.last.Load().TLS.ServerName, "www.a.test")
	}
}

func TestAHandshakeThatFailsOnTheTwinsSessionIsMadeWithoutIt(t *testing.T) {
	c := newClient(t)
	config := newAuthority(c).issue(certificateFor("a.test", "www.a.test"))
	config.UnwrapSession = func([]byte, tls.ConnectionState) (*tls.SessionState, error) { return nil, errors.New("not mine") }
	o := c.serveTLS(config, false, describeHandshake)
	c.get(o.as("a.test"))
	equal(t, "handshake", c.text(o.as("www.a.test")), "www.a.test false")
	equal(t, "connections", o.opened.Load(), 3)
}
