package lifecycle

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// Tasks in hand.
var (
	get      = State{Task: task.Task{URL: "http://a/"}}
	post     = State{Task: task.Task{URL: "http://a/", Method: http.MethodPost}}
	crawling = State{Task: task.Task{URL: "http://a/", Crawl: &task.Crawl{Depth: 1}}}
)

// bare is a task whose URL was given without a scheme.
func bare(t task.Task) State {
	t.URL = "https://a/"
	t.MarkSchemeGuessed()
	return State{Task: t}
}

var fellBackToHTTP = Decide(bare(task.Task{}), handshakeFails(false), defaultPolicy(0), noon).Next

func (s State) delivered(d Delivery) State { s.Delivery = d; return s }

func (s State) failed(times int) State {
	s.Task.State.Retries, s.Task.State.Failures = times, times
	return s
}

func (s State) refused(times int, since time.Duration) State {
	s.Task.State.Retries, s.Task.State.WaitingSince = times, noon.Add(-since)
	return s
}

// queuedAfter is a task that some worker queued again after so many redirects.
func (s State) queuedAfter(hops int) State {
	s.Task.State.Redirects = slices.Repeat([]task.Redirect{{Location: "http://a/next"}}, hops)
	return s
}

func (s State) justRedirected() State {
	s.Redirected = true
	return s.queuedAfter(1)
}

// Observations.

func answer(status int, movedTo ...string) Observation {
	response, settings := &task.FetchResult{Status: status, MovedTo: cmp.Or(movedTo...)}, fetcher.DefaultSettings()
	settings.Judge(response)
	return Observation{Event: Answered, Response: response, Requested: true}
}

func failure(kind task.Kind, blame Blame) Observation {
	return Observation{Event: Errored, Cause: task.Errorf(kind, "why"), Blame: blame, Requested: true}
}

func unreachable(kind task.Kind) Observation {
	return Observation{Event: NotDue, Cause: &task.Error{Kind: kind, Unsent: true}, Until: noon.Add(time.Second)}
}

func handshakeFails(badCertificate bool) Observation {
	return Observation{Event: Errored, Cause: &task.Error{Kind: task.KindTLS, Unsent: true, Definite: badCertificate}}
}

func pointAsks(retry plugins.Retry) Observation {
	o := failure("stale", BlamePage)
	o.Retry = &retry
	return o
}

func (o Observation) paused(status int) Observation {
	o.Pause = PauseOf(new(ratelimit.Health), Request{Parcel: 1, Settings: new(fetcher.DefaultSettings()), Stake: Stake{Served: true}}, status, ratelimit.Update{PauseUntil: ratelimit.InstantOf(noon.Add(time.Minute))})
	return o
}

func (o Observation) siteGivenUp() Observation   { o.Pause.GaveUp = true; return o }
func (o Observation) neverWorked() Observation   { o.Pause.Tries = quickTries; return o }
func (o Observation) wholeSite() Observation     { o.WholeSite = true; return o }
func (o Observation) beforeRequest() Observation { o.Requested = false; return o }

func (o Observation) keptByCrawl() Observation {
	o.Response.Outcome, o.Response.Error, o.KeepRedirect = task.OK, nil, true
	return o
}

// describe puts a decision in words, with what it changes of the task.
func describe(before State, d Decision) string {
	words, was, is := d.Action.String(), before.Task.State, d.Next.Task.State
	if d.Cause != nil {
		words += " as " + string(d.Cause.Kind)
	}
	if !d.NotBefore.IsZero() {
		words += fmt.Sprint(" in ", d.NotBefore.Sub(noon))
	}
	if is.Failures > was.Failures {
		words += ", using an attempt"
	}
	if len(is.Redirects) < len(was.Redirects) {
		words += ", from the start"
	}
	if until := d.Health.PauseUntil; until != 0 {
		words += fmt.Sprint(", and pause the site for ", until.Time().Sub(noon))
	}
	return words
}

