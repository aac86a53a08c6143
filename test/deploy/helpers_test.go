// Package deploy runs the deployment files' own commands and settings as local processes.
package deploy

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func projectPath(name string) string { return filepath.Join(testenv.Root(), name) }

func projectFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(projectPath(name))
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// with returns the fleet as seen by programs that have further variables.
func with(fleet *testenv.Fleet, env ...string) *testenv.Fleet {
	changed := *fleet
	changed.Env = slices.Concat(fleet.Env, env)
	return &changed
}

func checkResults(t *testing.T, urls []string, lines string) {
	t.Helper()
	var got []string
	for _, r := range testenv.Results(t, lines) {
		u, err := task.ParseURL(r.URL)
		must(t, err)
		if text, _ := r.Page.Text(); r.Outcome != task.OK || text != testenv.Page(u.Host, u.Target) {
			t.Errorf("%s: outcome %s, error %v, text %q", r.URL, r.Outcome, r.Error, text)
		}
		got = append(got, r.URL)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(urls))) {
		t.Errorf("%d results are not one for each of %d URLs", len(got), len(urls))
	}
}

func checkFetch(t *testing.T, fleet *testenv.Fleet) {
	t.Helper()
	urls := testenv.StartWeb(t, 2, nil).URLs(2)
	checkResults(t, urls, fleet.Run(0, append([]string{"fetch", "--job", "j"}, urls...)...))
}

// checkRefused returns all that the program wrote.
func checkRefused(t *testing.T, program *testenv.Process, cause string) string {
	t.Helper()
	status := program.Start(t).Wait()
	said := program.Stdout.String() + program.Stderr.String()
	if status == 0 || !strings.Contains(said, cause) {
		t.Errorf("%v ended with %d, and not for %q: %s", program.Args, status, cause, said)
	}
	return said
}

func workerOf(t *testing.T, fleet *testenv.Fleet, args ...string) *testenv.Process {
	return &testenv.Process{Path: testenv.Build(t, "./cmd/worker"), Args: args, Env: fleet.Env}
}

func metricsAddress(worker *testenv.Process) string {
	return regexp.MustCompile(`metrics=(\S+)`).FindStringSubmatch(worker.Stderr.String())[1]
}

// get asks for a URL, under another host name if one is given.
func get(t *testing.T, url, host string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, url, nil)
	must(t, err)
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}
