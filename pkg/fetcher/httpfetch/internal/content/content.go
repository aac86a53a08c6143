// Package content turns a response body into a task.Page: it undoes content codings,
// enforces the size caps, and finds the page's type, charset and digest.
//
// A gzip body is stored as it came and inflated only once it is whole, so a
// fetch that is waiting for a slow server holds no decompressor.
package content

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net/http"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Options say how much to read and how to take it.
type Options struct {
	// MaxSize caps the decoded body, and MaxWireSize the body as sent. A zero MaxSize is no cap; a zero MaxWireSize is MaxSize.
	MaxSize, MaxWireSize int64
	// KeepFirst, when positive, ends the body after so many decoded bytes, in place of MaxSize.
	KeepFirst int64

	Charset, FallbackCharset string
	Binary                   bool
	// KeepInflated has a gzipped page of moderate size keep its inflated form too.
	KeepInflated bool

	Budget *Budget
}

// Response is a response whose body is still to be read.
type Response struct {
	Status int
	Header http.Header
	// Length is the size of Body, or -1.
	Length int64
	Body   io.Reader
}

// Read returns the page and its digest. An error is Body's own, ctx's, a
// *task.Error, or fetcher.ErrOverloaded when a large body cannot be put on disk.
func Read(ctx context.Context, r Response, o Options) (page *task.Page, digest string, err error) {
	o.MaxSize = cmp.Or(o.MaxSize, math.MaxInt64-1)
	codings, err := codingsOf(r.Header)
	if err != nil {
		return nil, "", err
	}
	wire := &capped{from: r.Body, max: cmp.Or(o.MaxWireSize, max(o.MaxSize, 2*o.KeepFirst)), setting: "max_wire_size"}
	if o.MaxWireSize == 0 {
		wire.setting = "max_size"
	}
	if r.Length > wire.max && o.KeepFirst <= 0 {
		return nil, "", wire.tooLarge()
	}

	stored := &spool{expected: r.Length, budget: o.Budget, frugal: o.KeepFirst > 0}
	defer func() {
		if err != nil {
			stored.Close()
		}
	}()
	packed := o.KeepFirst <= 0 && len(codings) == 1 && codings[0] == gzipCoding
	if packed {
		err = stored.fill(wire)
	} else {
		err = decodeInto(ctx, stored, wire, codings, r.Status, o)
	}
	if err != nil {
		return nil, "", err
	}

	contentType := r.Header["Content-Type"]
	page, digest, err = inspect(ctx, stored, packed, contentType, o)
	if errors.Is(err, errNotPlainGzip) {
		raw := stored
		defer raw.Close()
		stored = &spool{budget: o.Budget}
		if err = decodeInto(ctx, stored, &capped{from: raw.reader(), max: raw.size}, codings, r.Status, o); err == nil {
			page, digest, err = inspect(ctx, stored, false, contentType, o)
		}
	}
	return page, digest, err
}

func decodeInto(ctx context.Context, stored *spool, wire *capped, codings []coding, status int, o Options) error {
	body := io.Reader(wire)
	for i := len(codings) - 1; i >= 0; i-- {
		layer, err := codings[i].open(body, status)
		if err != nil {
			return cmp.Or(wire.failure, undecodable(err))
		}
		defer layer.Close()
		// Each layer is capped, or an outer one could expand without end into an inner one that yields nothing.
		body = &capped{ctx: ctx, from: layer, max: max(o.MaxSize, 2*o.KeepFirst), setting: "max_size", decoding: true}
		stored.expected = -1
	}
	if o.KeepFirst > 0 {
		body, stored.expected = io.LimitReader(body, o.KeepFirst), min(stored.expected, o.KeepFirst)
	} else if len(codings) == 0 && wire.max > o.MaxSize {
		wire.max, wire.setting = o.MaxSize, "max_size"
	}
	if err := stored.fill(body); err != nil {
		return cmp.Or(wire.failure, err)
	}
	if len(codings) > 0 && (o.KeepFirst <= 0 || stored.size < o.KeepFirst) {
		_, err := io.Copy(io.Discard, wire) // a coding may end before its framing does
		return err
	}
	return nil
}

// capped fails once more than max bytes have come, or ctx, if any, has ended.
type capped struct {
	ctx       context.Context
	from      io.Reader
	read, max int64
	setting   string
	// decoding says that from's errors are those of a decoder.
	decoding bool
	// failure is the first error but io.EOF, which a decoder above may have disguised.
	failure error
}

func (c *capped) Read(p []byte) (int, error) {
	if c.failure != nil {
		return 0, c.failure
	}
	n, err := c.from.Read(p)
	c.read += int64(n)
	switch {
	case c.read > c.max:
		c.failure = c.tooLarge()
	case c.ctx != nil && c.ctx.Err() != nil:
		c.failure = c.ctx.Err()
	case err == nil || err == io.EOF:
		return n, err
	case c.decoding:
		c.failure = undecodable(err)
	default:
		c.failure = err
	}
	return n, c.failure
}

func (c *capped) tooLarge() error {
	return task.Errorf(task.KindTooLarge, "the body is larger than %d bytes; to fetch it, raise the site's %s", c.max, c.setting)
}

func undecodable(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return task.Errorf(task.KindTruncated, "the compressed body stops short of its end")
	}
	if known, ok := errors.AsType[*task.Error](err); ok {
		return known
	}
	return task.Errorf(task.KindCorrupt, "the body cannot be decompressed: %v", err)
}
