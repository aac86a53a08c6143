//go:build linux

// Package domains runs `seeder fetch` on a list of domain names, a quarter of them dead.
package domains

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/internal/testenv/domainweb"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The default settings that the run is held to.
const (
	delay             = 200 * time.Millisecond
	serverConcurrency = 16
)

// endings has the outcome and kind of error of each dead site, and the most requests that it may get.
var endings = map[domainweb.Fate]struct {
	result   string
	requests int
}{
	domainweb.NoSuchName:  {"failed dns", 0},
	domainweb.BrokenName:  {"failed dns", 0},
	domainweb.SilentName:  {"failed dns", 0},
	domainweb.Refuses:     {"failed connect", 0},
	domainweb.Mute:        {"failed timeout", 0},
	domainweb.Stalls:      {"failed robots_unavailable", 4},
	domainweb.Expired:     {"failed tls", 0},
	domainweb.Unavailable: {"failed throttled", 4},
	domainweb.Disallowed:  {"blocked robots", 1},
}

func TestAListOfDomains(t *testing.T) {
	if !domainweb.Isolated() {
		isolation, err := domainweb.Isolation()
		if err == nil {
			runAgain(t, isolation)
			return
		}
		t.Run("names without a scheme", func(t *testing.T) { t.Skipf("they need ports 80 and 443: %v", err) })
	}
	web, err := domainweb.Start(domainweb.Config{Sites: 300, Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer web.Close()
	results := fetch(t, web)
	verdict := web.Judge(delay)

	if verdict.TooSoon > 0 {
		t.Errorf("%d requests came too soon", verdict.TooSoon)
	}
	if verdict.MostAtOneAddress > serverConcurrency {
		t.Errorf("one address had %d requests at once", verdict.MostAtOneAddress)
	}
	for _, site := range web.Sites {
		if len(results[site]) != 1 {
			t.Errorf("%s (%s) has %d results", site.Name, site.Fate, len(results[site]))
		} else if problem := judge(site, results[site][0], verdict.Requests[site]); problem != "" {
			t.Errorf("%s (%s): %s", site.Name, site.Fate, problem)
		}
	}
}

// runAgain runs the test in a process of its own.
func runAgain(t *testing.T, isolation []string) {
	testenv.Build(t, "./cmd/seeder") // while there is still a network to get modules from
	again := &testenv.Process{Path: isolation[0], Args: slices.Concat(isolation[1:], []string{os.Args[0], "-test.run=^" + t.Name() + "$"})}
	if again.Start(t).Wait() != 0 {
		t.Error(again.Stdout.String())
	}
}

// fetch uses the default settings, except that the sites which will time out do so soon.
func fetch(t *testing.T, web *domainweb.Web) map[*domainweb.Site][]*task.FetchResult {
	settings := []byte("sites:\n")
	for _, site := range web.Sites {
		if slices.Contains([]domainweb.Fate{domainweb.SilentName, domainweb.Mute, domainweb.Stalls}, site.Fate) {
			settings = fmt.Appendf(settings, "  %s: {timeouts: {connect: 1s, header: 1s}}\n", site.Name)
		}
	}
	dir := t.TempDir()
	for name, data := range map[string][]byte{"names.txt": web.List(), "roots.pem": web.Roots, "sites.yaml": settings} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	seeder := testenv.Seeder(t, dir, "fetch", "--allow-net", "loopback", "--dns", web.NameServer, "--sites", "sites.yaml", "names.txt")
	seeder.Dir, seeder.Env = dir, append(seeder.Env, "SSL_CERT_FILE=roots.pem", "FETCHPOINT_NATS=", "FETCHPOINT_DATA=")
	if status := seeder.Start(t).Wait(); status != 3 {
		t.Fatalf("the seeder ended with status %d, not the 3 of a run in which some tasks failed", status)
	}
	results := map[*domainweb.Site][]*task.FetchResult{}
	for _, result := range testenv.Results(t, seeder.Stdout.String()) {
		asked, _ := url.Parse(result.URL)
		site := web.Site(asked.Hostname())
		results[site] = append(results[site], result)
	}
	return results
}

// judge returns what is wrong with a site's result, or "".
func judge(site *domainweb.Site, result *task.FetchResult, requests int) string {
	if !site.Live {
		want := endings[site.Fate]
		if site.Fate == domainweb.Mute && domainweb.Isolated() { // a bare name falls back to HTTP, and stalls there
			want.result = endings[domainweb.Stalls].result
		}
		if result.Error == nil || fmt.Sprint(result.Outcome, " ", result.Error.Kind) != want.result || requests > want.requests {
			return fmt.Sprintf("%s %#v after %d requests; want %s after at most %d", result.Outcome, result.Error, requests, want.result, want.requests)
		}
		return ""
	}
	if result.Outcome != task.OK {
		return fmt.Sprintf("%s %#v", result.Outcome, result.Error)
	}
	wantURL, wantRequests := result.URL, 2 // robots.txt and the page
	switch site.Fate {
	case domainweb.ToWWW:
		wantURL, wantRequests = strings.Replace(wantURL, "://", "://www.", 1), 4
	case domainweb.ToPath:
		wantURL, wantRequests = strings.TrimSuffix(wantURL, "/")+"/en/", 3
	case domainweb.HTTPOnly:
		wantURL = "http://" + site.Name + "/"
	}
	text, _ := result.Page.Text()
	if text != site.Name || strings.TrimSuffix(result.FinalURL, "/") != strings.TrimSuffix(wantURL, "/") || requests != wantRequests {
		return fmt.Sprintf("%q from %s after %d requests; want its name from %s after %d", text, result.FinalURL, requests, wantURL, wantRequests)
	}
	return ""
}
