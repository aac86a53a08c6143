package ratelimit

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

var (
	noon  = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	start = InstantOf(noon)
)

func durations() *rapid.Generator[time.Duration] {
	return rapid.Map(rapid.Int64Range(0, 8760*3600_000), func(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond })
}

func TestAWaitIsHalfToAllOfADoublingTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, limit, n := durations().Draw(t, "first"), durations().Draw(t, "limit"), rapid.IntRange(0, 100).Draw(t, "n")
		longest := min(first, limit)
		for range n {
			longest = min(2*longest, limit)
		}
		if wait := Jittered(Doubled(first, n, limit), rapid.Uint64().Draw(t, "chance")); wait < longest/2 || wait > longest {
			t.Fatalf("waits %v of %v", wait, longest)
		}
	})
}

func TestATokenRestsForTheDelay(t *testing.T) {
	var rests Rests
	for _, ended := range []Instant{30, 10, 20} {
		rests.Add(ended)
	}
	if all, two, spare := rests.Next(3), rests.Next(2), rests.Next(4); all != 10 || two != 20 || spare != 0 {
		t.Errorf("the next of three, two and four unheld tokens rest from %d, %d and %d", all, two, spare)
	}
	rests.Expire(25, 15*time.Microsecond, 3)
	if !slices.Equal(rests, Rests{20, 30}) {
		t.Errorf("after one has rested: %v", rests)
	}
	rests.Expire(25, time.Hour, 1)
	if !slices.Equal(rests, Rests{30}) {
		t.Errorf("with one token left: %v", rests)
	}
}

func TestACrawlDelayLeavesOneTokenAndOutlastsARecovery(t *testing.T) {
	h, p := Health{CrawlDelay: time.Minute, Slowdown: time.Second}, Policy{Delay: time.Second, Concurrency: 4}
	if delay, tokens := h.Pace(p); delay != 61*time.Second || tokens != 1 || h.OpensAt(p, start) != start.Add(delay) || h.OpensAt(p, 0) != 0 {
		t.Errorf("%d tokens with a delay of %v, from %d", tokens, delay, h.OpensAt(p, start))
	}
}

func TestTheSlowdownDoublesAtOnceAndFadesToNothing(t *testing.T) {
	var h Health
	var seen []time.Duration
	for range 7 {
		h.Apply(Update{Event: Errored, Limits: Limits{Delay: 200 * time.Millisecond, MaxSlowdown: 5 * time.Second}}, start)
		seen = append(seen, h.Slowdown)
	}
	h.Apply(Update{Event: Answered}, start)
	if got := fmt.Sprint(append(seen, h.Slowdown)); got != "[0s 200ms 600ms 1.4s 3s 5s 5s 3.75s]" {
		t.Errorf("the slowdowns were %s", got)
	}
	for range 21 {
		h.Apply(Update{Event: Answered}, start)
	}
	if h.Troubled() {
		t.Errorf("after 22 sound answers: %+v", h)
	}
}

func TestRetryAfter(t *testing.T) {
	date := func(offset time.Duration) string { return noon.Add(offset).Format(http.TimeFormat) }
	for _, c := range []struct {
		retryAfter, date string
		want             time.Duration
	}{
		{"7", "", 7 * time.Second},
		{" 1.5 ", "", 1500 * time.Millisecond},
		{strings.Repeat("9", 400), "", 8760 * time.Hour},
		{date(time.Minute), "", time.Minute},
		{date(-time.Hour), date(-time.Hour - time.Minute), time.Minute},
		{date(-time.Minute), "", 0},
		{"0", "", 0},
		{"-5", "", 0},
		{"1.2.3", "", 0},
		{"NaN", "", 0},
		{"", "", 0},
	} {
		if got := RetryAfter(task.Header{"Retry-After": {c.retryAfter}, "Date": {c.date}}, noon); got != c.want {
			t.Errorf("%.40q: %v, want %v", c.retryAfter, got, c.want)
		}
	}
}

func FuzzRetryAfter(f *testing.F) {
	f.Add("120", "")
	f.Add("Fri, 31 Dec 9999 23:59:59 GMT", "Mon, 01 Jan 0001 00:00:00 GMT")
	f.Fuzz(func(t *testing.T, value, date string) {
		if got := RetryAfter(task.Header{"Retry-After": {value}, "Date": {date}}, noon); got < 0 {
			t.Errorf("waits for %v", got)
		}
	})
}

