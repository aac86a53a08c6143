package fleet

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

func TestConcurrencyIsReachedAcrossWorkersAndNeverPassed(t *testing.T) {
	var running, excess atomic.Int32
	held, open := gate(func(http.ResponseWriter, *http.Request) {})
	f := newFleet(t, 1, routes{"*": func(w http.ResponseWriter, r *http.Request) {
		defer running.Add(-1)
		if running.Add(1) > 5 {
			excess.Add(1)
		}
		held(w, r)
	}})
	f.apply("defaults: {concurrency: 5, robots: ignore}")
	f.startWorkers(3, worker.Config{Fetches: 2})
	f.add("j", pages(f.Origins[0]+"/p", 100)...)
	f.awaitVisits("/p", 5)
	open()
	f.want("ok 200 x1", f.results("j")...)
	equal(f, "requests beyond the five tokens", excess.Load(), 0)
}

func TestARateIsNeverPassed(t *testing.T) {
	f := newFleet(t, 1, nil)
	f.apply("defaults: {rate: 5/500ms, concurrency: 3}")
	f.startWorkers(2, worker.Config{})
	f.want("ok", f.fetch("j", pages(f.Origins[0], 12)...)...)
	for i, visits := 5, f.Visits(); i < len(visits); i++ {
		if span := visits[i].Arrived.Sub(visits[i-5].Arrived); span < 500*time.Millisecond {
			t.Errorf("six requests came within %v", span)
		}
	}
}

func TestTheSitesOfABudgetShareOneDelay(t *testing.T) {
	f := newFleet(t, 4, routes{"/to": redirect(302)})
	f.apply(`sites: {"*.blogs.test": {budget: blogs, delay: 60ms}, %s: {budget: blogs}}`, f.Hosts[3])
	f.startWorkers(2, worker.Config{})
	tasks := append(pages(f.Origins[3], 3), gets(f.Origins[3]+"/to?"+f.named(0, "blogs.test"))...)
	for site := range 3 {
		tasks = append(tasks, pages(f.named(site, "blogs.test"), 3)...)
	}
	f.want("ok", f.fetch("j", tasks...)...)
	for i, visits := 1, f.Visits(); i < len(visits); i++ {
		f.wantGap(60*time.Millisecond, visits[i-1], visits[i])
	}
}

func TestAWorkerCapsItsOwnRequestsAndBytes(t *testing.T) {
	f := newFleet(t, 10, routes{"/big": answer(200, strings.Repeat("x", 50_000))})
	f.apply("defaults: {robots: ignore}")
	took := func(config worker.Config, tasks []task.Task) time.Duration {
		defer f.startWorker(config)()
		began := time.Now()
		f.want("ok", f.fetch("j", tasks...)...)
		return time.Since(began)
	}
	if took := took(worker.Config{RequestsPerSecond: 20}, gets(f.URLs(3)...)); took < 29*time.Second/20 {
		t.Errorf("30 requests at 20 a second took %v", took)
	}
	big := slices.Repeat(gets(f.Origins[0]+"/big", f.Origins[1]+"/big"), 2)
	if took := took(worker.Config{BytesPerSecond: 100_000}, big); took < 1800*time.Millisecond {
		t.Errorf("200 kB at 100 kB a second took %v", took)
	}
}

func TestChangedSettingsReachAWaitingSite(t *testing.T) {
	f := newFleet(t, 2, nil)
	settings := `sites: {%s: &both {delay: %s, robots: ignore, headers: {X-Version: "%d"}}, "*.shop.test": *both}`
	f.apply(settings, f.Hosts[0], "1h", 1)
	f.startWorkers(2, worker.Config{})
	f.add("j", append(pages(f.Origins[0]+"/p", 20), pages(f.named(1, "shop.test")+"/p", 20)...)...)
	f.awaitVisits("/p", 2)
	f.awaitReason("delay 1h")
	f.apply(settings, f.Hosts[0], "0", 2)
	f.want("ok", f.results("j")...)
	versions := ""
	for _, v := range f.Visits() {
		versions += v.Header.Get("X-Version")
	}
	equal(f, "the header of each request", versions, "11"+strings.Repeat("2", 38))
}

