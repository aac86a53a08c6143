package scheduler

import (
	"errors"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

func TestALostReplyIsNotAppliedTwice(t *testing.T) {
	t.Parallel()
	r := newRig(t, connect(t, testenv.StartRedis(t)))
	_, wire := r.start()
	wire.loseReplies.Store(1)
	r.add(parcel("a", "j", 3))
	for from := range 3 {
		l := r.next()
		if l.Spans[0].From != from || !l.Valid() {
			t.Fatalf("got %v, want tasks from %d", l.Spans, from)
		}
		wire.loseReplies.Store(2)
		r.release(l, 1)
	}
	r.awaitAllFinished()
}

func TestAStoreThatForgetsWaitsOutOldLeases(t *testing.T) {
	t.Parallel()
	for name, forget := range map[string]func(*testing.T, *testenv.Redis){
		"flushed":  func(t *testing.T, server *testenv.Redis) { server.Do(t, "FLUSHALL") },
		"restored": func(t *testing.T, server *testenv.Redis) { server.Kill(); server.Restart(t) },
		"reloaded": func(t *testing.T, server *testenv.Redis) { server.Do(t, "DEBUG", "RELOAD", "NOSAVE") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testenv.StartRedis(t, "--enable-debug-command", "local")
			r := newRig(t, connect(t, server))
			r.lease = 2 * time.Second
			r.start()
			server.Do(t, "SAVE")
			r.add(parcel("a", "j", 1))
			old := r.next()
			before := time.Now()
			forget(t, server)
			<-old.Context().Done()
			r.add(parcel("a", "j", 1))
			if r.next(); time.Since(before) < r.lease {
				t.Errorf("a token was granted %v after the store forgot one", time.Since(before))
			}
		})
	}
}

func TestAnEvictingRedisIsRefused(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru")
	if _, err := NewRedisStore(t.Context(), RedisConfig{URL: server.URL()}, "f"); !errors.Is(err, ErrEvicting) {
		t.Fatalf("got %v", err)
	}
}

func TestAFlushDoesNotHideALaterRestart(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	store := connect(t, server)
	join := func() (answer *Reply) {
		testenv.Eventually(t, "Redis answers", func() bool {
			var err error
			answer, err = store.Exchange(t.Context(), &Request{Number: 1, Lease: 1e6, Identity: "one"})
			return err == nil
		})
		return answer
	}
	server.Do(t, "FLUSHALL")
	before := join()
	server.Do(t, "SAVE")
	server.Kill()
	server.Restart(t)
	if after := join(); after.Epoch == before.Epoch || after.RecoveryEnd <= before.Now {
		t.Errorf("the restart went unnoticed: %+v", after)
	}
}

func TestAStoreThatMayHaveLostKeysStartsAfresh(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	r := newRig(t, connect(t, server))
	s, _ := r.start()
	r.add(parcel("a", "j", 1))
	old := r.next()
	// As if a key had been evicted since the last look, under a policy that has been changed back.
	meta, _ := server.Do(t, "KEYS", "*:meta").StringSlice()
	server.Do(t, "HSET", meta[0], "evicted", "-1")
	testenv.Eventually(t, "the lease has lapsed", func() bool { return !old.Valid() })
	receive(t, r.terms)
	if snapshot, err := s.Snapshot(t.Context(), Survey{Sites: 1}); err != nil || len(snapshot.Lanes) > 0 || snapshot.RecoveryEnd == 0 {
		t.Errorf("got %+v, error %v", snapshot, err)
	}
}
