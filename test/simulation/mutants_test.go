package simulation

import (
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

var putBack = flag.Bool("mutants", false, "put known faults back, one at a time, and check that the simulation finds each")

// edit replaces the one occurrence of a text in a file.
type edit struct{ file, old, new string }

var mutants = []struct {
	name, symptom string
	edits         []edit
}{
	{"one refused page fails its site", "ended as throttled", []edit{
		{"pkg/ratelimit/health.go", "h.RefusedSince != 0 && h.Strikes >= 2", "false"},
		{"pkg/ratelimit/health.go", "if !u.NewTask {", "if false {"},
		{"pkg/ratelimit/backoff.go", "min(max(giveUp/(2*refusalsToGiveUp), time.Second), time.Minute)", "time.Minute"},
		{"pkg/ratelimit/health.go", "h.RefusedTasks >= needed", "needed > 0"},
	}},
	{"a page that the worker has no room for is fetched without end", "parcels are unfinished", []edit{
		{"internal/lifecycle/decide.go", "if !d.o.Requested {", "if true {"},
	}},
	{"a result that cannot be stored is fetched again", "was requested", []edit{
		{"internal/executor/persist.go", "if err == nil || errors.Is(err, errRemoved) || ctx.Err() != nil {", "if true {"},
	}},
	{"a retry makes a removed job again", "was removed, and is back", []edit{
		{"internal/executor/persist.go", "store, w.inDoubt())", "store, false)"},
		{"internal/catalog/jobs.go", "removed || err != nil", "removed && err != nil"},
	}},
	{"a task's proxy pauses its site for all jobs", "parcels are unfinished", []edit{
		{"internal/catalog/keys.go", `if t.Proxy == "" {`, "if true {"},
	}},
	{"a new leader unpacks a segment from its start", "was unpacked", []edit{
		{"internal/backlog/unpack.go", "if at.Segment != 0 {", "if false {"},
	}},
	{"a Crawl-delay is lost with Redis's data", "within the Crawl-delay", []edit{
		{"internal/executor/crawl_delay.go", "if held.RecoveryEnd == 0 ||", "if true ||"},
	}},
}

func TestTheSimulationFindsKnownFaults(t *testing.T) {
	if !*putBack {
		t.Skip("needs -mutants, as it compiles the worker once for each fault")
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			run := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", overlay(t, m.edits), ".", "-run", "TestPromises", "-seeds", "3000", "-until", m.symptom)
			if output, err := run.CombinedOutput(); err == nil || !strings.Contains(string(output), m.symptom) {
				t.Errorf("no seed says %q:\n%.2000s", m.symptom, output)
			}
		})
	}
}

// overlay writes the edited files and the go command's list of them, and returns the path of that.
func overlay(t *testing.T, edits []edit) string {
	replace := map[string]string{}
	for _, e := range edits {
		path := filepath.Join(testenv.Root(), e.file)
		source, err := os.ReadFile(cmp.Or(replace[path], path))
		if err != nil || strings.Count(string(source), e.old) != 1 {
			t.Fatalf("%s does not have %q exactly once (%v)", e.file, e.old, err)
		}
		replace[path] = testenv.WriteFile(t, "edited.go", strings.Replace(string(source), e.old, e.new, 1))
	}
	list, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		t.Fatal(err)
	}
	return testenv.WriteFile(t, "overlay.json", string(list))
}
