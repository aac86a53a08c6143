package httpfetch

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestARefusedStreamIsSentAgain(t *testing.T) {
	for _, method := range []string{"GET", "POST"} {
		for refusals := range int32(maxResends + 2) {
			var requests atomic.Int32
			c := newClient(t)
			request := &task.Task{Method: method, URL: rawHTTP2(t, c, onRequests(func(frames *http2.Framer, stream uint32) error {
				if requests.Add(1) <= refusals {
					return frames.WriteRSTStream(stream, http2.ErrCodeRefusedStream)
				}
				return answer200(frames, stream)
			}))}
			if refusals > maxResends {
				contains(t, c.fails(request, task.KindReset, neverSent), "REFUSED_STREAM")
			} else {
				equal(t, "status", c.result(request).Status, 200)
			}
			equal(t, "requests", requests.Load(), min(refusals, maxResends)+1)
		}
	}
}

func TestAnOriginThatRequiresHTTP1GetsIt(t *testing.T) {
	reset := func(f *http2.Framer, stream uint32) error {
		return f.WriteRSTStream(stream, http2.ErrCodeHTTP11Required)
	}
	goAway := func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeHTTP11Required, nil) }
	for name, test := range map[string]struct {
		refuse func(*http2.Framer, uint32) error
		method string
		resent bool
	}{
		"reset": {reset, "GET", true}, "reset of a POST": {reset, "POST", false},
		"goaway": {goAway, "GET", true}, "goaway before a POST": {goAway, "POST", true},
	} {
		var overHTTP2 atomic.Int32
		c := newClient(t)
		config := newOrigin(t, hello).startTLS(c).TLS.Clone()
		config.NextProtos = []string{"h2", "http/1.1"}
		request := &task.Task{Method: test.method, URL: "https://" + listen(t, func(conn net.Conn) {
			secured := tls.Server(conn, config)
			if secured.Handshake() == nil && secured.ConnectionState().NegotiatedProtocol == "h2" {
				overHTTP2.Add(1)
				_, _ = io.ReadFull(secured, make([]byte, len(http2.ClientPreface)))
				onRequests(test.refuse)(secured)
			} else if readRequest(bufio.NewReader(secured)) != "" {
				send(secured, ok200+"Content-Length: 0\r\nConnection: close\r\n\r\n")
			}
		})}
		if !test.resent {
			c.fails(request, task.KindReset, maybeSent)
		}
		for range 2 {
			equal(t, name, c.result(request).Protocol, "HTTP/1.1")
		}
		equal(t, name, overHTTP2.Load(), 1)
	}
}