// order returns the first letter of each page's path.
func (f *fleet) order() (letters string) {
	for _, v := range f.Pages() {
		letters += v.Target[1:2]
	}
	return letters
}

func (f *fleet) awaitIndexed(tasks int) {
	f.Helper()
	f.awaitStatus("all tasks are scheduled", func(s *client.Status) bool {
		total := 0
		for _, site := range s.Sites {
			total += site.Tasks
		}
		return total == tasks
	})
}

func withPriority(priority int, tasks []task.Task) []task.Task {
	for i := range tasks {
		tasks[i].Priority = priority
	}
	return tasks
}

func TestHigherPriorityGoesFirstAndEqualJobsTakeTurns(t *testing.T) {
	f := newFleet(t, 1, nil)
	f.must(f.client.PauseSite(f.ctx, f.Hosts[0]))
	f.startWorkers(2, worker.Config{})
	f.add("low", withPriority(-1, pages(f.Origins[0]+"/l", 5))...)
	f.add("a", pages(f.Origins[0]+"/a", 70)...)
	f.add("b", pages(f.Origins[0]+"/b", 70)...)
	f.add("high", withPriority(1, pages(f.Origins[0]+"/h", 5))...)
	f.awaitIndexed(150)
	f.must(f.client.ResumeSite(f.ctx, f.Hosts[0]))
	f.awaitVisits("/", 151)
	order := f.order()
	if !strings.HasPrefix(order, "hhhhh") || !strings.HasSuffix(order, "lllll") || !strings.Contains(order, "ab") || !strings.Contains(order, "ba") {
		t.Errorf("the order was %s", order)
	}
}

func TestJobsOnDifferentSitesShareAWorker(t *testing.T) {
	held, open := gate(testenv.ServePage)
	f := newFleet(t, 32, routes{"/a/0": held})
	f.apply("defaults: {robots: ignore}")
	var a, b []task.Task
	for i := range 30 {
		a = append(a, pages(f.Origins[i]+"/a", 1)...)
	}
	for _, origin := range f.Origins[30:] {
		b = append(b, pages(origin+"/b", 16)...)
	}
	f.startWorker(worker.Config{Fetches: 1})
	f.add("a", a...)
	f.awaitVisits("/a", 1)
	f.add("b", b...)
	f.awaitStatus("the second job is scheduled", func(s *client.Status) bool {
		return slices.ContainsFunc(s.Sites, func(site client.SiteStatus) bool { return site.Jobs["b"] > 0 })
	})
	open()
	f.awaitVisits("/a", len(a))
	if order := f.order(); strings.Count(order[:strings.LastIndex(order, "a")], "b") < 16 {
		t.Errorf("the order was %s", order)
	}
}

func TestATaskWaitsForItsNotBeforeTimeAndHoldsUpNoOther(t *testing.T) {
	f := newFleet(t, 1, nil)
	f.startWorker(worker.Config{})
	soon := time.Now().Add(1500 * time.Millisecond)
	f.add("far", task.Task{URL: f.Origins[0] + "/far", NotBefore: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)})
	f.want("ok 200 x1", f.fetch("j", task.Task{URL: f.Origins[0] + "/soon", NotBefore: soon}, task.Task{URL: f.Origins[0] + "/now"})...)
	if early := soon.Sub(f.visitsTo("/soon")[0].Arrived); early > 0 {
		t.Errorf("the request came %v early", early)
	}
	equal(f, "requests for the far task", len(f.visitsTo("/far")), 0)
}

func TestABusyWorkerSharesItsSitesWithANewcomer(t *testing.T) {
	f := newFleet(t, 40, nil)
	f.apply("defaults: {delay: 50ms}")
	var first, second atomic.Int32
	f.startWorker(worker.Config{Stored: func(*task.FetchResult) { first.Add(1) }})
	for _, origin := range f.Origins {
		f.add("j", pages(origin, 2000)...)
	}
	f.startWorker(worker.Config{Stored: func(*task.FetchResult) { second.Add(1) }})
	testenv.Eventually(t, "the newcomer has done a third of the recent work", func() bool {
		if first.Load()+second.Load() < 400 {
			return false
		}
		return 2*second.Swap(0) > first.Swap(0)
	})
}
