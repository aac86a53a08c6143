package broker

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

func TestAResultIsStoredOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	equal(t, "first", must(f.store(withChunks(failure("a")))), true)
	equal(t, "first again", must(f.store(withChunks(success("a")))), false)
	equal(t, "results", f.stored(resultsStream), 1)
	equal(t, "failures", f.stored(failedStream), 1)
	equal(t, "chunks", f.stored(bodiesStream), 3)
	equal(t, "uploads", f.stored(stateStream), 0)
}

func TestResultsCanBeReadWhenARetryHasRemovedTheLast(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	must(f.store(success("a")))
	must(f.store(failure("b")))
	f.ok(f.Results.Supersede(f.ctx, "j", &Failure{Result: 2, Seq: 1}))
	equal(t, "last", must(f.Results.Last(f.ctx, "j", ResultFilter{})), 1)
}

func TestStoreCanBeRepeatedUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	for kind := range jobStreams {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.limit(kind, 1)
			filler := must(f.conn.publishToJob(f.ctx, kind, "j", &nats.Msg{Subject: f.conn.subject(string(kind), "j", "filler")}))
			if kind == bodiesStream {
				f.limit(kind, 3) // so that the body is cut short
			}
			r := withChunks(failure("a"))
			for range 3 {
				first, err := f.store(r)
				f.fails(err, ErrNoRoom)
				equal(t, "first, with an error", first, false)
			}
			f.limit(kind, -1)
			f.ok(f.conn.delete(f.ctx, filler.Stream, filler.Sequence))
			equal(t, "first", must(f.store(r)), true)
			equal(t, "results", f.stored(resultsStream), 1)
			equal(t, "failures", f.stored(failedStream), 1)
			equal(t, "chunks", f.stored(bodiesStream), 3)
			equal(t, "uploads", f.stored(stateStream), 0)
		})
	}
}

func TestAnAccountAtItsLimitOfStreamsHasNoRoom(t *testing.T) {
	t.Parallel()
	config := "accounts { A { jetstream { max_streams: 8 }, users: [{user: a, password: a}] } }\nno_auth_user: a\n"
	f := newFixture(t, testenv.NATSConfig(t, config)...)
	// A job from before the limit has only its results.
	for _, kind := range []jobStream{bodiesStream, failedStream, stateStream} {
		f.ok(f.conn.jet.DeleteStream(f.ctx, f.conn.streamOf(kind, "j")))
		f.ok(f.conn.createJobStream(f.ctx, kind, "other"))
	}
	_, err := f.Jobs.Ensure(f.ctx, "third", func(*Job, bool) error { return nil })
	f.fails(err, ErrNoRoom)
	f.fails(f.State.Put(f.ctx, "j", "key", []byte("value")), ErrNoRoom)
	_, err = f.State.Swap(f.ctx, "j", "key", []byte("value"), 0)
	f.fails(err, ErrNoRoom)
	_, err = f.store(failure("a"))
	f.fails(err, ErrNoRoom)
	equal(t, "the message starts with the cause", strings.HasPrefix(err.Error(), "NATS has no room"), true)
}

func TestAClientWaitsForRoom(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.limit(stateStream, 1)
	f.ok(f.State.Put(f.ctx, "j", "one", []byte("1")))
	var warnings testenv.Output
	seeder := f.connect(time.Minute, &warnings)
	put := make(chan error, 1)
	go func() { put <- seeder.State.Put(f.ctx, "j", "two", []byte("2")) }()
	testenv.Eventually(t, "the client waits", func() bool { return strings.Contains(warnings.String(), "no room") })
	f.limit(stateStream, -1)
	f.ok(<-put)
	equal(t, "keys", f.stored(stateStream), 2)
}

func TestAServerThatIsDownIsNotFull(t *testing.T) {
	for _, c := range []struct {
		code        jetstream.ErrorCode
		description string
		full        bool
	}{
		{codeStoreFailed, "maximum bytes exceeded", true},
		{codeStoreFailed, "store is closed", false},
		{codeNoPeers, "no suitable peers for placement, insufficient storage", true},
		{codeNoPeers, "no suitable peers for placement, peer offline", false},
		{codeNoPeers, "no suitable peers for placement, peer offline, insufficient storage", false},
		{10118, "stream is offline", false},
	} {
		equal(t, c.description, full(&jetstream.APIError{ErrorCode: c.code, Description: c.description}), c.full)
	}
}
