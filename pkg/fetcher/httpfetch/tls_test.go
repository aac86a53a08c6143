package httpfetch

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"golang.org/x/net/http2"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestCertificatesAreVerified(t *testing.T) {
	c := newClient(t)
	o := newOrigin(t, hello).startTLS(c)
	path := filepath.Join(t.TempDir(), "ca.pem")
	equal(t, "writing", os.WriteFile(path, []byte(c.TLS.CA), 0o600), nil)
	c.fails(&task.Task{URL: o.as("wrong.test")}, task.KindTLS, neverSent)
	c.TLS = fetcher.TLS{CA: path}
	equal(t, "with a CA file", c.text(o.URL), "hello")
	c.TLS = fetcher.TLS{SkipVerify: true}
	equal(t, "unverified", c.text(o.URL), "hello")
	c.TLS = fetcher.TLS{}
	c.fails(&task.Task{URL: o.URL}, task.KindTLS, neverSent) // no connection or session of the others helps
}

func TestLowestTLSVersion(t *testing.T) {
	c, o := newClient(t), newOrigin(t, hello)
	o.TLS = &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}
	o.startTLS(c)
	c.fails(&task.Task{URL: o.URL}, task.KindTLS, neverSent)
	c.TLS.MinVersion = "1.1"
	equal(t, "text", c.text(o.URL), "hello")
}

func TestBadTLSSettingsQuoteNoKey(t *testing.T) {
	for _, settings := range []fetcher.TLS{{MinVersion: "2"}, {CA: "-----BEGIN x"}, {Cert: "SECRET", Key: "SECRET"}} {
		c := newClient(t)
		c.TLS = settings
		message := c.fails(&task.Task{URL: "https://a.test"}, task.KindSettings, neverSent)
		equal(t, message, strings.HasPrefix(message, "tls.") && !strings.Contains(message, "SECRET"), true)
	}
}

func TestTheClientCertificateIsACredential(t *testing.T) {
	c, o := newClient(t), newOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", r.URL.Query().Get("connection"))
		fmt.Fprint(w, len(r.TLS.PeerCertificates), r.TLS.DidResume)
	})
	o.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	o.startTLS(c)
	key := must(x509.MarshalPKCS8PrivateKey(o.TLS.Certificates[0].PrivateKey))
	c.TLS.Cert, c.TLS.Key = c.TLS.CA, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	equal(t, "first", c.text(o.URL+"?connection=close"), "1 false")
	equal(t, "resumed", c.text(o.URL), "1 true")
	c.CredentialsFor = []string{"another"}
	equal(t, "for a job without credentials", c.text(o.URL), "0 false")
}

// rawHTTP2 returns the URL of a server that agrees on HTTP/2 and leaves the rest to a function.
func rawHTTP2(t *testing.T, c *client, handle func(net.Conn)) string {
	config := newOrigin(t, hello).startTLS(c).TLS.Clone()
	config.NextProtos = []string{"h2"}
	return "https://" + listen(t, func(conn net.Conn) {
		secured := tls.Server(conn, config)
		if _, err := io.ReadFull(secured, make([]byte, len(http2.ClientPreface))); err == nil {
			handle(secured)
		}
	})
}

// onRequests calls answer for each request on a connection, with its stream's number.
func onRequests(answer func(frames *http2.Framer, stream uint32) error) func(net.Conn) {
	return func(conn net.Conn) {
		frames := http2.NewFramer(conn, conn)
		for err := frames.WriteSettings(); err == nil; {
			var frame http2.Frame
			if frame, err = frames.ReadFrame(); err == nil && frame.Header().Type == http2.FrameHeaders {
				err = answer(frames, frame.Header().StreamID)
			}
		}
	}
}

func answer200(frames *http2.Framer, stream uint32) error {
	return frames.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: []byte{0x88}, EndStream: true, EndHeaders: true})
}

func TestAfterJunkHTTP2UsesANewConnection(t *testing.T) {
	var opened atomic.Int32
	c := newClient(t)
	url := rawHTTP2(t, c, func(conn net.Conn) {
		if opened.Add(1) > 1 {
			onRequests(answer200)(conn)
		}
		send(conn, "junk that is no frame")
		silent(conn)
	})
	c.Timeouts.Header = 3 * brief
	_, err := c.do(&task.Task{URL: url})
	if kind := task.AsError(err, "").Kind; kind != task.KindTimeout && kind != task.KindReset {
		t.Errorf("got %v", err)
	}
	c.Timeouts.Header = 0
	equal(t, "the retry", c.get(url).Status, 200)
}

func TestPingsCloseASilentHTTP2Connection(t *testing.T) {
	c := newClient(t)
	equal(t, "pings are on", c.http2.pinging.HTTP2.SendPingTimeout > 0, true)
	c.http2.pinging.HTTP2 = &http.HTTP2Config{SendPingTimeout: brief, PingTimeout: brief}
	c.Timeouts = fetcher.Timeouts{}
	_, err := c.do(&task.Task{URL: rawHTTP2(t, c, onRequests(func(*http2.Framer, uint32) error { return nil }))})
	equal(t, "kind", task.AsError(err, "").Kind, task.KindReset)
}

func TestAClosedHTTP2ConnectionIsGarbageAtOnce(t *testing.T) {
	c := newClient(t)
	c.get(rawHTTP2(t, c, onRequests(answer200)))
	stream := weak.Make(c.idleConn().stream.(*tls.Conn))
	closed := time.Now()
	c.pool.closeIdle()
	// net/http's timers hold one for 5 s or more. Counting collections too keeps a busy machine from looking like that.
	for collections := 0; stream.Value() != nil; collections++ {
		if runtime.GC(); collections > 50 && time.Since(closed) > 4*time.Second {
			t.Fatal("something keeps the connection")
		}
	}
}

func TestHTTP2RefusalsAreNotReplayed(t *testing.T) {
	for name, refuse := range map[string]func(*http2.Framer, uint32) error{
		"protocol": func(f *http2.Framer, stream uint32) error { return f.WriteRSTStream(stream, http2.ErrCodeProtocol) },
		"goaway":   func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(1, http2.ErrCodeNo, nil) },
	} {
		for _, method := range []string{"GET", "POST"} {
			var requests atomic.Int32
			c := newClient(t)
			url := rawHTTP2(t, c, onRequests(func(frames *http2.Framer, stream uint32) error {
				if requests.Add(1); stream == 1 {
					return answer200(frames, stream)
				}
				return refuse(frames, stream)
			}))
			c.get(url)
			if name == "goaway" && method == "GET" { // a stale connection: the server ignored the request
				equal(t, "status", c.get(url).Status, 200)
				continue
			}
			c.idleConn().idleSince = time.Now().Add(time.Hour) // just used, however slow the machine
			c.fails(&task.Task{URL: url, Method: method}, task.KindReset, maybeSent)
			equal(t, name+" "+method, requests.Load(), 2)
		}
	}
}

func TestHTTP2BodiesAndHeadersAreBounded(t *testing.T) {
	onEachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/headers" {
			w.Header()["A"] = strings.Fields(strings.Repeat(strings.Repeat("a", 1000)+" ", 70))
			return
		}
		hello(w, r)
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}, func(t *testing.T, c *client, o *origin) {
		c.fails(&task.Task{URL: o.URL + "/headers"}, task.KindTooLarge, maybeSent)
		c.fails(&task.Task{URL: o.URL + "/cut"}, task.KindTruncated, maybeSent)
	})
}
