package broker

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a worker's connection to a server of its own, with the job "j".
type fixture struct {
	testing.TB
	*Broker
	ctx    context.Context
	server *testenv.NATS
	job    *Job
}

func newFixture(t testing.TB, serverArgs ...string) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	t.Cleanup(cancel)
	f := &fixture{TB: t, ctx: ctx, server: testenv.StartNATS(t, serverArgs...)}
	f.Broker = f.connect(Forever, nil)
	f.job = f.makeJob("j")
	return f
}

// connect makes another connection, whose warnings go to log if that is not nil.
func (f *fixture) connect(retryTimeout time.Duration, log io.Writer) *Broker {
	config := Config{URL: f.server.URL(), Log: slog.New(slog.NewTextHandler(cmp.Or(log, io.Discard), nil))}
	b := must(Connect(f.ctx, config, retryTimeout))
	f.Cleanup(b.Close)
	return b
}

func (f *fixture) makeJob(name string) *Job {
	return must(f.Jobs.Ensure(f.ctx, name, func(*Job, bool) error { return nil }))
}

func (f *fixture) changeJob(change func(*Job)) {
	f.job = must(f.Jobs.Update(f.ctx, "j", func(job *Job) error { change(job); return nil }))
}

func (f *fixture) changeStream(name string, change func(*jetstream.StreamConfig)) {
	config := must(f.conn.info(f.ctx, name)).Config
	change(&config)
	must(f.conn.jet.UpdateStream(f.ctx, config))
}

// limit makes one of the job's streams if need be, with room for so many messages, or any number if that is -1.
func (f *fixture) limit(kind jobStream, messages int64) {
	f.ok(f.conn.createJobStream(f.ctx, kind, "j"))
	f.changeStream(f.conn.streamOf(kind, "j"), func(c *jetstream.StreamConfig) { c.MaxMsgs = messages })
}

// stored counts the messages in one of the job's streams.
func (f *fixture) stored(kind jobStream) int {
	if info := must(f.conn.info(f.ctx, f.conn.streamOf(kind, "j"))); info != nil {
		return int(info.State.Msgs)
	}
	return 0
}

// calls counts the messages that do sends to NATS.
func (f *fixture) calls(do func()) int {
	before := f.conn.nc.Stats().OutMsgs
	do()
	return int(f.conn.nc.Stats().OutMsgs - before)
}

func (f *fixture) store(r *task.FetchResult) (bool, error) {
	return f.Results.Store(f.ctx, "a.example", r, func() Failure { return Failure{Site: "a.example", Task: &task.Task{URL: r.URL}} })
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) fails(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got the error %v, not %v", err, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: %v, not %v", what, got, want)
	}
}

func success(key string) *task.FetchResult {
	return &task.FetchResult{Job: "j", Key: key, URL: "http://a.example/" + key, Outcome: task.OK}
}

func failure(key string) *task.FetchResult {
	return success(key).Fail(task.Errorf(task.KindStatus, "no"))
}

// withChunks gives a result a body of three chunks.
func withChunks(r *task.FetchResult) *task.FetchResult {
	r.Page = &task.Page{Body: make([]byte, 3*chunkBytes), Size: 3 * chunkBytes}
	return r
}

func parcels(count, size int) []Parcel {
	return slices.Repeat([]Parcel{{Job: "j", Site: "a.example", Data: make([]byte, size)}}, count)
}

func TestCloseEndsTheWatches(t *testing.T) {
	f := newFixture(t)
	before := goleak.IgnoreCurrent()
	b := f.connect(Forever, nil)
	f.ok(b.Jobs.Watch(f.ctx, func(map[string]*Job) {}))
	f.ok(b.Sites.WatchPauses(f.ctx, func([]Pause) {}))
	must(b.State.HasCookies(f.ctx, "j"))
	f.ok(b.Frontiers.Admit(f.ctx, f.job, "crawl", found(0, 1, 10)))
	b.Close()
	goleak.VerifyNone(t, before)
	equal(t, "seen sets in memory", len(b.Frontiers.seenSets.entries), 0)
}
