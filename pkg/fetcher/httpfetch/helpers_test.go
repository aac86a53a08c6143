package httpfetch

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/gzip"
	"go.uber.org/goleak"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/cookies"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/guard"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var localhost = netip.MustParseAddr("127.0.0.1")

type resolverFunc func(ctx context.Context, host string) ([]netip.Addr, error)

func (f resolverFunc) LookupNetIP(ctx context.Context, _, host string) ([]netip.Addr, error) {
	return f(ctx, host)
}

// client fetches from test servers. Every name resolves to loopback.
type client struct {
	*Downloader
	fetcher.Settings
	t   testing.TB
	jar fetcher.CookieJar
}

func newClient(t testing.TB, changes ...func(*Config)) *client {
	config := Config{
		Guard:    must(guard.New([]string{guard.Loopback})),
		Resolver: resolverFunc(func(context.Context, string) ([]netip.Addr, error) { return []netip.Addr{localhost}, nil }),
	}
	for _, change := range changes {
		change(&config)
	}
	c := &client{Downloader: New(config), Settings: fetcher.DefaultSettings(), t: t, jar: cookies.NewJar()}
	t.Cleanup(func() { c.Close() })
	return c
}

func (c *client) open(url string) (fetcher.PageFetcher, error) {
	return c.Open(fetcher.Site{Name: must(task.ParseURL(url)).Site(), Settings: &c.Settings})
}

func (c *client) do(t *task.Task) (*task.FetchResult, error) {
	f, err := c.open(t.URL)
	if err != nil {
		return nil, err
	}
	result, err := c.Do(c.t.Context(), f.Fetch, t, c.jar)
	c.t.Cleanup(result.Close)
	return result, err
}

func (c *client) result(t *task.Task) *task.FetchResult {
	c.t.Helper()
	result, err := c.do(t)
	if err != nil {
		c.t.Fatalf("%s: %v", t.URL, err)
	}
	return result
}

func (c *client) get(url string) *task.FetchResult {
	c.t.Helper()
	return c.result(&task.Task{URL: url})
}

func (c *client) text(url string) string {
	c.t.Helper()
	return must(c.get(url).Page.Text())
}

type delivery bool

const (
	maybeSent delivery = false
	neverSent delivery = true
)

// fails checks the error of a task, and returns its message.
func (c *client) fails(t *task.Task, kind task.Kind, want delivery) string {
	c.t.Helper()
	result, err := c.do(t)
	cause, ok := errors.AsType[*task.Error](err)
	if !ok || cause.Kind != kind || cause.Unsent != bool(want) || result != nil && result.Page != nil {
		c.t.Fatalf("%s: got %#v, want kind %s with Unsent %v", t.URL, err, kind, want)
	}
	return cause.Message
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300v, want %.300v", what, got, want)
	}
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q lacks %q", text, part)
	}
}

// origin is a test server that counts connections and remembers requests.
type origin struct {
	*httptest.Server
	opened, requests atomic.Int32
	last             atomic.Pointer[http.Request]
	lastBody         atomic.Pointer[string]
}

func newOrigin(t testing.TB, handler http.HandlerFunc) *origin {
	o := &origin{}
	o.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		o.requests.Add(1)
		o.last.Store(r)
		o.lastBody.Store(new(string(body)))
		handler(w, r)
	}))
	o.Config.ErrorLog = log.New(io.Discard, "", 0)
	o.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			o.opened.Add(1)
		}
	}
	t.Cleanup(o.Close)
	return o
}

func serve(t testing.TB, handler http.HandlerFunc) *origin {
	o := newOrigin(t, handler)
	o.Start()
	return o
}

// startTLS starts the server, and has the client trust it.
func (o *origin) startTLS(c *client) *origin {
	o.StartTLS()
	c.TLS.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: o.Certificate().Raw}))
	return o
}

func (o *origin) header(name string) string {
	return strings.Join(o.last.Load().Header.Values(name), "|")
}

// as returns the server's URL under a host name.
func (o *origin) as(host string) string { return strings.Replace(o.URL, "127.0.0.1", host, 1) }

// onEachProtocol runs a test against a server of each kind.
func onEachProtocol(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *client, *origin)) {
	for _, protocol := range []string{"plain", "tls", "h2"} {
		t.Run(protocol, func(t *testing.T) {
			c, o := newClient(t), newOrigin(t, handler)
			if o.EnableHTTP2 = protocol == "h2"; protocol == "plain" {
				o.Start()
			} else {
				o.startTLS(c)
			}
			test(t, c, o)
		})
	}
}

func hello(w http.ResponseWriter, _ *http.Request) { send(w, "hello") }

// listen serves each connection with a function, and returns its address.
func listen(t testing.TB, handle func(net.Conn)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(t.Context(), func() { conn.Close() })()
				handle(conn)
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

// readRequest reads a request, and returns its head as it was sent, or "".
func readRequest(in *bufio.Reader) string {
	head := ""
	for !strings.HasSuffix(head, "\r\n\r\n") {
		line, err := in.ReadString('\n')
		if err != nil {
			return ""
		}
		head += line
	}
	return head
}

// replying returns the URL of a server that answers with these very bytes, and hangs up.
func replying(t testing.TB, response string) string {
	return "http://" + listen(t, func(conn net.Conn) {
		readRequest(bufio.NewReader(conn))
		send(conn, response)
	}) + "/"
}

func silent(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// refusingAddress returns a port that the test holds but does not listen on.
func refusingAddress(t testing.TB) string {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: localhost.AsSlice()}}
	conn := must(dialer.Dial("tcp", listen(t, silent)))
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

func packed[W io.WriteCloser](newWriter func(io.Writer) W, text string) string {
	var out bytes.Buffer
	w := newWriter(&out)
	must(io.WriteString(w, text))
	w.Close()
	return out.String()
}

func gzipped(text string) string { return packed(gzip.NewWriter, text) }

// send writes for a test server, whose client may well have gone.
func send(w io.Writer, text string) { _, _ = io.WriteString(w, text) }

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }
