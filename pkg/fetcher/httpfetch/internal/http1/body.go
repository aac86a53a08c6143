package http1

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// framing is how the end of a body is marked.
type framing int

const (
	byLength framing = iota
	byChunks
	byClose
)

func (r *Response) frame(method string) error {
	r.Length = -1
	transfer := r.Header["Transfer-Encoding"]
	switch {
	case Bodiless(method, r.Status):
		r.Length, r.done = 0, true
		return nil
	case httpguts.HeaderValuesContainsToken(transfer, "chunked"):
		r.framing = byChunks
		r.keepAlive = r.keepAlive && r.Header["Content-Length"] == nil
		return nil
	}
	for _, list := range r.Header["Content-Length"] {
		for item := range strings.SplitSeq(list, ",") {
			length, err := strconv.ParseUint(strings.TrimSpace(item), 10, 63)
			if errors.Is(err, strconv.ErrSyntax) {
				continue // a length too great for a number is kept, as the greatest
			}
			if r.Length >= 0 && r.Length != int64(length) {
				return task.Errorf(task.KindProtocol, "the response has two lengths, %d and %d", r.Length, length)
			}
			r.Length = int64(length)
		}
	}
	r.left, r.done = r.Length, r.Length == 0
	if r.Length < 0 {
		r.framing, r.keepAlive = byClose, false
	}
	return nil
}

func (r *Response) Read(p []byte) (int, error) {
	if r.framing == byClose {
		return r.in.Read(p)
	}
	if r.left == 0 && !r.done {
		if err := r.nextChunk(); err != nil {
			return 0, err
		}
	}
	if r.done {
		return 0, io.EOF
	}
	n, err := r.in.Read(p[:min(int64(len(p)), r.left)])
	if r.left -= int64(n); r.left == 0 && r.framing == byLength {
		r.done = true
		return n, io.EOF
	}
	return n, unexpected(err)
}

func (r *Response) nextChunk() error {
	budget := MaxHeadBytes
	if r.inChunks {
		if rest, err := readLine(r.in, &budget); err != nil {
			return err
		} else if len(rest) > 0 {
			return task.Errorf(task.KindProtocol, "a chunk of the body is longer than it says")
		}
	}
	line, err := readLine(r.in, &budget)
	if err != nil {
		return err
	}
	digits, _, _ := bytes.Cut(line, []byte(";"))
	size, err := strconv.ParseUint(string(bytes.TrimSpace(digits)), 16, 63)
	if err != nil {
		return task.Errorf(task.KindProtocol, "a chunk of the body has the size %+.20q", string(digits))
	}
	r.left, r.inChunks = int64(size), true
	if size > 0 {
		return nil
	}
	// The body is whole, whatever becomes of its trailers.
	for err == nil && len(line) > 0 {
		line, err = readLine(r.in, &budget)
	}
	r.done, r.keepAlive = true, r.keepAlive && err == nil
	return nil
}
