package lifecycle

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var now = ratelimit.InstantOf(noon)

func request() Request {
	return Request{Origin: "http://a", Settings: new(fetcher.DefaultSettings()), Parcel: 5, Worker: "me"}
}

func TestWhatARequestMeansForItsSite(t *testing.T) {
	status := func(code int, retryAfter string) *task.FetchResult {
		return &task.FetchResult{Status: code, Headers: task.Header{"Retry-After": {retryAfter}}}
	}
	unsent := func(kind task.Kind) *task.Error { return &task.Error{Kind: kind, Unsent: true} }
	for _, c := range []struct {
		response *task.FetchResult
		cause    *task.Error
		ownProxy bool
		event    ratelimit.Event
		pause    time.Duration
	}{
		{response: status(200, ""), event: ratelimit.Answered},
		{response: status(404, ""), event: ratelimit.Answered},
		{response: status(403, "0"), event: ratelimit.Answered},
		{response: status(202, "9"), event: ratelimit.Answered},
		{response: status(302, "9"), event: ratelimit.Answered, pause: 9 * time.Second},
		{response: status(500, ""), event: ratelimit.Errored},
		{response: status(403, "9"), event: ratelimit.Refused, pause: 9 * time.Second},
		{response: status(500, "9"), event: ratelimit.Refused, pause: 9 * time.Second},
		{response: status(429, "999999"), event: ratelimit.Refused, pause: time.Hour},
		{response: status(503, "soon"), event: ratelimit.Refused, pause: 2 * time.Second},
		{response: status(429, "9"), cause: &task.Error{Kind: task.KindTruncated}, event: ratelimit.Refused, pause: 9 * time.Second},
		{response: status(200, ""), cause: &task.Error{Kind: task.KindTooLarge}},
		{cause: &task.Error{Kind: task.KindTimeout}, event: ratelimit.Errored},
		{cause: unsent(task.KindTimeout), event: ratelimit.Unreachable},
		{cause: unsent(task.KindConnect), event: ratelimit.Unreachable},
		{cause: unsent(task.KindProxy)},
		{cause: unsent(task.KindTLS)},
		{ownProxy: true, cause: &task.Error{Kind: task.KindReset}},
		{ownProxy: true, cause: unsent(task.KindConnect)},
		{ownProxy: true, cause: unsent(task.KindDNS), event: ratelimit.Unreachable},
		{ownProxy: true, response: status(429, "9"), event: ratelimit.Refused, pause: 9 * time.Second},
	} {
		r := request()
		r.OwnProxy = c.ownProxy
		u := Assess(&ratelimit.Health{Strikes: 1}, r, c.response, c.cause, now)
		if pause := max(u.PauseUntil.Sub(now), 0); u.Event != c.event || pause != c.pause {
			t.Errorf("%+v, %v, own proxy %t: event %d with a pause of %v, want %d with %v", c.response, c.cause, c.ownProxy, u.Event, pause, c.event, c.pause)
		}
	}
}

