package faults

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	resumeLimit = 30 * time.Second
	// A late request is one that was about to go out, so it comes within lateWindow of the waking.
	lateWindow = time.Second
	// workerHeader tells the origin which worker a request is from.
	workerHeader = "X-Worker"
)

// site is what the judge knows of a host.
type site struct {
	tokens int
	// throttles is set if it answers 429, so that its silence says nothing about the fleet.
	throttles bool
}

// order is a task that was given to the seeder.
type order struct {
	id, host, target string
	post             bool
	// page is the text that the result must have.
	page  string
	given time.Time
}

// refusal is an answer of 429, with Retry-After ending at until.
type refusal struct {
	host        string
	sent, until time.Time
}

type freeze struct {
	worker string
	woken  time.Time
}

// incident is a fault, and when its part was back.
type incident struct {
	kind string
	back time.Time
	// midway marks a time from which work must resume although the fault goes on.
	midway bool
}

// crawl is a job on a tree of treePages, which was then removed.
type crawl struct {
	job string
	// cutShort is set if it was removed while it ran, and remains if it is there all the same.
	cutShort, remains bool
	results           []*task.FetchResult
}

// record is all that the judge sees: what the test did, what the origin saw, and what the seeder printed.
type record struct {
	delay     time.Duration
	sites     map[string]site
	orders    []order
	incidents []incident
	freezes   []freeze

	visits   []testenv.Visit
	refusals []refusal
	results  []*task.FetchResult
	crawls   []crawl
}

// The kinds of broken promise.
const (
	lost          = "lost"
	printedTwice  = "printed twice"
	wrongResult   = "wrong results"
	tooSoon       = "too soon"
	pauseIgnored  = "Retry-After forgotten"
	postedTwice   = "POSTs sent twice"
	slowToResume  = "slow to resume"
	cameBack      = "removed jobs that came back"
	shownBreaches = 10
)

type verdict struct {
	tasks, requests, pauses, crawls, removed int
	faults                                   map[string]int
	breaches                                 map[string][]string
	repeats, interrupted, late               int
	resumes                                  map[string]time.Duration
}

func newVerdict() *verdict {
	return &verdict{faults: map[string]int{}, breaches: map[string][]string{}, resumes: map[string]time.Duration{}}
}

func (v *verdict) breach(kind, detail string) { v.breaches[kind] = append(v.breaches[kind], detail) }

// judge adds a run's figures to the verdict.
func (v *verdict) judge(r *record) {
	v.tasks, v.requests, v.pauses = v.tasks+len(r.orders), v.requests+len(r.visits), v.pauses+len(r.refusals)
	v.judgeResults(r)
	v.judgeCrawls(r)
	v.judgeRepeats(r)
	v.judgeResumption(r)
	for host := range r.sites {
		v.judgePace(r, host)
	}
}

func (v *verdict) judgeResults(r *record) {
	results := map[string]*task.FetchResult{}
	for _, result := range r.results {
		if results[result.ID] != nil {
			v.breach(printedTwice, result.ID)
		}
		results[result.ID] = result
	}
	for _, o := range r.orders {
		result := results[o.id]
		switch delete(results, o.id); {
		case result == nil:
			v.breach(lost, o.id)
		case o.post && result.Outcome == task.Failed && result.Error.Kind == task.KindInterrupted:
			v.interrupted++
		case result.Outcome != task.OK:
			v.breach(wrongResult, fmt.Sprint(o.id, " is ", result.Outcome, ": ", result.Error))
		default:
			if text, _ := result.Page.Text(); text != o.page {
				v.breach(wrongResult, fmt.Sprintf("%s has the text %q", o.id, text))
			}
		}
	}
	for id := range results {
		v.breach(wrongResult, id+" answers no task")
	}
}

func (v *verdict) judgeCrawls(r *record) {
	for _, c := range r.crawls {
		good := map[string]bool{}
		for _, result := range c.results {
			if good[result.URL] {
				v.breach(printedTwice, result.URL)
			} else if result.Outcome == task.OK {
				good[result.URL] = true
			}
		}
		if c.remains {
			v.breach(cameBack, c.job)
		}
		if c.cutShort {
			v.removed++
		} else if v.crawls++; len(good) != treePages {
			v.breach(lost, fmt.Sprintf("%s has %d of %d pages", c.job, len(good), treePages))
		}
	}
}

// judgeRepeats counts the requests beyond one for each page, one for each refusal, and one more for a page that fails at first.
func (v *verdict) judgeRepeats(r *record) {
	seen := map[string]int{}
	for _, visit := range r.visits {
		url, needed := visit.Host+visit.Target, 1
		if strings.HasPrefix(visit.Target, flakyPath) {
			needed = 2
		}
		switch seen[url]++; {
		case seen[url] <= needed, visit.Target == "/robots.txt":
		case visit.Method == http.MethodPost:
			v.breach(postedTwice, url+stamp(visit.Arrived))
		default:
			v.repeats++
		}
	}
	v.repeats -= len(r.refusals)
}

