package fleet

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// stalling is a body whose second half never comes.
type stalling struct {
	half []byte
	stop context.Context
}

func (s *stalling) Open() (io.ReadCloser, error) { return s, nil }
func (s *stalling) Close() error                 { return nil }

func (s *stalling) Read(p []byte) (int, error) {
	if len(s.half) == 0 {
		<-s.stop.Done()
		return len(p), nil
	}
	n := copy(p, s.half)
	s.half = s.half[n:]
	return n, nil
}

func TestALargeBodyArrivesWholeAndAStoppedWorkersChunksAreCleared(t *testing.T) {
	file := make([]byte, 6<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(file)
	f := newFleet(t, 1, routes{"/file": answer(200, string(file), "Content-Type", "application/octet-stream")})
	f.apply("defaults: {plugins: [mine, download]}")
	cut, cutOff := context.WithCancel(f.ctx)
	defer cutOff()
	config := withPoint(&point{fetch: func(ctx context.Context, t *task.Task, _ *task.FetchResult) (*task.FetchResult, error) {
		if t.ID != "cut" {
			return nil, nil
		}
		context.AfterFunc(ctx, cutOff)
		return &task.FetchResult{Status: 200, Page: &task.Page{Size: 2 << 20, Source: &stalling{file[:1<<20], cut}}}, nil
	}})
	config.Grace = time.Nanosecond
	stop := f.startWorker(config)
	whole := f.get(f.Origins[0] + "/file")
	if whole.Page.Chunks == nil {
		t.Fatalf("%s: the body is not in chunks", summary(whole))
	}
	js, err := jetstream.New(f.connect())
	f.must(err)
	stream, err := js.Stream(f.ctx, whole.Page.Chunks.Stream)
	f.must(err)
	extraChunks := func() int {
		info, err := stream.Info(f.ctx)
		f.must(err)
		return int(info.State.Msgs) - whole.Page.Chunks.Count
	}
	f.add("j", task.Task{ID: "cut", URL: f.Origins[0]})
	testenv.Eventually(t, "half of the body is stored", func() bool { return extraChunks() == 2 })
	stop()

	b, err := broker.Connect(f.ctx, f.nats, time.Minute)
	f.must(err)
	defer b.Close()
	f.must(b.Bodies.ClearUploads(f.ctx, "j", broker.UploadLapse))
	equal(f, "chunks of a recent upload", extraChunks(), 2)
	f.must(b.Bodies.ClearUploads(f.ctx, "j", 0))
	equal(f, "chunks of a lapsed upload", extraChunks(), 0)

	f.must(b.Bodies.Attach(f.ctx, whole))
	if got, err := whole.Page.Bytes(); err != nil || !bytes.Equal(got, file) {
		t.Errorf("read %d of %d bytes, or other ones: %v", len(got), len(file), err)
	}
}
