package simulation

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// judge checks the promises against what the sites saw and what NATS holds.
func (w *world) judge() {
	for _, j := range w.jobs {
		w.judgeJob(j)
	}
	w.judgeRobotsRequests()
	w.judgePace()
	w.judgeServers()
	w.judgePauses()
}

// expectation is how a task ends, and the most requests for its URL if no fault makes the fleet repeat any.
type expectation struct {
	ending   string
	requests int
}

const ok = string(task.OK)

var (
	bySite = map[siteKind]expectation{
		noSuchHost: {"dns", 0}, silent: {"timeout", 0}, brokenRobots: {"robots_unavailable", 0}, refusing: {"throttled", 10}, downForGood: {"throttled", 0},
	}
	byPage = map[pageKind]expectation{
		flakyPage: {ok, 2}, busyPage: {ok, 2}, quotaPage: {ok, 2}, missing: {"status", 1}, always500: {"status", 3},
		always503: {"throttled", 10}, resetPage: {"reset", 3}, loopPage: {"too_many_redirects", 5}, forbidden: {"robots", 0},
		hugePage: {"resources", 5},
		// While the job's state cannot be written, its answer is lost with the cookie, and it backs off as a huge page does.
		cookiePage: {ok, 5},
	}
)

func expect(t plannedTask) expectation {
	if e, dead := bySite[t.site.kind]; dead && (t.site.kind != refusing || t.kind != forbidden) {
		return e
	}
	return cmp.Or(byPage[t.kind], expectation{ok, 1})
}

func ending(r *task.FetchResult) string {
	if r.Error != nil {
		return string(r.Error.Kind)
	}
	return string(r.Outcome)
}

func (w *world) judgeJob(j *job) {
	data := w.nats.stored[j.name]
	if j.fate == removed && (data != nil || w.nats.jobs[j.name] != nil) {
		w.fail("job %s was removed, and is back", j.name)
	}
	for _, t := range j.tasks {
		w.judgeRequests(t.url, t)
		if j.fate == removed {
			continue
		}
		w.judgeResult(j, t.url, t)
		if root := data.results[t.url]; t.kind == crawlPage && root != nil && root.Outcome == task.OK && j.fate != cancelled && w.upsets < crashesToEnd {
			for n := 2; n <= crawlPages; n++ {
				url := fmt.Sprint(strings.TrimSuffix(t.url, "1"), n)
				w.judgeRequests(url, t)
				w.judgeResult(j, url, t)
			}
		}
	}
	if !j.direct && j.fate == runsOn && w.upsets == 0 && w.elapsed() > time.Minute && data.expiries == 0 {
		w.fail("the results of job %s were never looked at for expiry", j.name)
	}
}

const crashesToEnd = 5

func (w *world) judgeResult(j *job, url string, t plannedTask) {
	result := w.nats.stored[j.name].results[url]
	if result == nil {
		w.fail("%s has no result", url)
		return
	}
	_, dead := bySite[t.site.kind]
	unresolved := result.Error != nil && strings.Contains(result.Error.Error(), string(task.KindDNS)+": ") // or its robots.txt was
	switch got, want := ending(result), expect(t).ending; {
	case got == want:
	case got == string(task.KindCancelled) && (j.fate == cancelled || j.fate == forged):
	case got == string(task.KindCrashed) && w.upsets >= crashesToEnd:
	case t.kind == orderPage && got == string(task.KindInterrupted) && w.upsets > 0:
	case t.kind == orderPage && got == string(task.KindStatus) && t.site.kind == refusing:
	case t.kind == cookiePage && got == string(task.KindResources), t.site.kind == shop && got == string(task.KindResources):
	// A worker's broken network may decide if no other worker could tell better, or if the site has failed for others too.
	case unresolved && w.wentOffline && (w.started == 1 || w.upsets > 0 || t.site.kind == late || dead):
	case t.site.kind == refusing && got == string(task.KindThrottled):
	default:
		w.fail("%s ended as %s (%v), want %s", url, got, result.Error, want)
	}
}

func (w *world) judgeRequests(url string, t plannedTask) {
	// After an upset a task can run anew, while a copy that had got further sends again the request that was cut off.
	most := expect(t).requests*(1+w.upsets) + w.upsets
	if t.kind == orderPage {
		most = 1
	}
	if asked := w.web.asked[strings.Replace(url, "https:", "http:", 1)]; asked > most {
		w.fail("%s was requested %d times, and may be %d times", url, asked, most)
	}
}

// judgeRobotsRequests also bounds the tries to reach a host that is down.
func (w *world) judgeRobotsRequests() {
	for _, s := range w.sites {
		asked, most := w.web.asked["http://"+s.name+"/robots.txt"], 1
		switch s.kind {
		case noSuchHost, silent:
			asked, most = w.web.asked[s.name], 60
		case brokenRobots, downForGood:
			most = 60
		case alias:
			most = 3 // what it redirects to may be out of reach for over a minute
		}
		if most *= 1 + w.upsets; asked > most {
			w.fail("%s was asked for robots.txt %d times, and may be %d times", s.name, asked, most)
		}
	}
}

// sharesTokens reports whether two sites' requests come under one pace.
func sharesTokens(a, b *site) bool { return a == b || a.pace == budget && b.pace == budget }

func (w *world) judgePace() {
	for i, v := range w.web.visits {
		inUse := 0
		for _, earlier := range w.web.visits[:i] {
			if !sharesTokens(v.site, earlier.site) {
				continue
			}
			if v.began.Before(earlier.ended.Add(v.site.pace.delay)) {
				inUse++
			}
			if v.site.kind == crawlDelayed && earlier.path != "/robots.txt" && v.began.Before(earlier.ended.Add(crawlDelay)) {
				w.fail("%s came within the Crawl-delay after %s", v, earlier)
			}
			// Another token's request may be on its way, and a worker in trouble may not get to store the pause.
			if v.site.pace.concurrency == 1 && v.began.Before(earlier.ended.Add(earlier.retryAfter)) &&
				!earlier.worker.troubled(earlier.began, earlier.ended.Add(time.Second)) {
				w.fail("%s came within the Retry-After of %s", v, earlier)
			}
		}
		if inUse >= v.site.pace.concurrency {
			w.fail("%s came too soon", v)
		}
	}
}

func (w *world) judgeServers() {
	for i, v := range w.web.visits {
		open := 0
		for _, earlier := range w.web.visits[:i] {
			if earlier.site.address == v.site.address && earlier.ended.After(v.began) {
				open++
			}
		}
		if open >= defaults.ServerConcurrency {
			w.fail("%s came while its server had %d requests open", v, open)
		}
	}
}

// judgePauses leaves a worker a moment to hear of a pause, and to send what it was about to.
func (w *world) judgePauses() {
	for _, j := range w.jobs {
		for _, pause := range j.pauses {
			for _, v := range w.web.visits {
				if v.job == j.name && v.began.After(pause.from.Add(2*time.Second)) && v.began.Before(pause.to) && !v.worker.troubled(pause.from, v.began) {
					w.fail("%s came while its job was paused", v)
				}
			}
		}
	}
}

func (v *visit) String() string {
	return fmt.Sprintf("%s%s (by %s at %.4f)", v.site.name, v.path, v.worker.id, v.began.Sub(epoch).Seconds())
}