// The settings are the defaults: three attempts, waits from 1 s to 1 m, ten redirects, and an hour to give up.
var specification = []struct {
	when  string
	state State
	seen  Observation
	then  string
}{
	{"a page is served", get, answer(200), "complete"},
	{"it has not changed", get, answer(304), "complete"},
	{"it is missing", get, answer(404), "complete"},

	{"a status is one to retry", get, answer(500), "retry in 1s, using an attempt"},
	{"it comes again", get.failed(1), answer(500), "retry in 2s, using an attempt"},
	{"it comes on the last attempt", get.failed(2), answer(500), "complete"},
	{"an error is of a kind to retry", get, failure(task.KindReset, BlamePage), "retry in 1s, using an attempt"},
	{"it comes on the last attempt", get.failed(2), failure(task.KindReset, BlamePage), "fail as reset"},
	{"an error is of another kind", get, failure(task.KindTLS, BlamePage), "fail as tls"},
	{"an error is permanent", get, Permanent(task.Errorf(task.KindTimeout, "why")), "fail as timeout"},
	{"a host is down, and its outage is not tracked", get, failure(task.KindConnect, BlameSite), "retry in 1s, using an attempt"},
	{"the task's own proxy does not connect", get, failure(task.KindConnect, BlameProxy), "retry in 1s, using an attempt"},

	{"a page has moved", get, answer(302, "http://b/"), "redirect"},
	{"it has moved to no URL", get, answer(302, "ftp://b/"), "fail as redirect"},
	{"it has moved ten times already", get.queuedAfter(10), answer(302, "http://b/"), "fail as too_many_redirects"},
	{"a crawl queues the target itself", crawling, answer(301, "http://a/b").keptByCrawl(), "complete"},
	{"a crawl leaves it to the worker", crawling, answer(302, "http://a/"), "redirect"},
	{"a redirect asks for a pause", get, answer(302, "http://b/").paused(302), "redirect"},

	{"a page is refused", get, answer(429).paused(429), "retry"},
	{"a quota refuses it", get, answer(403).paused(403), "retry"},
	{"it is refused again", get.refused(1, time.Second), answer(503).paused(503), "retry in 1s"},
	{"it is refused a twentieth time", get.refused(19, time.Minute), answer(503).paused(503), "retry in 1m0s"},
	{"it has been refused for an hour", get.refused(70, time.Hour), answer(503).paused(503), "fail as throttled"},
	{"its whole site is given up", get, answer(503).paused(503).siteGivenUp(), "fail as throttled"},
	{"another error status asks for a pause", get, answer(404).paused(404), "retry in 1s, using an attempt"},
	{"it does so on the last attempt", get.failed(2), answer(404).paused(404), "complete"},
	{"only its login asked for a pause", get, answer(404).paused(302), "complete"},
	{"a point answers 429 in the site's place", get, answer(429), "complete"},
	{"robots.txt or a login is refused", get, Observation{Event: Refused}.paused(429), "snooze in 1m0s"},
	{"that has gone on for an hour", get.refused(0, time.Hour), Observation{Event: Refused}.paused(429), "fail as throttled"},

	{"a point asks for another try", get, pointAsks(plugins.Retry{}), "retry in 1s, using an attempt"},
	{"it asks on the last attempt", get.failed(2), pointAsks(plugins.Retry{}), "fail as stale"},
	{"it asks to start over", get.queuedAfter(2), pointAsks(plugins.Retry{FromStart: true}), "retry in 1s, using an attempt, from the start"},
	{"it sees a ban", get.failed(1), pointAsks(plugins.Retry{Banned: true}), "retry in 2s, using an attempt, and pause the site for 2s"},
	{"the ban has paused the site already", get, pointAsks(plugins.Retry{Banned: true}).paused(429), "retry in 1s, using an attempt"},

	{"a host is down", get, unreachable(task.KindConnect).wholeSite(), "release, and pause the site for 1s"},
	{"another of its ports works", get, unreachable(task.KindConnect), "snooze in 1s"},
	{"a host that has never worked refuses twice", get.refused(1, time.Second), answer(503).paused(503).neverWorked(), "retry in 1s"},
	{"and a third time", get.refused(2, time.Second), answer(503).paused(503).neverWorked(), "fail as throttled"},

	{"a bare name has no HTTPS port", bare(task.Task{}), unreachable(task.KindConnect), "redirect"},
	{"its handshake fails", bare(task.Task{}), handshakeFails(false), "redirect"},
	{"its certificate is bad", bare(task.Task{}), handshakeFails(true), "fail as tls"},
	{"it does not resolve", bare(task.Task{}), unreachable(task.KindDNS), "snooze in 1s"},
	{"its answer over HTTPS breaks off", bare(task.Task{}), failure(task.KindReset, BlamePage), "retry in 1s, using an attempt"},
	{"it has a body", bare(task.Task{Payload: task.Payload{Body: "b"}}), handshakeFails(false), "fail as tls"},
	{"it has credentials", bare(task.Task{Headers: task.Header{"X-Key": {"k"}}}), handshakeFails(false), "fail as tls"},
	{"HTTP is down too", fellBackToHTTP, unreachable(task.KindConnect), "snooze in 1s, from the start"},
	{"HTTP answers with a status to retry", fellBackToHTTP, answer(500), "retry in 1s, using an attempt"},

	{"a task is not due", get, Observation{Event: NotDue, Until: noon.Add(time.Hour)}, "snooze in 1h0m0s"},
	{"it needs another site's token", get.justRedirected(), Observation{Event: NotDue}, "snooze"},
	{"its lease stops", get, Observation{Event: Stopped}, "release"},
	{"its lease stops after a redirect", get.justRedirected(), Observation{Event: Stopped}, "snooze"},
	{"another worker has dealt with it", post, Observation{Event: Obsolete}, "drop"},

	{"NATS fails before any request", get, failure(task.KindResources, BlameStorage).beforeRequest(), "release"},
	{"NATS fails after one", get, failure(task.KindResources, BlameStorage), "snooze in 2s"},
	{"the worker has no room for the answer", get, failure(task.KindResources, BlameWorker), "snooze in 2s"},
	{"it has had none for 8 s", get.refused(0, 8*time.Second), failure(task.KindResources, BlameWorker), "snooze in 24s"},
	{"it has had none for 30 m", get.refused(0, 30*time.Minute), failure(task.KindResources, BlameWorker), "snooze in 5m0s"},
	{"it has had none for an hour", get.refused(0, time.Hour), failure(task.KindResources, BlameWorker), "fail as resources"},

	{"a POST gets a status to retry", post.delivered(Sent), answer(500), "complete"},
	{"a POST is refused", post.delivered(Sent), answer(429).paused(429), "complete"},
	{"a POST is redirected", post.delivered(Sent), answer(303, "http://a/b"), "redirect"},
	{"a POST's connection breaks", post.delivered(MaybeSent), failure(task.KindReset, BlamePage), "fail as reset"},
	{"a POST surely did not go out", post, failure(task.KindProxy, BlamePage), "retry in 1s, using an attempt"},
	{"a POST's lease stops", post.delivered(MaybeSent), Observation{Event: Stopped}, "fail as interrupted"},
	{"a POST's answer cannot be kept", post.delivered(Sent), failure(task.KindResources, BlameWorker), "fail as interrupted"},
	{"starting over would send a POST again", post.queuedAfter(1), pointAsks(plugins.Retry{FromStart: true}), "fail as stale"},
}

