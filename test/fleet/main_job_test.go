// Package fleet tests the main job through real workers, seeders, NATS and Redis.
package fleet

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// checkPages asserts that each URL has exactly one result, with the right text.
func checkPages(t *testing.T, urls []string, results []*task.FetchResult) {
	t.Helper()
	seen := map[string]int{}
	for _, r := range results {
		u, _ := task.ParseURL(r.URL)
		if text, _ := r.Page.Text(); r.Outcome != task.OK || text != testenv.Page(u.Host, u.Target) {
			t.Errorf("%s: outcome %s, error %v, text %q", r.URL, r.Outcome, r.Error, text)
		}
		seen[r.URL]++
	}
	for _, url := range urls {
		if seen[url] != 1 {
			t.Errorf("%s has %d results", url, seen[url])
		}
	}
	if len(results) != len(urls) {
		t.Errorf("%d results for %d URLs", len(results), len(urls))
	}
}

func TestThreeWorkersKeepEachSitesDelay(t *testing.T) {
	f := newFleet(t, 30, nil)
	for range 3 {
		f.programs.StartWorker("--fetches", "2")
	}
	urls := f.URLs(10)
	f.programs.Run(0, "add", "--job", "j", testenv.WriteFile(t, "urls.txt", strings.Join(urls, "\n")))
	f.programs.Run(0, "status", "--job", "j", "--wait")
	checkPages(t, urls, testenv.Results(t, f.programs.Run(0, "results", "--job", "j")))
	f.wantPolite(200 * time.Millisecond)
	equal(f, "repeats", f.Repeats(), 0)
	equal(f, "requests for robots.txt", len(f.visitsTo("/robots.txt")), len(f.Hosts))
}

func TestAnEmbeddedFetchGivesOneResultAURL(t *testing.T) {
	f := newFleet(t, 3, nil)
	urls := f.URLs(100)
	seeder := testenv.Seeder(t, t.TempDir(), "fetch", "--allow-net", "loopback", "--delay", "0", "--concurrency", "4", "-")
	seeder.Stdin = strings.NewReader(strings.Join(urls, "\n"))
	checkPages(t, urls, testenv.Results(t, seeder.Run(t, 0)))
	equal(f, "requests", len(f.Visits()), len(urls)+len(f.Hosts))
}

func TestABigSiteStallsNoOther(t *testing.T) {
	f := newFleet(t, 21, nil)
	f.apply("defaults: {delay: 200ms}")
	tasks := pages(f.Origins[0]+"/big", 2000)
	for _, origin := range f.Origins[1:] {
		tasks = append(tasks, pages(origin+"/small", 3)...)
	}
	f.add("j", tasks...)
	f.startWorker(worker.Config{Fetches: 1})
	f.awaitVisits("/small", 60)
	f.awaitVisits("/big", 3)
	if big := len(f.visitsTo("/big")); big >= 200 {
		t.Errorf("%d of the big site's pages came before the small sites were done", big)
	}
	f.wantPolite(200 * time.Millisecond)
}

func TestAKilledWorkerLosesNothingAndNobodyIsEarly(t *testing.T) {
	f := newFleet(t, 8, nil)
	doomed := f.programs.StartWorker("--lease", "3s")
	urls := f.URLs(8)
	f.add("j", gets(urls...)...)
	f.awaitVisits("/p", 12)
	f.programs.StartWorker("--lease", "3s")
	doomed.Kill()
	checkPages(t, urls, f.results("j"))
	f.wantPolite(200 * time.Millisecond)
}

func TestSIGTERMFinishesWhatIsInFlightAndHandsTheRestBack(t *testing.T) {
	held, open := gate(testenv.ServePage)
	f := newFleet(t, 1, routes{"/p/1": held})
	leaving := f.programs.StartWorker()
	urls := f.URLs(5)
	f.add("j", gets(urls...)...)
	f.awaitVisits("/p/1", 1)
	leaving.Signal(syscall.SIGTERM)
	f.awaitStatus("the worker drains", func(s *client.Status) bool {
		workers := s.Workers
		return len(workers) == 1 && workers[0].Draining
	})
	open()
	equal(f, "exit status", leaving.Wait(), 0)
	equal(f, "results so far", f.status().Jobs[0].Done, 2)
	equal(f, "requests so far", f.asked(0), []string{"/robots.txt", "/p/0", "/p/1"})

	f.startWorker(worker.Config{})
	checkPages(t, urls, f.results("j"))
	equal(f, "repeats", f.Repeats(), 0)
}

func TestAWorkerNamesTheServerThatItCannotReach(t *testing.T) {
	f := newFleet(t, 0, nil)
	closed := closedAddress(f)
	for flag, name := range map[string]string{"nats": "NATS", "redis": "Redis"} {
		w := &testenv.Process{Path: testenv.Build(t, "./cmd/worker"), Env: f.programs.Env, Args: []string{"--" + flag, flag + "://u:hunter2@" + closed}}
		w.Run(t, 1)
		message := w.Stderr.String()
		lacks := func(part string) bool { return !strings.Contains(message, part) }
		if slices.ContainsFunc([]string{name, closed, "start one with"}, lacks) || !lacks("hunter2") {
			t.Errorf("without %s the worker said: %s", name, message)
		}
	}
}
