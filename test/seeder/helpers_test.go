// Package seeder tests the seeder's command line, embedded and on a fleet.
package seeder

import (
	"flag"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestMain(m *testing.M) {
	must(0, flag.Set("test.parallel", "8")) // the tests mostly wait
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// user runs the seeder in a folder of their own.
type user struct {
	*testing.T
	dir, cache string
	env        []string
}

// alone makes a user who has no fleet.
func alone(t *testing.T) *user {
	t.Parallel()
	return &user{T: t, dir: t.TempDir(), cache: t.TempDir(), env: []string{"FETCHPOINT_ALLOW_NET=loopback", "FETCHPOINT_NATS=", "FETCHPOINT_DATA="}}
}

func (u *user) seeder(args ...string) *testenv.Process {
	p := testenv.Seeder(u, u.cache, args...)
	p.Dir, p.Env = u.dir, append(p.Env, u.env...)
	return p
}

// start takes a command whose words hold no spaces.
func (u *user) start(command string) *testenv.Process {
	return u.seeder(strings.Fields(command)...).Start(u)
}

func (u *user) run(status int, command string) (stdout, stderr string) {
	u.Helper()
	return u.end(u.start(command), status)
}

func (u *user) end(p *testenv.Process, status int) (stdout, stderr string) {
	u.Helper()
	if got := p.Wait(); got != status {
		u.Fatalf("%v ended with status %d, not %d", p.Args, got, status)
	}
	return p.Stdout.String(), p.Stderr.String()
}

func (u *user) results(status int, command string) []*task.FetchResult {
	u.Helper()
	stdout, _ := u.run(status, command)
	return testenv.Results(u, stdout)
}

// says runs a command, and checks its messages.
func (u *user) says(status int, command string, parts ...string) {
	u.Helper()
	_, stderr := u.run(status, command)
	u.contains(stderr, parts...)
}

// shell prepares a script, with the seeder on its path.
func (u *user) shell(script string) *testenv.Process {
	p := u.seeder("-euo", "pipefail", "-c", script)
	p.Env, p.Path = append(p.Env, "PATH="+filepath.Dir(p.Path)+":/usr/bin:"+os.Getenv("PATH")), "bash"
	return p
}

// needs skips the test without a program that only conda-forge has.
func (u *user) needs(program string) {
	if _, err := exec.LookPath(program); err != nil {
		u.Skip(err)
	}
}

func (u *user) write(name string, lines ...string) {
	must(0, os.WriteFile(filepath.Join(u.dir, name), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

func (u *user) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(u.dir, name))
	return string(data)
}

func (u *user) contains(text string, parts ...string) {
	u.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			u.Errorf("%q is not in:\n%.3000s", part, text)
		}
	}
}

func (u *user) await(what string, holds func() bool) {
	u.Helper()
	testenv.Eventually(u, what, holds)
}

func equal[T comparable](u *user, what string, got, want T) {
	u.Helper()
	if got != want {
		u.Errorf("%s: %v, not %v", what, got, want)
	}
}

// once checks that the results are one for each URL.
func (u *user) once(results []*task.FetchResult, urls []string) {
	u.Helper()
	if got, want := urlsOf(results), slices.Sorted(slices.Values(urls)); !slices.Equal(got, want) {
		u.Errorf("%d results for %d URLs:\n%.2000s\n%.2000s", len(got), len(want), strings.Join(got, " "), strings.Join(want, " "))
	}
}

func urlsOf(results []*task.FetchResult) (urls []string) {
	for _, r := range results {
		urls = append(urls, r.URL)
	}
	slices.Sort(urls)
	return urls
}

func count(results []*task.FetchResult, outcome task.Outcome) (n int) {
	for _, r := range results {
		if r.Outcome == outcome {
			n++
		}
	}
	return n
}

func lines(text string) int { return strings.Count(text, "\n") }

func (u *user) leftNothing() {
	u.Helper()
	if left := must(os.ReadDir(u.cache)); len(left) > 0 {
		u.Errorf("the cache folder still holds %v", left)
	}
}

// diskUse adds up the files under a folder whose paths hold part. They may be changing.
func diskUse(dir, part string) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(path, part) {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// gate answers some pages, and holds the others until it is opened.
type gate struct {
	left, held atomic.Int64
	opened     chan struct{}
	open       func()
	next       http.HandlerFunc
}

func newGate(pages int64, next http.HandlerFunc) *gate {
	g := &gate{opened: make(chan struct{}), next: next}
	g.left.Store(pages)
	g.open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

func (g *gate) reached() bool { return g.held.Load() > 0 }

func (g *gate) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/robots.txt" && g.left.Add(-1) < 0 {
		g.held.Add(1)
		select {
		case <-g.opened:
		case <-r.Context().Done():
			return
		}
	}
	g.next(w, r)
}

// serveBytes answers with a binary page of that size.
func serveBytes(size int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/robots.txt" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(make([]byte, size))
	}
}
