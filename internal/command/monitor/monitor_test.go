package monitor

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

type fixedWorker struct {
	stats  worker.Stats
	report worker.Report
}

func (w *fixedWorker) Stats() worker.Stats    { return w.stats }
func (w *fixedWorker) Report() *worker.Report { return &w.report }

func watching(w *fixedWorker) Config {
	return Config{Worker: w, Results: NewResults(), Crowded: func() bool { return false }, Fleet: "f"}
}

func get(config Config, path string) (int, string) {
	recorder := httptest.NewRecorder()
	Handler(config).ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
	return recorder.Code, recorder.Body.String()
}

func TestMadeUpNamesAddNoSeries(t *testing.T) {
	w := &fixedWorker{report: worker.Report{
		Surveyed: true,
		Workers:  []broker.WorkerInfo{{Downloaders: []string{"http"}, Tokens: 2}, {Downloaders: []string{"http"}, Tokens: 3}},
		Lanes:    []broker.LaneReport{{Job: "a", Downloader: "http", Tasks: 10, DueSites: 1}, {Job: "b", Downloader: "http", Tasks: 5, DueSites: 3}},
	}}
	config := watching(w)
	_, before := get(config, "/metrics")
	for i := range 50 {
		name := fmt.Sprint("made-up-", i)
		config.Results.Count(&task.FetchResult{Outcome: task.Outcome(name), Error: &task.Error{Kind: task.Kind(name)}, Attempts: 3})
		w.report.Lanes = append(w.report.Lanes, broker.LaneReport{Job: name, Downloader: name, Tasks: 2})
	}
	_, after := get(config, "/metrics")
	if was, is := strings.Count(before, "\n"+prefix), strings.Count(after, "\n"+prefix); was != is {
		t.Errorf("%d series became %d", was, is)
	}
	for _, want := range []string{
		`errors_total{fleet="f",kind="other"} 50`, `results_total{fleet="f",outcome="other"} 50`, `retries_total{fleet="f"} 100`,
		`fleet_tasks{downloader="other",fleet="f"} 100`, `fleet_tasks{downloader="http",fleet="f"} 15`,
		`fleet_due_sites{downloader="http",fleet="f"} 4`, `fleet_tokens{fleet="f"} 5`,
	} {
		if !strings.Contains(after, prefix+want+"\n") {
			t.Errorf("no %s", want)
		}
	}
}

func TestAnUnknownScheduleIsNotAnEmptyOne(t *testing.T) {
	if _, metrics := get(watching(new(fixedWorker)), "/metrics"); strings.Contains(metrics, prefix+"fleet_") {
		t.Error("the fleet's gauges are there without Redis, which would scale the fleet in")
	}
}

func TestReadinessSaysWhy(t *testing.T) {
	for want, stats := range map[string]worker.Stats{
		"200 ready":                 {NATS: true, Redis: true},
		"503 draining":              {NATS: true, Redis: true, Draining: true},
		"503 NATS is out of reach":  {Redis: true},
		"503 Redis is out of reach": {NATS: true},
		"503 another Redis":         {NATS: true, Redis: true, Fenced: "another Redis"},
	} {
		config := watching(&fixedWorker{stats: stats})
		if status, body := get(config, ReadyPath); fmt.Sprint(status, " ", body) != want+"\n" {
			t.Errorf("got %d %q, not %s", status, body, want)
		}
		if status, _ := get(config, "/healthz"); status != http.StatusOK {
			t.Errorf("not alive when %s", want)
		}
	}
}

func TestProfilesAreOptionalAndHideTheCommandLine(t *testing.T) {
	config := watching(new(fixedWorker))
	off, _ := get(config, "/debug/pprof/heap")
	config.Profiles = true
	on, _ := get(config, "/debug/pprof/heap")
	if cmdline, _ := get(config, "/debug/pprof/cmdline"); off != 404 || on != 200 || cmdline != 404 {
		t.Errorf("statuses: off %d, on %d, command line %d", off, on, cmdline)
	}
}

func TestRulesAndDocsNameRealMetrics(t *testing.T) {
	_, metrics := get(watching(&fixedWorker{report: worker.Report{Surveyed: true}}), "/metrics")
	for _, path := range []string{"deployments/prometheus/rules.yml", "deployments/kubernetes/autoscaling/scaled-object.yaml", "docs/operations.md"} {
		text, err := os.ReadFile("../../../" + path)
		names := regexp.MustCompile(prefix+`[a-z_]+\b`).FindAllString(string(text), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric (%v)", path, err)
		}
		for _, name := range names {
			if !strings.Contains(metrics, "# TYPE "+name+" ") {
				t.Errorf("%s names %s, which no worker serves", path, name)
			}
		}
	}
}
