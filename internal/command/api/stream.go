package api

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
)

// patience is how long a caller may take to send, or to take, the next piece of a body.
const patience = 2 * time.Minute

// patientBody reads a request's body.
type patientBody struct{ Raw }

func (b patientBody) Read(p []byte) (int, error) {
	control := http.NewResponseController(b.writer)
	_ = control.SetReadDeadline(time.Now().Add(patience)) // a broken connection shows next
	n, err := b.request.Body.Read(p)
	if errors.Is(err, io.EOF) { // or else the server would end the request at that deadline
		_ = control.SetReadDeadline(time.Time{})
	}
	return n, err
}

// stream is a response whose status is sent with its first byte, so that an early error can still have its own.
type stream struct {
	w         http.ResponseWriter
	control   *http.ResponseController
	mediaType string
	status    int
	begun     bool
}

func newStream(w http.ResponseWriter, mediaType string) *stream {
	return &stream{w: w, control: http.NewResponseController(w), mediaType: mediaType, status: http.StatusOK}
}

func (s *stream) begin() {
	if !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", s.mediaType)
		s.w.WriteHeader(s.status)
	}
	_ = s.control.SetWriteDeadline(time.Now().Add(patience)) // a broken connection shows next
}

func (s *stream) Write(p []byte) (int, error) {
	s.begin()
	return s.w.Write(p)
}

func (s *stream) flush() error {
	s.begin()
	err := s.control.Flush()
	_ = s.control.SetWriteDeadline(time.Time{}) // over HTTP/2 it would end a stream that merely waits
	return err
}

// end breaks the connection after an error in mid-stream, so that the caller cannot take what it has for all.
func (s *stream) end(err error) (*huma.StreamResponse, error) {
	switch {
	case err == nil:
		s.begin()
	case !s.begun:
		return nil, err
	default:
		_ = s.flush() // the caller may have gone
		panic(http.ErrAbortHandler)
	}
	return written, nil
}
