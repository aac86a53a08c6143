package testenv

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// A race in a program fails the test that ran it, by its exit status, and a clean one exits at once.
const raceOptions = "GORACE=halt_on_error=1 atexit_sleep_ms=0"

// Seeder prepares a run of the seeder that keeps embedded jobs in the folder cache.
func Seeder(t testing.TB, cache string, args ...string) *Process {
	return &Process{Path: Build(t, "./cmd/seeder"), Args: args, Env: []string{raceOptions, "XDG_CACHE_HOME=" + cache}}
}

// Fleet is a NATS and a Redis, and the programs that use them.
type Fleet struct {
	NATS  *NATS
	Redis *Redis
	// Env is added to that of each program.
	Env []string
	t   testing.TB
}

// StartFleet starts the servers, and no worker.
func StartFleet(t testing.TB) *Fleet {
	t.Helper()
	return StartFleetOn(t, StartNATS(t))
}

// StartFleetOn is StartFleet for a NATS that is running.
func StartFleetOn(t testing.TB, nats *NATS) *Fleet {
	t.Helper()
	f := &Fleet{NATS: nats, Redis: StartRedis(t), t: t}
	f.Env = []string{"FETCHPOINT_NATS=" + f.NATS.URL(), "FETCHPOINT_REDIS=" + f.Redis.URL(), "FETCHPOINT_ALLOW_NET=loopback"}
	return f
}

// StartWorker returns once the worker has joined the fleet.
func (f *Fleet) StartWorker(args ...string) *Process {
	f.t.Helper()
	return f.StartWorkerAt(Build(f.t, "./cmd/worker"), args...)
}

// StartWorkerAt starts some other build of the worker.
func (f *Fleet) StartWorkerAt(path string, args ...string) *Process {
	f.t.Helper()
	worker := (&Process{Path: path, Args: args, Env: append([]string{raceOptions}, f.Env...)}).Start(f.t)
	f.t.Cleanup(func() {
		if strings.Contains(worker.Stderr.String(), "DATA RACE") {
			f.t.Error("a worker had a data race")
		}
	})
	Eventually(f.t, "the worker has started", func() bool {
		if worker.Exited() {
			f.t.Fatalf("the worker has ended:\n%s", worker.Stderr.String())
		}
		return strings.Contains(worker.Stderr.String(), "worker started")
	})
	return worker
}

// Seeder prepares a run of the seeder on this fleet.
func (f *Fleet) Seeder(args ...string) *Process {
	seeder := Seeder(f.t, f.t.TempDir(), args...)
	seeder.Env = append(seeder.Env, f.Env...)
	return seeder
}

// Run runs the seeder to its end, and returns its output.
func (f *Fleet) Run(wantStatus int, args ...string) string {
	f.t.Helper()
	return f.Seeder(args...).Run(f.t, wantStatus)
}

// ApplySites stores site settings.
func (f *Fleet) ApplySites(yaml string) {
	f.t.Helper()
	f.Run(0, "sites", "apply", WriteFile(f.t, "sites.yaml", yaml))
}

// Run runs a program to its end, and returns its standard output.
func (p *Process) Run(t testing.TB, wantStatus int) string {
	t.Helper()
	if status := p.Start(t).Wait(); status != wantStatus {
		t.Fatalf("%s %v ended with status %d, not %d", filepath.Base(p.Path), p.Args, status, wantStatus)
	}
	return p.Stdout.String()
}

// WriteFile writes a file in a new folder, and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// ReadFile returns a file's text.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

// Results reads JSON Lines.
func Results(t testing.TB, lines string) (results []*task.FetchResult) {
	t.Helper()
	for line := range strings.Lines(lines) {
		result := new(task.FetchResult)
		if err := json.Unmarshal([]byte(line), result); err != nil {
			t.Fatalf("%v in the result %.200s", err, line)
		}
		results = append(results, result)
	}
	return results
}
