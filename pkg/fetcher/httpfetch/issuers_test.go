package httpfetch

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/guard"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// leafOnly starts a server for a.test that leaves out its intermediate, and says that it is at url.
func (a *authority) leafOnly(c *client, url string) string {
	leaf := certificateFor("a.test")
	leaf.IssuingCertificateURL = []string{url}
	config := a.issue(leaf)
	config.Certificates[0].Certificate = config.Certificates[0].Certificate[:1]
	return c.serveTLS(config, false, hello).as("a.test")
}

func (a *authority) publish(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/moved":
		http.Redirect(w, r, "/", http.StatusFound)
	case "/loop":
		http.Redirect(w, r, "/loop", http.StatusFound)
	case "/huge":
		send(w, strings.Repeat("a", maxIssuerBytes+1))
	case "/gone":
		http.NotFound(w, r)
	default:
		send(w, string(a.intermediate.Raw))
	}
}

func TestAMissingIntermediateIsFetchedOnceWithoutCredentials(t *testing.T) {
	c := newClient(t)
	a := newAuthority(c)
	publisher := serve(t, a.publish)
	c.Headers = map[string]string{"X-Key": "secret"}
	url := strings.Replace(publisher.as("a.test"), "//", "//user:secret@", 1) + "/moved"
	var fetches sync.WaitGroup
	for range 4 {
		page := &task.Task{URL: a.leafOnly(c, url), Headers: task.Header{"Authorization": {"secret"}, "Cookie": {"a=secret"}}}
		fetches.Go(func() {
			_, err := c.do(page)
			equal(t, "error", err, nil)
		})
	}
	fetches.Wait()
	equal(t, "requests, with one redirect", publisher.requests.Load(), 2)
	equal(t, "credentials", publisher.header("Authorization")+publisher.header("Cookie")+publisher.header("X-Key"), "")
}

func TestAnIntermediateThatCannotBeHadLeavesABadCertificate(t *testing.T) {
	c := newClient(t, func(config *Config) { config.Guard = must(guard.New([]string{"127.0.0.1/32"})) })
	a := newAuthority(c)
	publisher := serve(t, a.publish)
	c.AllowedHosts = []string{"a.test", "127.0.0.1", "127.0.0.2"}
	for url, reason := range map[string]string{
		publisher.URL + "/gone":                     "answered 404",
		publisher.URL + "/huge":                     "larger than",
		publisher.URL + "/loop":                     "still redirected",
		publisher.as("127.0.0.2"):                   "--allow-net",
		publisher.as("other.test"):                  "allowed_hosts",
		"http://" + listen(t, func(net.Conn) {}):    "connection",
		a.leafOnly(c, publisher.URL) + "/and-again": "unknown authority; fetching the issuer's certificate: tls:",
	} {
		_, err := c.do(&task.Task{URL: a.leafOnly(c, url)})
		cause := task.AsError(err, "")
		equal(t, url, *cause, task.Error{Kind: task.KindTLS, Message: cause.Message, Unsent: true, Definite: true})
		contains(t, cause.Message, reason)
	}
}

func TestAProxysAnswerForAnIntermediateAffectsOnlyItsOwnRequests(t *testing.T) {
	c := newClient(t)
	a := newAuthority(c)
	publisher := serve(t, a.publish)
	url := a.leafOnly(c, publisher.URL)
	via := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			send(w, "junk")
			return
		}
		server := must(net.Dial("tcp", strings.Replace(r.Host, "a.test", "127.0.0.1", 1)))
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		send(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		_, _ = io.Copy(client, server)
	})
	contains(t, c.fails(&task.Task{URL: url, Proxy: via.URL}, task.KindTLS, neverSent), "not a certificate")
	equal(t, "direct requests", publisher.requests.Load(), 0)
	equal(t, "without the proxy", c.text(url), "hello")
}

func TestFailuresToFetchAnIntermediateAreKeptBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, fetches := &newClient(t).issuers, 0
		get := func(ctx context.Context) {
			_, _ = cache.get(ctx, issuerSource{}, func() ([]*x509.Certificate, error) {
				fetches++
				time.Sleep(time.Second)
				return nil, errors.New("down")
			})
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		go get(impatient)
		synctest.Wait()
		get(t.Context())
		equal(t, "fetches, as a cancelled one proves nothing", fetches, 2)
		get(t.Context())
		equal(t, "fetches at once", fetches, 2)
		time.Sleep(keepIssuerFailure)
		get(t.Context())
		equal(t, "fetches later", fetches, 3)
	})
}