func TestWhenASiteMayBeAsked(t *testing.T) {
	const admitted = "admitted"
	outage := func(o ratelimit.Outage) ratelimit.Health {
		o.Origin, o.Kind = cmp.Or(o.Origin, "http://a"), string(task.KindDNS)
		return ratelimit.Health{Outages: []ratelimit.Outage{o}}
	}
	for name, c := range map[string]struct {
		health ratelimit.Health
		want   string
	}{
		"healthy":                          {ratelimit.Health{}, admitted},
		"given up for refusing":            {ratelimit.Health{RefusedUpTo: 5, PausedUntil: now}, "fail as throttled"},
		"given up before this task came":   {ratelimit.Health{RefusedUpTo: 4, PausedUntil: now}, admitted},
		"given up long ago":                {ratelimit.Health{RefusedUpTo: 5, PausedUntil: now.Add(-time.Hour)}, admitted},
		"down, and the probe is not due":   {outage(ratelimit.Outage{NextProbe: now.Add(time.Second)}), "snooze in 1s"},
		"down on another port":             {outage(ratelimit.Outage{Origin: "http://a:1", NextProbe: now.Add(time.Second)}), admitted},
		"down for another worker":          {outage(ratelimit.Outage{NextProbe: now, Witness: "other"}), admitted},
		"down for this worker alone":       {outage(ratelimit.Outage{NextProbe: now, Witness: "me"}), "release, and pause the site for 300ms"},
		"and no other takes the probe":     {outage(ratelimit.Outage{NextProbe: now, Witness: "me", Skips: maxSkips}), admitted},
		"down for this worker and another": {outage(ratelimit.Outage{NextProbe: now, Witness: "me", Confirmed: true}), admitted},
		"dead":                             {outage(ratelimit.Outage{NextProbe: now, DeadUpTo: 5}), "fail as dns"},
		"dead before this task came":       {outage(ratelimit.Outage{NextProbe: now, DeadUpTo: 4}), admitted},
	} {
		got := admitted
		if o, ok := Admit(&c.health, request(), true, now); !ok {
			got = describe(get, Decide(get, o, defaultPolicy(0), noon))
		}
		if got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestPatienceFollowsWhatIsAtStake(t *testing.T) {
	refused, noSuchName := &task.Error{Kind: task.KindConnect}, &task.Error{Kind: task.KindDNS, Definite: true}
	const long = "25 tries in 10m0s"
	for name, c := range map[string]struct {
		stake           Stake
		cause           *task.Error
		timedOut, fixed bool
		want            string
	}{
		"never answered":               {cause: refused, want: "3 tries in 3s"},
		"never answered, and slow":     {cause: refused, timedOut: true, want: "2 tries in 1s"},
		"no such name":                 {cause: noSuchName, want: "3 tries in 3s"},
		"no such name, with a backlog": {cause: noSuchName, stake: Stake{Backlog: 11}, want: "6 tries in 20s"},
		"a large backlog":              {cause: refused, stake: Stake{Backlog: 11}, want: long},
		"it was working":               {cause: noSuchName, stake: Stake{Reached: true}, want: long},
		"nothing else answers either":  {cause: refused, stake: Stake{Offline: true}, want: long},
		"give_up is set":               {cause: noSuchName, fixed: true, want: long},
	} {
		r, h := request(), new(ratelimit.Health)
		r.Alone, r.Stake, r.Settings.GiveUp.UnreachableFixed = true, c.stake, c.fixed
		tries, at := 0, now
		for o := (Observation{Until: noon}); !o.Permanent; tries++ {
			at = ratelimit.InstantOf(o.Until)
			h.Apply(Unreachable(r, c.cause, c.timedOut), at)
			o = AfterProbe(h, r, c.cause, at)
		}
		if got := fmt.Sprint(tries, " tries in ", at.Sub(now)); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestOnlyASilentHostWithNothingAtStakeGetsAShortSecondTry(t *testing.T) {
	for name, c := range map[string]struct {
		header, want time.Duration
		last         task.Kind
		stake        Stake
		fixed        bool
	}{
		"silent":           {header: 30 * time.Second, last: task.KindRobotsUnavailable, want: 10 * time.Second},
		"a long timeout":   {header: 3 * time.Minute, last: task.KindTimeout, want: time.Minute},
		"a short timeout":  {header: time.Second, last: task.KindTimeout, want: time.Second},
		"no timeout":       {last: task.KindTimeout},
		"it refused first": {header: 30 * time.Second, last: task.KindConnect, want: 30 * time.Second},
		"it was working":   {header: 30 * time.Second, last: task.KindTimeout, stake: Stake{Reached: true}, want: 30 * time.Second},
		"give_up is set":   {header: 30 * time.Second, last: task.KindTimeout, fixed: true, want: 30 * time.Second},
	} {
		settings := request().Settings
		settings.Timeouts.Header, settings.GiveUp.UnreachableFixed = c.header, c.fixed
		if got := ProbeTimeout(settings, c.stake, &ratelimit.Outage{Kind: string(c.last)}); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestAFailedLookupDoesNotHideWhatOtherWorkersFound(t *testing.T) {
	var h ratelimit.Health
	h.Apply(Unreachable(request(), &task.Error{Kind: task.KindConnect}, false), now)
	for alone, want := range map[bool]task.Kind{false: task.KindConnect, true: task.KindDNS} {
		r := request()
		r.Alone = alone
		if got := OutageCause(&h, r, &task.Error{Kind: task.KindDNS, Definite: true}, now); got.Kind != want {
			t.Errorf("alone %t: got %s, want %s", alone, got.Kind, want)
		}
	}
}
