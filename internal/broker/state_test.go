package broker

import (
	"fmt"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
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

// jar reads a domain's cookies, and counts the calls to NATS that it takes.
func (f *fixture) jar(domain string) (value string, calls int) {
	calls = f.calls(func() {
		data, _, err := f.State.Get(f.ctx, "j", JarKey(domain))
		f.ok(err)
		value = string(data)
	})
	return value, calls
}

func TestOnlyAJarThatExistsCostsARead(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	other := f.connect(Forever, nil)
	f.ok(other.State.Put(f.ctx, "j", JarKey("early.example"), []byte("early")))
	must(f.State.HasCookies(f.ctx, "j"))
	value, _ := f.jar("early.example")
	equal(t, "a jar from before the watch", value, "early")
	for i := range 200 {
		domain := fmt.Sprint("site", i, ".example")
		must(other.State.Swap(f.ctx, "j", JarKey(domain), []byte(domain), 0))
		f.ok(f.conn.nc.Flush()) // in a worker, reading the next parcel does this
		value, _ := f.jar(domain)
		equal(t, "another worker's jar", value, domain)
	}
	testenv.Eventually(t, "a missing jar costs no read", func() bool {
		value, calls := f.jar("new.example")
		return value == "" && calls == 0
	})
	must(f.State.Swap(f.ctx, "j", JarKey("new.example"), []byte("mine"), 0))
	value, _ = f.jar("new.example")
	equal(t, "its own jar", value, "mine")
}

func TestInAClusterEveryJarIsReadOnceThereIsAny(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "--cluster_name", "one")
	equal(t, "at first", must(f.State.HasCookies(f.ctx, "j")), false)
	other := f.connect(Forever, nil)
	f.ok(other.State.Put(f.ctx, "j", JarKey("a.example"), []byte("cookies")))
	f.ok(f.conn.nc.Flush())
	equal(t, "after a write", must(f.State.HasCookies(f.ctx, "j")), true)
	equal(t, "for a newcomer", must(other.State.HasCookies(f.ctx, "j")), true)
	_, calls := f.jar("new.example")
	equal(t, "calls for a missing jar", calls, 1)
}

func TestAWatchThatSavesNoReadsStops(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	must(f.State.HasCookies(f.ctx, "j"))
	subscriptions := f.conn.nc.NumSubscriptions()
	for range firstCredit/100 + 1 {
		f.ok(f.conn.nc.Publish(f.conn.stateSubject("j", JarKey("busy.example")), make([]byte, 100<<10)))
	}
	testenv.Eventually(t, "the watch stops", func() bool { return f.conn.nc.NumSubscriptions() < subscriptions })
	f.ok(f.connect(Forever, nil).State.Put(f.ctx, "j", JarKey("a.example"), []byte("cookies")))
	value, _ := f.jar("a.example")
	equal(t, "a jar that it did not hear of", value, "cookies")
}

func TestSessionsExpireOnceTheirJobHasBeenIdleForItsRetention(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, key := range []string{JarKey("a.example"), oncePrefix + "login", "since.1"} {
		f.ok(f.State.Put(f.ctx, "j", key, []byte("value")))
	}
	must(f.store(success("1")))
	expire := func(retention Retention) int {
		f.changeJob(func(job *Job) { job.Retention = retention })
		f.ok(f.Results.Expire(f.ctx, f.job))
		return f.stored(stateStream)
	}
	equal(t, "within the retention", expire(Retention{MaxAge: time.Hour}), 3)
	f.ok(f.Queue.Publish(f.ctx, parcels(1, 1)...))
	equal(t, "while it has tasks", expire(Retention{MaxAge: time.Nanosecond}), 3)
	equal(t, "results", f.stored(resultsStream), 0)
	f.ok(f.Queue.Delete(f.ctx, must(f.Queue.Oldest(f.ctx, "j")).Seq))
	equal(t, "when only acknowledged results go", expire(Retention{Acknowledged: true}), 3)
	equal(t, "afterwards", expire(Retention{MaxAge: time.Nanosecond}), 1)
}

func TestAJobAtWorkKeepsTheSessionsThatItsTasksMayNeed(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2030, 1, 30, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct{ maxAge, waited, want time.Duration }{
		{time.Minute, 0, day}, {0, 0, day}, {7 * day, 0, 7 * day}, {time.Minute, 3 * day, 4 * day},
	} {
		logins, jars := sessionCutoffs(c.maxAge, now, now.Add(-c.waited), now.Add(-c.waited))
		equal(t, "the age of logins", now.Sub(logins), c.want+time.Hour)
		equal(t, "the age of jars", now.Sub(jars), c.want+3*time.Hour)
	}
}

func TestReadingAnOldSessionKeepsIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, key := range []string{JarKey("used.example"), oncePrefix + "used", JarKey("unused.example"), oncePrefix + "unused"} {
		f.ok(f.State.Put(f.ctx, "j", key, []byte("value")))
	}
	cutoff := must(f.conn.info(f.ctx, f.conn.streamOf(stateStream, "j"))).TimeStamp
	f.State.renewAfter = 0
	for _, key := range []string{JarKey("used.example"), oncePrefix + "used"} {
		_, revision, err := f.State.Get(f.ctx, "j", key)
		f.ok(err)
		equal(t, "the revision of "+key, revision, must(f.conn.last(f.ctx, f.conn.streamOf(stateStream, "j"), nil)))
	}
	f.ok(f.conn.expireSessions(f.ctx, "j", cutoff, cutoff))
	equal(t, "sessions left", f.stored(stateStream), 2)
	value, _ := f.jar("used.example")
	equal(t, "the jar in use", value, "value")
}

func TestOnlyOneSwapWins(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	revision := must(f.State.Swap(f.ctx, "j", "key", []byte("mine"), 0))
	_, err := f.State.Swap(f.ctx, "j", "key", []byte("theirs"), 0)
	f.fails(err, ErrChanged)
	equal(t, "a repeat's revision", must(f.State.Swap(f.ctx, "j", "key", []byte("mine"), 0)), revision)
}
