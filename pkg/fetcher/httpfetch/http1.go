package httpfetch

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/content"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/http1"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/proxy"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// A buffer belongs to a request, so an idle connection holds none.
var (
	readers      = sync.Pool{New: func() any { return bufio.NewReader(nil) }}
	writeBuffers = sync.Pool{New: func() any { return new([4 << 10]byte) }}
)

func (x *exchange) sendHTTP1() (content.Response, error) {
	c := x.conn
	stopWatching := context.AfterFunc(x.watchdog.ctx, func() { c.socket.Close() })
	var in *bufio.Reader
	var response *http1.Response
	var writeErr error
	x.finish = func() bool {
		reusable := stopWatching() && writeErr == nil && response != nil && response.Reusable()
		if in != nil {
			in.Reset(nil)
			readers.Put(in)
		}
		return reusable
	}

	buffer := writeBuffers.Get().(*[4 << 10]byte)
	written, writeErr := c.stream.Write(x.appendHTTP1(buffer[:0]))
	writeBuffers.Put(buffer)
	if x.sent = written > 0; !x.sent {
		return content.Response{}, setbackError{writeErr, stale}
	}
	// After a failed write there may still be an answer, such as a refusal of a large body.
	answer := &answerReader{from: c.stream}
	if err := answer.await(); err != nil {
		if errors.Is(err, io.EOF) && unacknowledged(c.socket) >= written {
			err = setbackError{err, stale} // the server's last packet left before our first arrived
		}
		return content.Response{}, err
	}
	x.result.Timing.FirstByte = millisecondsSince(x.began)
	// A call to slow down must not wait. Nor does HTTP/2, where net/http would read the body into memory all the same.
	if x.AwaitRoom != nil && bytes.HasPrefix(answer.unread, []byte("HTTP/1.1 200")) {
		x.began = x.began.Add(x.watchdog.suspend(func() { x.AwaitRoom(x.watchdog.ctx) }))
	}
	in = readers.Get().(*bufio.Reader)
	in.Reset(answer)
	response, err := http1.Read(in, x.message.method)
	if err != nil {
		return content.Response{}, broken(err, task.KindTruncated, "within the response headers")
	}
	if limit, stated := response.IdleLimit(); stated {
		c.idleLimit = min(limit-time.Second, maxIdleTime)
	}
	x.result.Protocol = response.Protocol
	return content.Response{Status: response.Status, Header: response.Header, Length: response.Length, Body: response}, nil
}

// answerReader waits for an answer with a small buffer, as thousands of requests may wait at once.
type answerReader struct {
	from   io.Reader
	unread []byte
	start  [448]byte
}

func (r *answerReader) await() error {
	n, err := io.ReadAtLeast(r.from, r.start[:], 1)
	r.unread = r.start[:n]
	return err
}

func (r *answerReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		return r.from.Read(p)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (x *exchange) appendHTTP1(out []byte) []byte {
	m := &x.message
	line := func(name, value string) {
		out = append(append(append(append(out, name...), ": "...), value...), "\r\n"...)
	}
	out = append(append(out, m.method...), ' ')
	if x.forwarded() {
		out = append(out, x.URL.Origin()...)
	}
	out = append(append(out, x.URL.Target...), " HTTP/1.1\r\n"...)
	line("Host", m.host)
	for _, f := range m.fields {
		line(f.name, f.value)
	}
	if x.forwarded() && x.via.User != nil {
		line("Proxy-Authorization", proxy.Authorization(x.via))
	}
	if len(m.body) > 0 || m.method == http.MethodPost || m.method == http.MethodPut || m.method == http.MethodPatch {
		line("Content-Length", strconv.Itoa(len(m.body)))
	}
	return append(append(out, "\r\n"...), m.body...)
}

// forwarded reports whether the request itself goes to a proxy, not through a tunnel.
func (x *exchange) forwarded() bool {
	return x.via != nil && x.URL.Scheme == "http" && !proxy.IsSOCKS(x.via)
}
