package broker

import (
	"testing"
)

func TestHasCookiesHearsOfAnotherWorkersJarWithoutAsking(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	equal(t, "at first", must(f.State.HasCookies(f.ctx, "j")), false)
	equal(t, "calls", f.calls(func() { equal(t, "again", must(f.State.HasCookies(f.ctx, "j")), false) }), 0)
	other := f.connect(Forever, nil)
	f.ok(other.State.Put(f.ctx, "j", JarKey("a.example"), []byte("cookies")))
	f.ok(f.conn.nc.Flush()) // in a worker, reading the next parcel does this
	equal(t, "calls", f.calls(func() { equal(t, "after a write", must(f.State.HasCookies(f.ctx, "j")), true) }), 0)
	equal(t, "for a newcomer", must(other.State.HasCookies(f.ctx, "j")), true)
	equal(t, "in another job", must(f.State.HasCookies(f.ctx, "other")), false)
}

func TestHasCookiesAsksAgainAfterAnOutage(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	must(f.State.HasCookies(f.ctx, "j"))
	reconnected, cancel := f.UntilReconnect(f.ctx)
	defer cancel()
	f.server.Kill()
	f.server.Restart(t)
	<-reconnected.Done()
	if f.calls(func() { equal(t, "cookies", must(f.State.HasCookies(f.ctx, "j")), false) }) == 0 {
		t.Error("a write during the outage would have been missed")
	}
}

func TestAJobsCookiesAreForgottenWithIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	gone := make(chan struct{})
	f.ok(f.Jobs.Watch(f.ctx, func(jobs map[string]*Job) {
		if job, changed := jobs["j"]; changed && job == nil {
			close(gone)
		}
	}))
	f.ok(f.State.Put(f.ctx, "j", JarKey("a.example"), []byte("cookies")))
	equal(t, "before", must(f.State.HasCookies(f.ctx, "j")), true)
	f.ok(f.Jobs.Remove(f.ctx, "j"))
	<-gone
	equal(t, "after", must(f.State.HasCookies(f.ctx, "j")), false)
}

func TestOnlyOneSwapWins(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	revision := must(f.State.Swap(f.ctx, "j", "key", []byte("mine"), 0))
	_, err := f.State.Swap(f.ctx, "j", "key", []byte("theirs"), 0)
	f.fails(err, ErrChanged)
	equal(t, "a repeat's revision", must(f.State.Swap(f.ctx, "j", "key", []byte("mine"), 0)), revision)
}