// judgeResumption finds how long after each fault all sites had been asked for a task given since.
func (v *verdict) judgeResumption(r *record) {
	asked := map[string]time.Time{}
	for _, visit := range slices.Backward(r.visits) {
		asked[visit.Host+visit.Target] = visit.Arrived
	}
	for _, fault := range r.incidents {
		if !fault.midway {
			v.faults[fault.kind]++
		}
		waits := map[string]time.Duration{}
		for host, s := range r.sites {
			if !s.throttles {
				waits[host] = time.Hour
			}
		}
		for _, o := range r.orders {
			if !o.given.After(fault.back) {
				continue
			}
			if at, ok := asked[o.host+o.target]; ok && at.Sub(fault.back) < waits[o.host] {
				waits[o.host] = at.Sub(fault.back)
			}
		}
		longest := slices.Max(slices.Collect(maps.Values(waits)))
		if v.resumes[fault.kind] = max(v.resumes[fault.kind], longest); longest > resumeLimit {
			v.breach(slowToResume, fmt.Sprint(longest, " after ", fault.kind, stamp(fault.back)))
		}
	}
}

// judgePace checks a site's delay and pauses. A request is excused only if the breach goes
// away without it, and it is one of the first that a woken worker sent, one for each token.
func (v *verdict) judgePace(r *record, host string) {
	var resting []testenv.Visit
	late, tokens := r.lateRequests(host), r.sites[host].tokens
	isLate := func(visit testenv.Visit) bool { return late[visit.Arrived] }
	for _, visit := range r.visits {
		if visit.Host != host {
			continue
		}
		resting = slices.DeleteFunc(resting, func(earlier testenv.Visit) bool {
			return !visit.Arrived.Before(cmp.Or(earlier.Answered, earlier.Arrived).Add(r.delay))
		})
		crowded := len(resting) >= tokens
		paused := slices.ContainsFunc(r.refusals, func(p refusal) bool {
			return p.host == host && visit.Arrived.After(p.sent) && visit.Arrived.Before(p.until)
		})
		if (crowded || paused) && isLate(visit) {
			v.late++
			continue
		}
		if i := slices.IndexFunc(resting, isLate); crowded && i >= 0 {
			v.late++
			resting, crowded = slices.Delete(resting, i, i+1), len(resting)-1 >= tokens
		}
		if crowded {
			v.breach(tooSoon, describe(visit)+" after "+describe(resting[len(resting)-1]))
		}
		if paused {
			v.breach(pauseIgnored, describe(visit))
		}
		resting = append(resting, visit)
	}
}

// lateRequests returns the arrivals of the requests that a frozen worker may have had on their way.
func (r *record) lateRequests(host string) map[time.Time]bool {
	late := map[time.Time]bool{}
	for _, f := range r.freezes {
		left := r.sites[host].tokens
		for _, visit := range r.visits {
			if since := visit.Arrived.Sub(f.woken); left > 0 && since >= 0 && since < lateWindow &&
				visit.Host == host && visit.Header.Get(workerHeader) == f.worker {
				late[visit.Arrived], left = true, left-1
			}
		}
	}
	return late
}

func stamp(at time.Time) string { return at.Format(" at 15:04:05.000") }

func describe(v testenv.Visit) string {
	return v.Host + v.Target + " from " + v.Header.Get(workerHeader) + stamp(v.Arrived)
}

func (v *verdict) String() string {
	var out strings.Builder
	total, longest := 0, time.Duration(0)
	for _, kind := range slices.Sorted(maps.Keys(v.faults)) {
		total, longest = total+v.faults[kind], max(longest, v.resumes[kind])
		fmt.Fprintf(&out, "  %-34s %4d, resumed within %.1f s\n", kind, v.faults[kind], v.resumes[kind].Seconds())
	}
	fmt.Fprintf(&out, "faults: %d\ntasks: %d\nrequests: %d\nanswers with Retry-After: %d\n", total, v.tasks, v.requests, v.pauses)
	fmt.Fprintf(&out, "crawls finished: %d\ncrawls removed while running: %d\n", v.crawls, v.removed)
	for _, kind := range []string{lost, printedTwice, wrongResult, tooSoon, pauseIgnored, postedTwice, slowToResume, cameBack} {
		fmt.Fprintf(&out, "%s: %d\n", kind, len(v.breaches[kind]))
		for _, detail := range v.breaches[kind][:min(len(v.breaches[kind]), shownBreaches)] {
			fmt.Fprintf(&out, "  %s\n", detail)
		}
	}
	fmt.Fprintf(&out, "late requests of frozen workers: %d\nrepeated fetches: %d\nPOSTs interrupted: %d\nlongest time to resume: %.1f s\n",
		v.late, v.repeats, v.interrupted, longest.Seconds())
	return out.String()
}
