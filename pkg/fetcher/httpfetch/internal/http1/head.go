// Package http1 reads HTTP/1.x responses as leniently as browsers do, where net/http
// refuses them. It stays strict about where a body ends, so a cut one is always noticed.
package http1

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// MaxHeadBytes bounds a response's status line and headers, and again its trailers.
const MaxHeadBytes = 60 << 10

// HeadTooLarge is the error for a head past MaxHeadBytes.
func HeadTooLarge() *task.Error {
	return task.Errorf(task.KindTooLarge, "the response headers are larger than %d bytes", MaxHeadBytes)
}

// Response is a head, and an io.Reader of the body. Errors other than
// those of the connection are io.ErrUnexpectedEOF or a *task.Error.
type Response struct {
	Protocol string
	Status   int
	Header   http.Header
	// Length is the size of the body, or -1 if the head does not say.
	Length int64

	in        *bufio.Reader
	framing   framing
	left      int64 // of the body or the current chunk
	inChunks  bool  // a chunk has been read, so a line end precedes the next
	done      bool
	keepAlive bool
}

// Bodiless reports whether a response can have no body, whatever its headers say.
func Bodiless(method string, status int) bool {
	return method == http.MethodHead || status == http.StatusNoContent || status == http.StatusNotModified
}

// Read reads the head of the final response to a request, skipping interim ones.
func Read(in *bufio.Reader, method string) (*Response, error) {
	r := &Response{in: in}
	for budget := MaxHeadBytes; r.Status < http.StatusOK; {
		if err := r.readHead(&budget); err != nil {
			return nil, err
		}
		if r.Status == http.StatusSwitchingProtocols {
			return nil, task.Errorf(task.KindProtocol, "the server switched protocols unasked")
		}
	}
	connection := r.Header["Connection"]
	r.keepAlive = !httpguts.HeaderValuesContainsToken(connection, "close") &&
		(r.Protocol == "HTTP/1.1" || httpguts.HeaderValuesContainsToken(connection, "keep-alive"))
	return r, r.frame(method)
}

// Reusable reports whether the body has been read to its end and another request may follow.
func (r *Response) Reusable() bool { return r.done && r.keepAlive && r.in.Buffered() == 0 }

// IdleLimit returns how long the server says that it keeps an idle connection.
func (r *Response) IdleLimit() (limit time.Duration, stated bool) {
	_, rest, _ := strings.Cut(r.Header.Get("Keep-Alive"), "timeout=")
	if rest == "" {
		return 0, false
	}
	number, _, _ := strings.Cut(rest, ",")
	seconds, err := strconv.ParseUint(strings.TrimSpace(number), 10, 16)
	return time.Duration(seconds) * time.Second, err == nil
}

func (r *Response) readHead(budget *int) (err error) {
	var line []byte
	for len(line) == 0 {
		if line, err = readLine(r.in, budget); err != nil {
			if len(line) >= len("HTTP/") && !startsStatusLine(line) {
				return notHTTP(line)
			}
			return err
		}
	}
	if !r.parseStatus(line) {
		return notHTTP(line)
	}
	// All lines go into one string, which the header's names and values are slices of.
	block, count := make([]byte, 0, 1024), 0
	for {
		if line, err = readLine(r.in, budget); err != nil {
			return err
		}
		switch {
		case len(line) == 0:
			r.Header = parseFields(string(block), count)
			return nil
		case count > 0 && (line[0] == ' ' || line[0] == '\t'): // a folded value
			block = append(append(block, ' '), bytes.TrimSpace(line)...)
		default:
			block, count = append(append(block, '\n'), line...), count+1
		}
	}
}

func notHTTP(line []byte) error {
	return task.Errorf(task.KindProtocol, "the answer is not HTTP: it starts with %+.20q", string(line))
}

func startsStatusLine(line []byte) bool {
	return len(line) >= len("HTTP/") && bytes.EqualFold(line[:len("HTTP/")], []byte("HTTP/"))
}

func (r *Response) parseStatus(line []byte) bool {
	version, rest, _ := bytes.Cut(line, []byte(" "))
	rest = bytes.TrimLeft(rest, " \t")
	if !startsStatusLine(version) || len(rest) < 3 || len(rest) > 3 && '0' <= rest[3] && rest[3] <= '9' {
		return false
	}
	r.Protocol = "HTTP/1.0"
	if bytes.HasSuffix(version, []byte("/1.1")) {
		r.Protocol = "HTTP/1.1"
	}
	r.Status, _ = strconv.Atoi(string(rest[:3]))
	return r.Status >= http.StatusContinue
}

var controlsToSpaces = strings.NewReplacer("\x00", " ", "\r", " ")

// parseFields skips lines that have no colon or no valid name.
func parseFields(block string, count int) http.Header {
	header, values := make(http.Header, count), make([]string, count)
	for line := range strings.SplitSeq(controlsToSpaces.Replace(block), "\n") {
		name, value, found := strings.Cut(line, ":")
		if name = textproto.TrimString(name); !found || !httpguts.ValidHeaderFieldName(name) {
			continue
		}
		name, value = textproto.CanonicalMIMEHeaderKey(name), textproto.TrimString(value)
		if earlier, repeated := header[name]; repeated {
			header[name] = append(earlier, value)
		} else {
			values[0] = value
			header[name], values = values[:1:1], values[1:]
		}
	}
	return header
}

// readLine returns a line without its LF or CRLF, valid until the next read.
func readLine(in *bufio.Reader, budget *int) ([]byte, error) {
	var long []byte
	for {
		line, err := in.ReadSlice('\n')
		*budget -= len(line)
		if full := errors.Is(err, bufio.ErrBufferFull); full || long != nil {
			long = append(long, line...)
			line = long
			if full && *budget >= 0 {
				continue
			}
		}
		switch {
		case *budget < 0:
			return line, HeadTooLarge()
		case err != nil:
			return line, unexpected(err)
		}
		return bytes.TrimSuffix(line[:len(line)-1], []byte("\r")), nil
	}
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