func defaultPolicy(chance uint64) Policy {
	settings := fetcher.DefaultSettings()
	return Policy{Site: &settings, Home: &settings, Chance: chance}
}

func TestDecide(t *testing.T) {
	for _, c := range specification {
		if got := describe(c.state, Decide(c.state, c.seen, defaultPolicy(0), noon)); got != c.then {
			t.Errorf("when %s: %s, want %s", c.when, got, c.then)
		}
	}
}

func TestWhatHoldsForEveryStateAndObservation(t *testing.T) {
	for _, row := range specification {
		for _, column := range specification {
			s, o := row.state, column.seen
			d := Decide(s, o, defaultPolicy(7), noon)
			again := d.Action == Retry || d.Action == Snooze || d.Action == Release
			ours := o.Event == Errored && (o.Blame == BlameWorker || o.Blame == BlameStorage)
			for rule, holds := range map[string]bool{
				"what may have been sent once is not sent again":   !again || s.Delivery == NotSent,
				"a released task has made no hop that it loses":    d.Action != Release || !s.Redirected || FallingBack(&s.Task),
				"a retry has a new number, which its id needs":     d.Action != Retry || d.Next.Task.State.Retries == s.Task.State.Retries+1,
				"our own trouble uses no attempt":                  !ours || d.Next.Task.State.Failures == s.Task.State.Failures,
				"our own trouble repeats no request without delay": !ours || !o.Requested || !again || d.NotBefore.After(noon),
				"a failure has a cause, and nothing else has":      (d.Action == Fail) == (d.Cause != nil),
				"only a whole response completes a task":           d.Action != Complete || o.Event == Answered,
			} {
				if !holds {
					t.Errorf("%q with the observation of %q gives %s, against the rule that %s", row.when, column.when, describe(s, d), rule)
				}
			}
		}
	}
}

func TestChanceSpreadsRetriesOut(t *testing.T) {
	if got := describe(get, Decide(get, answer(500), defaultPolicy(250_000_000), noon)); got != "retry in 750ms, using an attempt" {
		t.Error(got)
	}
}
