package httpfetch

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/content"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/http1"
)

const (
	// A connection that has been silent for pingAfter is pinged, and closed if it stays so.
	pingAfter   = 15 * time.Second
	pingTimeout = 10 * time.Second
	// shortTimeout is the longest timeout that finds a dead connection soon enough without pings.
	shortTimeout = time.Minute

	// maxFrame is the protocol's least. A connection keeps a buffer as large as its largest frame.
	maxFrame = 16 << 10
	// pacedWindow bounds what a server may send ahead of a reader that waits for bandwidth. The default is 4 MiB.
	pacedWindow = 128 << 10
)

type handshakenKey struct{}

// http2Transports dial nothing: they are handed each connection in a context.
//
// net/http's ping timer keeps a closed connection's 50 KB alive until it fires, which in a broad
// crawl adds up to more than all the open ones hold. So only sites that need pings get them.
type http2Transports struct{ plain, pinging *http.Transport }

func newHTTP2Transports(paced bool) http2Transports {
	transport := func(config http.HTTP2Config) *http.Transport {
		config.MaxReadFrameSize = maxFrame
		if paced {
			config.MaxReceiveBufferPerStream = pacedWindow
		}
		return &http.Transport{
			ForceAttemptHTTP2: true, DisableCompression: true, MaxResponseHeaderBytes: http1.MaxHeadBytes, HTTP2: &config,
			DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return ctx.Value(handshakenKey{}).(net.Conn), nil
			},
		}
	}
	return http2Transports{
		plain:   transport(http.HTTP2Config{}),
		pinging: transport(http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}),
	}
}

func (x *exchange) startHTTP2(c *conn) (err error) {
	transport, timeouts := x.http2.plain, &x.settings.Timeouts
	if min(timeouts.Header, timeouts.Idle) <= 0 || max(timeouts.Header, timeouts.Idle) > shortTimeout {
		transport = x.http2.pinging
	}
	c.http2, err = transport.NewClientConn(context.WithValue(x.watchdog.ctx, handshakenKey{}, c.stream), "https", c.key.address)
	if err == nil {
		markUsed(c.http2)
	}
	return err
}

// markUsed lets a connection be collected as soon as it closes. net/http holds on to one that it thinks was never used
// for 5 s, and notes a use only in its own pool, in a private field. Where that field is gone, this does nothing.
func markUsed(conn *http.ClientConn) {
	value := reflect.ValueOf(conn)
	for _, field := range [...]string{"cc", "cc", "atomicReused"} {
		for value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
			value = value.Elem()
		}
		if value.Kind() != reflect.Struct {
			return
		}
		value = value.FieldByName(field)
	}
	if value.Kind() == reflect.Uint32 && value.CanAddr() {
		atomic.StoreUint32((*uint32)(value.Addr().UnsafePointer()), 1)
	}
}

func (x *exchange) sendHTTP2(key route) (content.Response, error) {
	m := &x.message
	// Opaque goes out as it is, where Path would be re-encoded. One that starts with // must name its host.
	target := &url.URL{Scheme: "https", Host: m.host, Opaque: x.URL.Target}
	if strings.HasPrefix(target.Opaque, "//") {
		target.Opaque = "//" + m.host + target.Opaque
	}
	request := http.Request{Method: m.method, URL: target, Host: m.host, Header: make(http.Header, len(m.fields))}
	for _, f := range m.fields {
		request.Header[f.name] = append(request.Header[f.name], f.value)
	}
	if len(m.body) > 0 {
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(m.body)), int64(len(m.body))
	}
	var wrote atomic.Bool
	ctx := httptrace.WithClientTrace(x.watchdog.ctx, &httptrace.ClientTrace{WroteHeaders: func() { wrote.Store(true) }})

	response, err := x.conn.http2.RoundTrip(request.WithContext(ctx))
	// A cancelled RoundTrip does not wait for its writer, so the request may still go out although wrote is false.
	x.sent = err == nil || wrote.Load() || ctx.Err() != nil
	if err != nil {
		return content.Response{}, x.http2Error(key, err)
	}
	x.finish = func() bool {
		response.Body.Close()
		return x.watchdog.ctx.Err() == nil // after a timeout the connection itself is suspect
	}
	x.result.Timing.FirstByte = millisecondsSince(x.began)
	x.result.Protocol = response.Proto
	return content.Response{Status: response.StatusCode, Header: response.Header, Length: response.ContentLength, Body: response.Body}, nil
}

// http2Error marks the errors after which the request can go again. Of its errors, net/http exports only a stream's.
func (x *exchange) http2Error(key route, err error) error {
	text := err.Error()
	reset, _ := errors.AsType[http2.StreamError](err)
	switch {
	case strings.Contains(text, "response header list larger"):
		return http1.HeadTooLarge()
	case reset.Code == http2.ErrCodeRefusedStream:
		x.sent, x.finish = false, func() bool { return true }
		return setbackError{err, refused}
	case strings.Contains(text, http2.ErrCodeHTTP11Required.String()):
		key.tls.http1Only.Add(key.address, struct{}{})
		// A reset with this code is no promise that nothing was done. A GOAWAY that leaves out the stream is.
		if !x.sent || x.Task.Repeatable() || strings.Contains(text, "received GOAWAY from server") {
			return setbackError{err, http1Required}
		}
	case !x.sent, x.Task.Repeatable() && strings.Contains(text, "graceful shutdown GOAWAY"):
		return setbackError{err, stale}
	}
	return err
}
