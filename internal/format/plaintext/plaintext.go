// Package plaintext turns a file, as people save them, into UTF-8 and into lines.
// It never waits for more input than it needs, so it can follow a pipe.
package plaintext

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const bufferSize = 64 << 10

// Gunzip inflates r if it starts as gzip does.
func Gunzip(r io.Reader) (*bufio.Reader, error) {
	buffered := bufio.NewReaderSize(r, bufferSize)
	start, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(start) != "\x1f\x8b" {
		return buffered, nil
	}
	inflated, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, fmt.Errorf("gzip: %w", err)
	}
	return bufio.NewReaderSize(inflated, bufferSize), nil
}

// Open undoes gzip, and decodes as a byte order mark says. Text without one is passed on as it is.
func Open(r io.Reader) (*bufio.Reader, error) {
	inflated, err := Gunzip(r)
	if err != nil {
		return nil, err
	}
	return bufio.NewReaderSize(transform.NewReader(inflated, unicode.BOMOverride(transform.Nop)), bufferSize), nil
}

// Lines reads lines that end in LF, CRLF or CR.
type Lines struct {
	// Number counts the lines returned so far.
	Number int

	r       *bufio.Reader
	limit   int
	line    []byte
	afterCR bool
}

// NewLines reads lines of up to limit bytes.
func NewLines(r *bufio.Reader, limit int) *Lines { return &Lines{r: r, limit: limit} }

// Next returns a line without its end, valid until the next call, or io.EOF. Of a line past the
// limit it returns the start, and says that it is cut. A line that an error broke off is not returned.
func (l *Lines) Next() (line []byte, cut bool, err error) {
	l.line = l.line[:0]
	for {
		if _, err := l.r.Peek(1); err != nil {
			if !errors.Is(err, io.EOF) || len(l.line) == 0 {
				return nil, false, err
			}
			break
		}
		arrived, _ := l.r.Peek(min(l.r.Buffered(), 512))
		if l.afterCR {
			l.afterCR = false
			if arrived[0] == '\n' {
				_, _ = l.r.Discard(1)
				continue
			}
		}
		text, _, _ := bytes.Cut(arrived, []byte("\n"))
		text, _, l.afterCR = bytes.Cut(text, []byte("\r"))
		room := l.limit - len(l.line)
		l.line, cut = append(l.line, text[:min(len(text), room)]...), cut || len(text) > room
		_, _ = l.r.Discard(min(len(text)+1, len(arrived)))
		if len(text) < len(arrived) {
			break
		}
	}
	l.Number++
	return l.line, cut, nil
}
