package content

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/internal/base/buffers"
	"github.com/fetchpoint/fetchpoint/internal/web/charset"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// errNotPlainGzip means that a body labelled gzip cannot be stored as it came, though it may be readable.
var errNotPlainGzip = errors.New("the body is not gzip from end to end")

// inspector sees a decoded body piece by piece.
type inspector struct {
	isText  bool
	sniffer charset.Sniffer
	hash    xxh3.Hasher
	piece   [64 << 10]byte
}

var inspectors = sync.Pool{New: func() any { return new(inspector) }}

func inspect(ctx context.Context, stored *spool, packed bool, contentType []string, o Options) (*task.Page, string, error) {
	page := &task.Page{Body: stored.memory}
	if stored.file != nil {
		page.Source = stored
	}
	source := stored.reader()
	body := &capped{ctx: ctx, from: source, max: stored.size}
	var inflater *gunzipper
	if packed {
		var err error
		inflater, err = openGzip(source)
		if errors.Is(err, gzip.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, "", errNotPlainGzip
		} else if err != nil {
			return nil, "", undecodable(err)
		}
		defer inflater.Close()
		page.Encoding = task.Gzip
		*body = capped{ctx: ctx, from: inflater, max: o.MaxSize, setting: "max_size", decoding: true}
	}

	in := inspectors.Get().(*inspector)
	defer inspectors.Put(in)
	in.hash.Reset()
	var kept []byte
	if packed && o.KeepInflated {
		kept = roomToInflate(stored.memory)
	}
	for more := true; more; {
		n, err := io.ReadFull(body, in.piece[:])
		if body.failure != nil {
			return nil, "", body.failure
		}
		if page.Size == 0 {
			in.classify(page, in.piece[:n], contentType, o)
		}
		in.add(in.piece[:n])
		if len(kept)+n <= cap(kept) {
			kept = append(kept, in.piece[:n]...)
		}
		page.Size += int64(n)
		more = err == nil
	}
	if page.Size == int64(len(kept)) {
		page.KeepInflated(kept)
	}
	if packed && inflater.junk {
		return nil, "", errNotPlainGzip
	}
	if in.isText {
		page.Charset = in.sniffer.Charset()
	}
	sum := in.hash.Sum128().Bytes()
	return page, hex.EncodeToString(sum[:]), nil
}

// mostKept bounds the inflated form that a page keeps.
const mostKept = 1 << 20

// roomToInflate returns room for the size at the end of a gzip stream, or nil if that is too much.
// The size is only the last member's, so the caller must see whether the whole has fitted.
func roomToInflate(gzipped []byte) []byte {
	const sizeBytes = 4
	if len(gzipped) < sizeBytes {
		return nil
	}
	size := binary.LittleEndian.Uint32(gzipped[len(gzipped)-sizeBytes:])
	if size > mostKept {
		return nil
	}
	return buffers.Get(int(size))
}

func (in *inspector) add(piece []byte) {
	_, _ = in.hash.Write(piece) // never fails
	if in.isText {
		in.sniffer.Add(piece)
	}
}

// classify sets the media type from the last Content-Type, or else from the first bytes.
func (in *inspector) classify(page *task.Page, start []byte, contentType []string, o Options) {
	label := ""
	for _, value := range contentType {
		if media := mediaType(value); media != "" {
			if stated := charset.Label(value); stated != "" || media != page.ContentType {
				label = stated
			}
			page.ContentType = media
		}
	}
	if page.ContentType == "" {
		page.ContentType = mediaType(http.DetectContentType(start))
	}
	// A .gz file is often served as the type of what it holds.
	in.isText = !o.Binary && isText(page.ContentType) && !bytes.HasPrefix(start, gzipMagic)
	in.sniffer = charset.Sniffer{Hints: charset.Hints{
		Forced: o.Charset, Header: label, Fallback: o.FallbackCharset, HTML: strings.Contains(page.ContentType, "html"),
	}}
}

func mediaType(contentType string) string {
	if end := strings.IndexAny(contentType, ";, \t"); end >= 0 {
		contentType = contentType[:end]
	}
	if !strings.Contains(contentType, "/") || strings.ContainsFunc(contentType, func(r rune) bool { return r < ' ' || r > '~' }) {
		return ""
	}
	return strings.ToLower(contentType)
}

var textSubtypes = []string{
	"json", "ndjson", "jsonl", "xml", "javascript", "ecmascript", "yaml", "toml", "csv", "sql", "graphql", "www-form-urlencoded",
}

func isText(mediaType string) bool {
	kind, subtype, _ := strings.Cut(mediaType, "/")
	subtype = subtype[strings.LastIndexByte(subtype, '+')+1:]
	return kind == "text" || slices.Contains(textSubtypes, strings.TrimPrefix(subtype, "x-"))
}
