package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Bodies are the chunks of pages that do not fit in their results.
type Bodies struct {
	*conn
	state State
}

// chunkedPages returns those of a result's pages whose bodies are in chunks.
func chunkedPages(r *task.FetchResult) (pages []*task.Page) {
	for _, page := range []*task.Page{r.Page, r.Screenshot, r.Overflow} {
		if page != nil && page.Chunks != nil {
			pages = append(pages, page)
		}
	}
	return pages
}

// ChunkedBytes is at least the size of a result's chunks.
func ChunkedBytes(r *task.FetchResult) (bytes int64) {
	for _, page := range chunkedPages(r) {
		bytes += int64(page.Chunks.Count) * chunkBytes
	}
	return bytes
}

// Attach makes a result's chunked bodies readable, for as long as ctx lasts, and reads back what was extracted.
func (bs Bodies) Attach(ctx context.Context, r *task.FetchResult) error {
	for _, page := range chunkedPages(r) {
		page.Source = &chunkReader{ctx: ctx, conn: bs.conn, chunks: *page.Chunks}
	}
	if r.Overflow == nil {
		return nil
	}
	data, err := r.Overflow.Bytes()
	if errors.Is(err, errChunksGone) {
		r.Extracted = &task.Extracted{Error: err.Error()}
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(data, &r.Extracted)
}

var errChunksGone = errors.New("it may have expired")

// Discard removes the chunks of a result's bodies, for its only reader.
func (bs Bodies) Discard(ctx context.Context, r *task.FetchResult) error {
	for _, page := range chunkedPages(r) {
		if err := bs.purge(ctx, page.Chunks.Stream, page.Chunks.Subject, 0); err != nil {
			return err
		}
	}
	return nil
}

// expire removes whole bodies, oldest first. A result follows its last chunk within UploadLapse.
func (bs Bodies) expire(ctx context.Context, job string, oldestResult time.Time) error {
	stream := bs.streamOf(bodiesStream, job)
	for range 1000 {
		first, err := bs.get(ctx, stream, query{Seq: 1, Next: ">"})
		if first == nil {
			return err
		}
		last, err := bs.get(ctx, stream, query{Last: first.Subject})
		if last == nil || last.Time.After(oldestResult.Add(-2*UploadLapse)) {
			return err
		}
		if err := bs.purge(ctx, stream, first.Subject, 0); err != nil {
			return err
		}
	}
	return nil
}

// chunkReader reads a body's chunks in order. It is also the task.Source, whose Open makes a fresh one.
type chunkReader struct {
	ctx    context.Context
	conn   *conn
	chunks task.Chunks
	after  uint64
	read   int
	ready  []*Message
}

func (c *chunkReader) Open() (io.ReadCloser, error) {
	return &chunkReader{ctx: c.ctx, conn: c.conn, chunks: c.chunks}, nil
}

func (c *chunkReader) Close() error { return nil }

func (c *chunkReader) Read(p []byte) (int, error) {
	if len(c.ready) == 0 {
		if c.read >= c.chunks.Count {
			return 0, io.EOF
		}
		if err := c.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.ready[0].Data)
	c.ready[0].Data = c.ready[0].Data[n:]
	if len(c.ready[0].Data) == 0 {
		c.ready = c.ready[1:]
	}
	return n, nil
}

func (c *chunkReader) fill() (err error) {
	if c.ready, _, err = c.conn.batch(c.ctx, c.chunks.Stream, c.chunks.Subject, c.after+1, 8); err != nil {
		return err
	}
	if len(c.ready) == 0 { // a follower may be behind
		m, err := c.conn.get(c.ctx, c.chunks.Stream, query{Seq: c.after + 1, Next: c.chunks.Subject})
		if m == nil {
			return cmp.Or(err, fmt.Errorf("the stored body has only %d of its %d chunks; %w", c.read, c.chunks.Count, errChunksGone))
		}
		c.ready = []*Message{m}
	}
	c.read, c.after = c.read+len(c.ready), c.ready[len(c.ready)-1].Seq
	return nil
}
