package servers

import (
	"flag"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// These tests mostly wait, so more of them run at once than there may be cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	m.Run()
}

const noDelay = "defaults: {delay: 0s, robots: ignore, server_concurrency: 1000}"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q is not in:\n%s", want, got)
	}
}

// refusal runs a program that must fail, and returns what it said.
func refusal(t *testing.T, p *testenv.Process) string {
	t.Helper()
	if p.Start(t).Wait() == 0 {
		t.Errorf("%v has worked", p.Args)
	}
	return p.Stderr.String()
}

func workerOf(t *testing.T, fleet *testenv.Fleet, args ...string) *testenv.Process {
	return &testenv.Process{Path: testenv.Build(t, "./cmd/worker"), Args: args, Env: fleet.Env}
}

func list(t *testing.T, urls []string) string {
	return testenv.WriteFile(t, "urls.txt", strings.Join(urls, "\n"))
}

// checkAllOK wants one good result for each of so many URLs.
func checkAllOK(t *testing.T, count int, lines string) {
	t.Helper()
	results, good := testenv.Results(t, lines), map[string]bool{}
	for _, r := range results {
		if r.Outcome == task.OK {
			good[r.URL] = true
		}
	}
	if len(results) != count || len(good) != count {
		t.Errorf("%d results, of which %d are good and distinct; want %d", len(results), len(good), count)
	}
}

func checkFetch(t *testing.T, fleet *testenv.Fleet, job string) {
	t.Helper()
	urls := testenv.StartWeb(t, 3, nil).URLs(2)
	checkAllOK(t, len(urls), fleet.Run(0, "fetch", "--job", job, list(t, urls)))
}

// treePages is the size of the site that serveTree serves from /1.
const treePages = 127

func serveTree(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	if n, _ := strconv.Atoi(r.URL.Path[1:]); 2*n < treePages {
		fmt.Fprintf(w, `<a href=/%d>left</a> <a href=/%d>right</a> <a href=/1>top</a>`, 2*n, 2*n+1)
	}
}

func jetStream(t *testing.T, url string) jetstream.JetStream {
	conn, err := nats.Connect(url)
	must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	must(t, err)
	return js
}
