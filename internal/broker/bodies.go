package broker

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Bodies are the chunks of pages that do not fit in their results.
type Bodies struct{ *conn }

const (
	chunkBytes = 512 << 10
	// An upload is touched at least every uploadTouch, and cleared away after UploadLapse without.
	uploadTouch = 30 * time.Second
	UploadLapse = 5 * time.Minute
)

// upload moves a result's bodies into chunks. It is recorded before the first chunk and until
// the result is stored, so that the chunks of a worker that died can be found.
type upload struct {
	// Result is the subject of the result, which will come after the sequence After.
	Result  string    `json:"result"`
	After   uint64    `json:"after"`
	Bodies  []string  `json:"bodies"`
	Touched time.Time `json:"touched"`

	conn     *conn
	job, id  string
	revision uint64
	// uploaded is when the first body was whole.
	uploaded time.Time
}

// touch returns ErrChanged if the upload has been given up for dead.
func (u *upload) touch(ctx context.Context) error {
	if u.id == "" {
		u.id = rand.Text()
		info, err := u.conn.info(ctx, u.conn.streamOf(resultsStream, u.job))
		if err != nil {
			return err
		} else if info != nil {
			u.After = info.State.LastSeq
		}
	}
	u.Touched = time.Now()
	revision, err := (State{u.conn}).Swap(ctx, u.job, "upload."+u.id, asJSON(u), u.revision)
	if err == nil {
		u.revision = revision
	}
	return err
}

func (u *upload) move(ctx context.Context, r *task.FetchResult, tooBig func(*task.Page) bool) error {
	for _, page := range []**task.Page{&r.Page, &r.Screenshot} {
		if *page == nil || !tooBig(*page) {
			continue
		}
		moved := **page
		var err error
		if moved.Chunks, err = u.store(ctx, *page); err != nil {
			return err
		}
		if moved.Body, moved.Source, *page = nil, nil, &moved; u.uploaded.IsZero() {
			u.uploaded = time.Now()
		}
	}
	return nil
}

func (u *upload) store(ctx context.Context, page *task.Page) (*task.Chunks, error) {
	id := rand.Text()
	chunks := &task.Chunks{Stream: u.conn.streamOf(bodiesStream, u.job), Subject: u.conn.subject(string(bodiesStream), u.job, id)}
	u.Bodies = append(u.Bodies, chunks.Subject)
	if err := u.touch(ctx); err != nil {
		return nil, err
	}
	body, err := page.OpenStored()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	chunk, last := make([]byte, min(chunkBytes, u.conn.maxMessage())), uint64(0)
	for {
		n, err := io.ReadFull(body, chunk)
		if errors.Is(err, io.EOF) {
			return chunks, nil
		} else if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, err
		}
		msg := expecting(chunks.Subject, chunk[:n], last)
		msg.Header.Set(jetstream.MsgIDHeader, id+strconv.Itoa(chunks.Count))
		ack, err := u.conn.publishToJob(ctx, bodiesStream, u.job, msg)
		if last, err = u.conn.settleSwap(ctx, chunks.Stream, msg, sequenceOf(ack), err); err != nil {
			return nil, err
		}
		if chunks.Count++; time.Since(u.Touched) > uploadTouch {
			if err := u.touch(ctx); err != nil {
				return nil, err
			}
		}
	}
}

// finish stores the result that points to the chunks.
func (u *upload) finish(ctx context.Context, result *nats.Msg) (*jetstream.PubAck, error) {
	for {
		if err := u.touch(ctx); err != nil {
			return nil, err
		}
		if time.Since(u.uploaded) > UploadLapse { // retention might take the chunks for an expired result's
			return nil, ErrChanged
		}
		inTime, cancel := context.WithTimeout(ctx, uploadTouch)
		ack, err := u.conn.publishToJob(inTime, resultsStream, u.job, result)
		cancel()
		switch {
		case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		case err != nil:
			return nil, err
		case ack.Duplicate:
			_ = u.settle(ctx) // or else ClearUploads will
			return ack, nil
		default:
			_ = u.conn.delete(ctx, u.conn.streamOf(stateStream, u.job), u.revision) // likewise
			return ack, nil
		}
	}
}

// settle removes the chunks unless a stored result points to them, and then the upload's record.
func (u *upload) settle(ctx context.Context) error {
	orphans := u.Bodies
	err := u.conn.each(ctx, u.conn.streamOf(resultsStream, u.job), u.Result, u.After+1, func(m *Message) error {
		orphans = slices.DeleteFunc(orphans, func(subject string) bool { return bytes.Contains(m.Data, []byte(subject)) })
		return nil
	})
	for _, subject := range orphans {
		if err == nil {
			err = u.conn.purge(ctx, u.conn.streamOf(bodiesStream, u.job), subject, 0)
		}
	}
	if err != nil {
		return err
	}
	return u.conn.delete(ctx, u.conn.streamOf(stateStream, u.job), u.revision)
}

// abandonChunks records a result's chunks as an upload that no result will point to. ClearUploads
// removes them after UploadLapse, so a reader that has the result in hand can still read them.
func abandonChunks(ctx context.Context, c *conn, job, subject string, r *task.FetchResult) error {
	u := &upload{conn: c, job: job, id: rand.Text(), Result: subject, After: math.MaxInt64}
	for _, page := range []*task.Page{r.Page, r.Screenshot} {
		if page != nil && page.Chunks != nil {
			u.Bodies = append(u.Bodies, page.Chunks.Subject)
		}
	}
	if u.Bodies == nil {
		return nil
	}
	return u.touch(ctx)
}

// ClearUploads settles a job's uploads that have been silent for longer than lapse.
func (bs Bodies) ClearUploads(ctx context.Context, job string, lapse time.Duration) error {
	return bs.each(ctx, bs.streamOf(stateStream, job), bs.stateSubject(job, "upload.*"), 1, func(m *Message) error {
		if time.Since(m.Time) < lapse {
			return nil
		}
		u := &upload{conn: bs.conn, job: job, id: m.Subject[strings.LastIndex(m.Subject, ".")+1:], revision: m.Seq}
		if err := json.Unmarshal(m.Data, u); err != nil {
			return err
		}
		if err := u.touch(ctx); err != nil { // fences the worker, if it is only slow
			return err
		}
		return u.settle(ctx)
	})
}

// Attach makes a result's chunked bodies readable, for as long as ctx lasts.
func (bs Bodies) Attach(ctx context.Context, r *task.FetchResult) {
	for _, page := range []*task.Page{r.Page, r.Screenshot} {
		if page != nil && page.Chunks != nil {
			page.Source = &chunkReader{ctx: ctx, conn: bs.conn, chunks: *page.Chunks}
		}
	}
}

// chunkReader is a task.Source, and when opened a copy of it is the reader.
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
	if c.ready[0].Data = c.ready[0].Data[n:]; len(c.ready[0].Data) == 0 {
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
			return errors.Join(err, fmt.Errorf("the stored body has only %d of its %d chunks; it may have expired", c.read, c.chunks.Count))
		}
		c.ready = []*Message{m}
	}
	c.read, c.after = c.read+len(c.ready), c.ready[len(c.ready)-1].Seq
	return nil
}
