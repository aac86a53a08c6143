package content

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/fetchpoint/fetchpoint/internal/web/charset"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

type coding string

const (
	gzipCoding    coding = "gzip"
	deflateCoding coding = "deflate"
	brotliCoding  coding = "br"
	zstdCoding    coding = "zstd"
)

const (
	maxLayers     = 4
	maxZstdWindow = 8 << 20 // RFC 9659
)

var gzipMagic = []byte{0x1f, 0x8b}

// noCodings are what servers write in Content-Encoding, besides charsets, when there is none.
var noCodings = []string{"", "identity", "none", "binary", "7bit", "8bit", "plain", "text", "chunked", "aws-chunked"}

// codingsOf lists a body's codings in the order that they were applied.
func codingsOf(header http.Header) (codings []coding, err error) {
	for _, field := range [...]string{"Content-Encoding", "Transfer-Encoding"} {
		for _, list := range header[field] {
			for item := range strings.SplitSeq(list, ",") {
				name := strings.ToLower(strings.TrimSpace(item))
				switch c := coding(strings.TrimPrefix(name, "x-")); c {
				case gzipCoding, deflateCoding, brotliCoding, zstdCoding:
					codings = append(codings, c)
				default:
					if !slices.Contains(noCodings, name) && charset.Name(name) == "" {
						return nil, task.Errorf(task.KindCorrupt, "the body has the unknown coding %+.20q", name)
					}
				}
			}
		}
	}
	if len(codings) > maxLayers {
		return nil, task.Errorf(task.KindCorrupt, "the body has more than %d layers of compression", maxLayers)
	}
	return codings, nil
}

// open undoes the coding. An empty body has none, nor has an error page that is
// plainly not gzip: servers label those after the file that was asked for.
func (c coding) open(encoded io.Reader, status int) (io.ReadCloser, error) {
	in := bufio.NewReader(encoded)
	start, err := in.Peek(2)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case len(start) == 0, c == gzipCoding && status >= http.StatusMultipleChoices && !bytes.Equal(start, gzipMagic):
		return io.NopCloser(in), nil
	case c == gzipCoding:
		return openGzip(in)
	case c == brotliCoding:
		return io.NopCloser(brotli.NewReader(in)), nil
	case c == zstdCoding:
		decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case len(start) == 2 && start[0]&0x8f == 8 && (int(start[0])<<8|int(start[1]))%31 == 0:
		return zlib.NewReader(in)
	}
	return flate.NewReader(in), nil
}

type byteSource interface {
	io.Reader
	io.ByteScanner
}

// gunzipper reads gzip members and, like a browser, ignores what else follows them.
type gunzipper struct {
	member gzip.Reader
	from   byteSource
	ended  bool
	junk   bool
}

var gunzippers = sync.Pool{New: func() any { return new(gunzipper) }}

func openGzip(from byteSource) (*gunzipper, error) {
	g := gunzippers.Get().(*gunzipper)
	g.from, g.ended, g.junk = from, false, false
	return g, g.startMember()
}

func (g *gunzipper) startMember() error {
	err := g.member.Reset(g.from)
	g.member.Multistream(false)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (g *gunzipper) Read(p []byte) (int, error) {
	for !g.ended {
		n, err := g.member.Read(p)
		if errors.Is(err, io.EOF) {
			err = g.nextMember()
		}
		if n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
	}
	return 0, io.EOF
}

func (g *gunzipper) nextMember() error {
	next, err := g.from.ReadByte()
	if err != nil || next != gzipMagic[0] {
		g.ended, g.junk = true, err == nil
		return err
	}
	if err := g.from.UnreadByte(); err != nil {
		return err
	}
	return g.startMember()
}

func (g *gunzipper) Close() error {
	g.from = nil
	gunzippers.Put(g)
	return nil
}
