package worker

import (
	"flag"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

var (
	noon  = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	start = ratelimit.InstantOf(noon)
)

func durations(least time.Duration) *rapid.Generator[time.Duration] {
	return rapid.Map(rapid.Int64Range(least.Milliseconds(), 8760*3600_000), func(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond })
}

func TestARetryWaitsHalfToAllOfADoublingTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := fetcher.Retry{Wait: durations(0).Draw(t, "wait"), MaxWait: durations(0).Draw(t, "max")}
		n := rapid.IntRange(1, 100).Draw(t, "n")
		longest := min(policy.Wait, policy.MaxWait)
		for range n - 1 {
			longest = min(2*longest, policy.MaxWait)
		}
		if wait := retryWait(policy, n); wait < longest/2 || wait > longest {
			t.Fatalf("waits %v of %v", wait, longest)
		}
	})
	policy := fetcher.DefaultSettings().Retry
	if waits := (map[time.Duration]bool{retryWait(policy, 1): true, retryWait(policy, 1): true, retryWait(policy, 1): true}); len(waits) == 1 {
		t.Error("waits have no jitter")
	}
}

func TestTheSlowdownDoublesAtOnceAndFadesToNothing(t *testing.T) {
	var h ratelimit.Health
	var seen []time.Duration
	for range 7 {
		struck(&h, 200*time.Millisecond, 5*time.Second)
		seen = append(seen, h.Slowdown)
	}
	recovered(&h, "")
	if got := fmt.Sprint(append(seen, h.Slowdown)); got != "[0s 200ms 600ms 1.4s 3s 5s 5s 3.75s]" {
		t.Errorf("the slowdowns were %s", got)
	}
	for range 21 {
		recovered(&h, "")
	}
	if h.Troubled() {
		t.Errorf("after 22 sound answers: %+v", h)
	}
}

func TestHowLongARefusalPauses(t *testing.T) {
	date := func(offset time.Duration) string { return noon.Add(offset).Format(http.TimeFormat) }
	for _, c := range []struct {
		retryAfter, date string
		earlier          int
		want             time.Duration
	}{
		{"7", "", 5, 7 * time.Second},
		{" 1.5 ", "", 0, 1500 * time.Millisecond},
		{strings.Repeat("9", 400), "", 0, time.Hour},
		{date(time.Minute), "", 0, time.Minute},
		{date(-time.Hour), date(-time.Hour - time.Minute), 0, time.Minute},
		{"Fri, 31 Dec 9999 23:59:59 GMT", "", 0, time.Hour},
		{date(-time.Minute), "", 0, time.Second},
		{"0", "", 0, time.Second},
		{"-5", "", 0, time.Second},
		{"1.2.3", "", 0, time.Second},
		{"NaN", "", 0, time.Second},
		{"", "", 3, 8 * time.Second},
		{"", "", 1000, time.Minute},
	} {
		headers := task.Header{"Retry-After": {c.retryAfter}, "Date": {c.date}}
		if got := pauseFor(&ratelimit.Health{Throttles: c.earlier}, headers, noon, time.Hour); got != c.want {
			t.Errorf("%.40q after %d pauses: %v, want %v", c.retryAfter, c.earlier, got, c.want)
		}
	}
}

func FuzzRetryAfter(f *testing.F) {
	f.Add("120", "")
	f.Add("Fri, 31 Dec 9999 23:59:59 GMT", "Mon, 01 Jan 0001 00:00:00 GMT")
	f.Fuzz(func(t *testing.T, value, date string) {
		if got := pauseFor(new(ratelimit.Health), task.Header{"Retry-After": {value}, "Date": {date}}, noon, time.Hour); got <= 0 || got > time.Hour {
			t.Errorf("pauses for %v", got)
		}
	})
}

func TestRefusalsInFlightTogetherCountOnceAndTheLongestStands(t *testing.T) {
	var h ratelimit.Health
	throttled(&h, start, start.Add(time.Minute))
	throttled(&h, start.Add(time.Second), start.Add(2*time.Second))
	if h.Throttles != 1 || h.PausedUntil != start.Add(time.Minute) {
		t.Errorf("%+v", h)
	}
	if throttled(&h, h.PausedUntil, start.Add(time.Hour)); h.Throttles != 2 || h.ThrottledSince != start {
		t.Errorf("%+v", h)
	}
}

// probeUntilDead has the witnesses take turns, and returns when each probe was made.
func probeUntilDead(giveUp time.Duration, alone bool, witnesses ...string) (times []time.Duration) {
	var h ratelimit.Health
	for now := start; len(h.Outages) == 0 || h.Outages[0].DeadUpTo == 0; now = h.Outages[0].NextProbe {
		p := probe{
			origin: "http://a", cause: task.Errorf(task.KindDNS, "gone"), witness: witnesses[len(times)%len(witnesses)],
			alone: alone, giveUp: giveUp, newest: 9,
		}
		p.failed(&h, now)
		times = append(times, now.Sub(start))
	}
	return times
}

func TestProbesGrowApart(t *testing.T) {
	if got := fmt.Sprint(probeUntilDead(100*time.Second, true, "a")); got != "[0s 1s 3s 7s 15s 31s 1m1s 1m31s 1m40s]" {
		t.Errorf("probed at %s", got)
	}
}

func TestAnOutageEndsOnTimeUnlessOnlyOneOfSeveralWorkersSeesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		giveUp := time.Duration(rapid.IntRange(1, 3600).Draw(t, "seconds")) * time.Second
		last := func(times []time.Duration) time.Duration { return times[len(times)-1] }
		alone, confirmed := last(probeUntilDead(giveUp, true, "a")), last(probeUntilDead(giveUp, false, "a", "b"))
		if doubted := last(probeUntilDead(giveUp, false, "a")); alone != giveUp || confirmed != giveUp || doubted != 2*giveUp+longestProbe {
			t.Fatalf("ended at %v alone, %v confirmed and %v unconfirmed", alone, confirmed, doubted)
		}
	})
}

func TestWhatIsKeptOfOutagesIsBoundedAndLapses(t *testing.T) {
	var h ratelimit.Health
	p := probe{cause: task.Errorf(task.KindConnect, "x%s", strings.Repeat("é", 500)), giveUp: time.Hour}
	for port := range 100 {
		p.origin = fmt.Sprint("http://a:", port)
		p.failed(&h, start)
	}
	if message := h.Outages[0].Message; len(h.Outages) != maxOutages || len(message) > 200 || !utf8.ValidString(message) {
		t.Errorf("%d outages, with the message %q", len(h.Outages), message)
	}
	p.origin = "http://a:0"
	tomorrow := start.Add(24 * time.Hour)
	if p.failed(&h, tomorrow); len(h.Outages) != 1 || h.Outages[0].Since != tomorrow || h.Outages[0].DeadUpTo != 0 {
		t.Errorf("a day later: %+v", h.Outages)
	}
}
