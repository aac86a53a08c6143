package task

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Gzip is the one Encoding in which a body is stored.
const Gzip = "gzip"

// Page is a response body. Bytes, Text, Open and OpenText hide how it is stored.
type Page struct {
	// ContentType is the media type in lower case, without parameters.
	ContentType string `msgpack:"content_type,omitempty"`
	// Charset is a WHATWG encoding name in lower case, and empty for binary content.
	Charset string `msgpack:"charset,omitempty"`
	// Size is the length of the body once Encoding is undone.
	Size int64 `msgpack:"size"`
	// Encoding is Gzip or empty.
	Encoding string `msgpack:"encoding,omitempty"`
	// Body is the stored bytes, unless they are too many to hold: then Source has them.
	Body   []byte `msgpack:"body,omitempty"`
	Source Source `msgpack:"-"`
	// Chunks says where NATS keeps a body that did not fit in its result.
	Chunks *Chunks `msgpack:"chunks,omitempty"`

	inflated *inflatedBody
}

// Source yields the stored bytes of a large body, any number of times until it is closed.
type Source interface {
	Open() (io.ReadCloser, error)
	Close() error
}

// Chunks locates a body that is stored as Count messages, in order, on one subject.
type Chunks struct {
	Stream  string `msgpack:"stream"`
	Subject string `msgpack:"subject"`
	Count   int    `msgpack:"count"`
}

// TextPage returns a page that holds UTF-8 text.
func TextPage(contentType, text string) *Page {
	return &Page{ContentType: contentType, Charset: "utf-8", Size: int64(len(text)), Body: []byte(text)}
}

// IsText reports whether the page has a charset.
func (p *Page) IsText() bool { return p != nil && p.Charset != "" }

// HasBody is false for a nil page, and for one whose body was left out.
func (p *Page) HasBody() bool {
	return p != nil && (p.Size == 0 || len(p.Body) > 0 || p.Source != nil || p.Chunks != nil)
}

// WithoutBody returns a page that only describes this one, or nil for a nil page.
func (p *Page) WithoutBody() *Page {
	if p == nil {
		return nil
	}
	return &Page{ContentType: p.ContentType, Charset: p.Charset, Size: p.Size}
}

// OpenStored streams the body with its Encoding still applied. A nil page is empty.
func (p *Page) OpenStored() (io.ReadCloser, error) {
	switch {
	case p == nil:
		return io.NopCloser(bytes.NewReader(nil)), nil
	case p.Source != nil:
		return p.Source.Open()
	case p.Chunks != nil:
		return nil, errors.New("the body is stored in chunks: read this result through the client")
	}
	return io.NopCloser(bytes.NewReader(p.Body)), nil
}

// Open streams the body, inflated if it is stored gzipped.
func (p *Page) Open() (io.ReadCloser, error) {
	if body, ok := p.inMemory(); ok {
		return io.NopCloser(bytes.NewReader(body)), nil
	}
	stored, err := p.OpenStored()
	if err != nil || p == nil || p.Encoding == "" {
		return stored, err
	}
	if p.Encoding != Gzip {
		stored.Close()
		return nil, fmt.Errorf("unknown body encoding %q", p.Encoding)
	}
	body := &inflating{Reader: inflaters.Get().(*gzip.Reader), stored: stored}
	var packed io.Reader = stored
	if p.Source == nil {
		packed = bytes.NewReader(p.Body) // the inflater has a faster loop for this type
	}
	if err := body.Reset(packed); err != nil {
		body.Close()
		return nil, err
	}
	return body, nil
}

// OpenText streams the body as valid UTF-8, without a byte order mark.
func (p *Page) OpenText() (io.ReadCloser, error) {
	if body, held := p.inMemory(); held && p.Charset == "utf-8" {
		if text, valid := asText(body); valid {
			return io.NopCloser(bytes.NewReader(text)), nil
		}
	}
	charset := unicode.UTF8
	if p.IsText() {
		var err error
		if charset, err = htmlindex.Get(p.Charset); err != nil {
			return nil, fmt.Errorf("charset %q: %w", p.Charset, err)
		}
	}
	body, err := p.Open()
	if err != nil {
		return nil, err
	}
	// After a UTF-8 byte order mark the first decoder passes bytes on unchecked.
	decoder := transform.Chain(unicode.BOMOverride(charset.NewDecoder()), unicode.UTF8.NewDecoder())
	return struct {
		io.Reader
		io.Closer
	}{transform.NewReader(body, decoder), body}, nil
}

// asText returns a body in UTF-8 without its byte order mark, and whether it can do without a decoder.
func asText(body []byte) (text []byte, valid bool) {
	return bytes.TrimPrefix(body, byteOrderMark), utf8.Valid(body)
}

// Bytes returns the whole body.
func (p *Page) Bytes() ([]byte, error) { return p.readAll(p.Open) }

// Text returns the whole body as UTF-8.
func (p *Page) Text() (string, error) {
	text, err := p.readAll(p.OpenText)
	return string(text), err
}

// Close frees the page's Source. A nil page may be closed.
func (p *Page) Close() {
	if p != nil && p.Source != nil {
		p.Source.Close()
	}
}

func (p *Page) readAll(open func() (io.ReadCloser, error)) ([]byte, error) {
	if p == nil {
		return nil, nil
	}
	body, err := open()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	const mostTrusted = 16 << 20 // Size comes from a message, so it is not trusted
	all := bytes.NewBuffer(make([]byte, 0, min(max(p.Size, 0), mostTrusted)+bytes.MinRead))
	_, err = all.ReadFrom(body)
	return all.Bytes(), err
}

var inflaters = sync.Pool{New: func() any { return new(gzip.Reader) }}

type inflating struct {
	*gzip.Reader
	stored io.Closer
}

func (r *inflating) Close() error {
	if r.Reader == nil {
		return nil
	}
	inflaters.Put(r.Reader)
	r.Reader = nil
	return r.stored.Close()
}
