package broker

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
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

const (
	chunkBytes = 512 << 10
	// An upload saves its record at least every uploadTouch. One that has not for UploadLapse is cleared away.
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

	bodies   Bodies
	job, id  string
	revision uint64
	// uploaded is when the first body was whole.
	uploaded time.Time
}

// touch saves the upload's record. It returns ErrChanged if ClearUploads has taken the upload over.
func (u *upload) touch(ctx context.Context) error {
	if u.id == "" {
		u.id = rand.Text()
		info, err := u.bodies.info(ctx, u.bodies.streamOf(resultsStream, u.job))
		if err != nil {
			return err
		} else if info != nil {
			u.After = info.State.LastSeq
		}
	}
	u.Touched = time.Now()
	revision, err := u.bodies.state.Swap(ctx, u.job, "upload."+u.id, asJSON(u), u.revision)
	if err == nil {
		u.revision = revision
	}
	return err
}

// move replaces the bodies that are too big with chunks. It changes r, but not the pages that r points to.
func (u *upload) move(ctx context.Context, r *task.FetchResult, tooBig func(*task.Page) bool) error {
	for _, page := range []**task.Page{&r.Page, &r.Screenshot, &r.Overflow} {
		if *page == nil || !tooBig(*page) {
			continue
		}
		moved := **page
		var err error
		if moved.Chunks, err = u.store(ctx, *page); err != nil {
			return err
		}
		moved.Body, moved.Source = nil, nil
		*page = &moved
		if u.uploaded.IsZero() {
			u.uploaded = time.Now()
		}
	}
	return nil
}

func (u *upload) store(ctx context.Context, page *task.Page) (*task.Chunks, error) {
	id := rand.Text()
	chunks := &task.Chunks{Stream: u.bodies.streamOf(bodiesStream, u.job), Subject: u.bodies.subject(string(bodiesStream), u.job, id)}
	u.Bodies = append(u.Bodies, chunks.Subject)
	if err := u.touch(ctx); err != nil {
		return nil, err
	}
	body, err := page.OpenStored()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	chunk, last := make([]byte, min(chunkBytes, u.bodies.maxMessage())), uint64(0)
	for {
		n, err := io.ReadFull(body, chunk)
		if errors.Is(err, io.EOF) {
			return chunks, nil
		} else if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, err
		}
		msg := expecting(chunks.Subject, chunk[:n], last)
		msg.Header.Set(jetstream.MsgIDHeader, id+strconv.Itoa(chunks.Count))
		ack, err := u.bodies.publishToJob(ctx, bodiesStream, u.job, msg)
		if last, err = u.bodies.settleSwap(ctx, chunks.Stream, msg, sequenceOf(ack), err); err != nil {
			return nil, err
		}
		chunks.Count++
		if time.Since(u.Touched) > uploadTouch {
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
		ack, err := u.bodies.publishToJob(inTime, resultsStream, u.job, result)
		cancel()
		switch {
		case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil: // touch, and try again
		case err != nil:
			return nil, err
		case ack.Duplicate:
			_ = u.settle(ctx) // or else ClearUploads will
			return ack, nil
		default:
			_ = u.bodies.delete(ctx, u.bodies.streamOf(stateStream, u.job), u.revision) // likewise
			return ack, nil
		}
	}
}

// settle removes the chunks unless a stored result points to them, and then the upload's record.
func (u *upload) settle(ctx context.Context) error {
	orphans := u.Bodies
	err := u.bodies.each(ctx, u.bodies.streamOf(resultsStream, u.job), u.Result, u.After+1, func(m *Message) error {
		orphans = slices.DeleteFunc(orphans, func(subject string) bool { return bytes.Contains(m.Data, []byte(subject)) })
		return nil
	})
	for _, subject := range orphans {
		if err == nil {
			err = u.bodies.purge(ctx, u.bodies.streamOf(bodiesStream, u.job), subject, 0)
		}
	}
	if err != nil {
		return err
	}
	return u.bodies.delete(ctx, u.bodies.streamOf(stateStream, u.job), u.revision)
}

// abandon records a result's chunks as an upload that no result will point to. ClearUploads
// removes them after UploadLapse, so a reader that has the result in hand can still read them.
func (bs Bodies) abandon(ctx context.Context, job, subject string, r *task.FetchResult) error {
	u := &upload{bodies: bs, job: job, id: rand.Text(), Result: subject, After: math.MaxInt64}
	for _, page := range chunkedPages(r) {
		u.Bodies = append(u.Bodies, page.Chunks.Subject)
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
		u := &upload{bodies: bs, job: job, id: m.Subject[strings.LastIndex(m.Subject, ".")+1:], revision: m.Seq}
		if err := json.Unmarshal(m.Data, u); err != nil {
			return err
		}
		if err := u.touch(ctx); err != nil { // fences the worker, if it is only slow
			return err
		}
		return u.settle(ctx)
	})
}