func TestAGuessedPauseDoublesAndLeavesTimeToTryOtherPages(t *testing.T) {
	for _, c := range []struct {
		strikes      int
		giveUp, want time.Duration
	}{
		{0, time.Hour, time.Second}, {3, time.Hour, 8 * time.Second}, {1000, time.Hour, time.Minute},
		{1000, 64 * time.Second, 4 * time.Second}, {1000, 0, time.Second},
	} {
		if got := (&Health{Strikes: c.strikes}).GuessPause(c.giveUp); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestRefusalsInFlightTogetherCountOnceAndTheLongestStands(t *testing.T) {
	var h Health
	h.Apply(Update{Event: Refused, NewTask: true, PauseUntil: start.Add(time.Minute)}, start)
	h.Apply(Update{Event: Refused, NewTask: true, PauseUntil: start.Add(2 * time.Second)}, start.Add(time.Second))
	if h.RefusedTasks != 1 || h.Strikes != 1 || h.PausedUntil != start.Add(time.Minute) {
		t.Errorf("%+v", h)
	}
}

func TestWhenASiteThatRefusesIsGivenUp(t *testing.T) {
	const never = 0
	for name, c := range map[string]struct {
		pause    time.Duration
		newTasks int
		between  Event
		want     int
	}{
		"it refuses every page for a minute":    {time.Second, 1000, NoEvent, 61},
		"but not before eight different ones":   {10 * time.Second, 1000, NoEvent, 8},
		"or three, if its pauses are long":      {time.Hour, 1000, NoEvent, 3},
		"one page is refused for ever":          {time.Second, 1, NoEvent, never},
		"two pages ask for long pauses":         {time.Hour, 2, NoEvent, never},
		"other pages are served in between":     {time.Hour, 1000, Answered, never},
		"each refused page was all that it had": {time.Hour, 1000, BacklogEnded, never},
	} {
		var h Health
		got := never
		for n, now := 1, start; n <= 500 && got == never; n, now = n+1, h.PausedUntil {
			h.Apply(Update{Event: Refused, NewTask: n <= c.newTasks, Parcel: 9, PauseUntil: now.Add(c.pause), Limits: Limits{GiveUp: time.Minute}}, now)
			if h.GaveUpOn(9, h.PausedUntil) && !h.GaveUpOn(10, h.PausedUntil) {
				got = n
			}
			h.Apply(Update{Event: c.between}, now)
		}
		if got != c.want {
			t.Errorf("%s: gave up at refusal %d, want %d", name, got, c.want)
		}
	}
}

func TestASiteThatHasRecoveredIsGivenUpLater(t *testing.T) {
	for name, c := range map[string]struct {
		before []Event
		want   int
	}{
		"one refusal is no run":     {[]Event{Refused, Answered}, 8},
		"a page was served":         {[]Event{Refused, Refused, Answered, Answered}, 32},
		"that was an earlier job's": {[]Event{Refused, Refused, Answered, BacklogEnded}, 8},
	} {
		var h Health
		now := start
		apply := func(event Event) {
			u := Update{Event: event, NewTask: true, Parcel: 9, Limits: Limits{GiveUp: time.Minute}}
			if event == Refused {
				u.PauseUntil = now.Add(10 * time.Second)
			}
			h.Apply(u, now)
			now = h.PausedUntil
		}
		for _, event := range c.before {
			apply(event)
		}
		got := 0
		for ; got < 100 && !h.GaveUpOn(9, now); got++ {
			apply(Refused)
		}
		if got != c.want {
			t.Errorf("%s: gave up at refusal %d, want %d", name, got, c.want)
		}
	}
}

func TestOneTokenAtATimeLocksRobots(t *testing.T) {
	var h Health
	for _, c := range []struct{ now, asked, want Instant }{{1, 10, 10}, {2, 11, 10}, {10, 20, 20}} {
		h.Apply(Update{Event: RobotsLocked, RobotsLock: c.asked}, c.now)
		if h.RobotsLock != c.want {
			t.Errorf("%+v: the lock is %d", c, h.RobotsLock)
		}
	}
}

// probeUntilDead has the witnesses take turns, and returns when each probe was made.
func probeUntilDead(giveUp time.Duration, alone bool, witnesses ...string) (times []time.Duration) {
	var h Health
	for now := start; len(h.Outages) == 0 || h.Outages[0].DeadUpTo == 0; now = h.Outages[0].NextProbe {
		probe := Probe{Worker: witnesses[len(times)%len(witnesses)], Alone: alone}
		h.Apply(Update{Event: Unreachable, Origin: "http://a", Probe: probe, Parcel: 9, Limits: Limits{GiveUp: giveUp}}, now)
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
		if doubted := last(probeUntilDead(giveUp, false, "a")); alone != giveUp || confirmed != giveUp || doubted != 2*giveUp+longestProbeGap {
			t.Fatalf("ended at %v alone, %v confirmed and %v unconfirmed", alone, confirmed, doubted)
		}
	})
}

func TestWhatIsKeptOfOutagesIsBoundedAndLapses(t *testing.T) {
	var h Health
	u := Update{Event: Unreachable, Probe: Probe{Message: "x" + strings.Repeat("é", 500)}, Limits: Limits{GiveUp: time.Hour}}
	for port := range 100 {
		u.Origin = fmt.Sprint("http://a:", port)
		h.Apply(u, start)
	}
	if message := h.Outages[0].Message; len(h.Outages) != maxOutages || len(message) > 200 || !utf8.ValidString(message) {
		t.Errorf("%d outages, with the message %q", len(h.Outages), message)
	}
	u.Origin = "http://a:0"
	tomorrow := start.Add(24 * time.Hour)
	h.Apply(u, tomorrow)
	if len(h.Outages) != 1 || h.Outages[0].Since != tomorrow || h.Outages[0].DeadUpTo != 0 {
		t.Errorf("a day later: %+v", h.Outages)
	}
}
