// Package fleet tests the main job through real workers, seeders, NATS and Redis.
package fleet

import (
	"strings"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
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
	t.Parallel()
	web, fleet := testenv.StartWeb(t, 30, nil), testenv.StartFleet(t)
	for range 3 {
		fleet.StartWorker("--fetches", "2")
	}
	urls := web.URLs(14)
	fleet.Run(0, "add", "--job", "j", testenv.WriteFile(t, "urls.txt", strings.Join(urls, "\n")))
	fleet.Run(0, "status", "--job", "j", "--wait")
	checkPages(t, urls, testenv.Results(t, fleet.Run(0, "results", "--job", "j")))
	if early := web.TooSoon(200 * time.Millisecond); len(early) > 0 || web.Repeats() > 0 {
		t.Errorf("%d requests came too soon, and %d were repeats", len(early), web.Repeats())
	}
	if robots := len(web.Visits()) - len(web.Pages()); robots != len(web.Hosts) {
		t.Errorf("robots.txt was fetched %d times from %d sites", robots, len(web.Hosts))
	}
}
