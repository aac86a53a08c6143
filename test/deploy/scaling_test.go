package deploy

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func metric(t *testing.T, worker *testenv.Process, name string) (total float64) {
	_, metrics := get(t, "http://"+metricsAddress(worker)+"/metrics", "")
	for _, match := range regexp.MustCompile(`(?m)^`+name+`\{.*\} (\S+)$`).FindAllStringSubmatch(metrics, -1) {
		value, err := strconv.ParseFloat(match[1], 64)
		must(t, err)
		total += value
	}
	return total
}

func TestScalingAndRollingRestartsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	const delay = 100 * time.Millisecond
	fleet := testenv.StartFleet(t)
	fleet.ApplySites(fmt.Sprintf("defaults: {delay: %s}", delay))
	web := testenv.StartWeb(t, 40, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(60 * time.Millisecond) // so that a worker is stopped with fetches in flight
		testenv.ServePage(w, r)
	})
	c, err := client.Connect(t.Context(), client.Config{URL: fleet.NATS.URL()})
	must(t, err)
	defer c.Close()

	// The load lasts as long as the test needs it, however slow the machine.
	var urls []string
	keepLoaded := func() {
		for len(urls)-len(web.Pages()) < 4*len(web.Origins) {
			var tasks []task.Task
			for i := range 3 * len(web.Origins) {
				urls = append(urls, fmt.Sprint(web.Origins[i%len(web.Origins)], "/p/", len(urls)))
				tasks = append(tasks, task.Task{URL: urls[len(urls)-1]})
			}
			must(t, c.Publish(t.Context(), "j", tasks...))
		}
	}
	start := func() *testenv.Process {
		worker := fleet.StartWorker("--fetches", "2")
		testenv.Eventually(t, "the new worker has stored a result", func() bool {
			keepLoaded()
			return metric(t, worker, "fetchpoint_results_total") > 0
		})
		return worker
	}
	stop := func(worker *testenv.Process) {
		keepLoaded()
		if worker.Signal(syscall.SIGTERM); worker.Wait() != 0 {
			t.Fatal("a worker did not stop cleanly")
		}
	}

	workers := []*testenv.Process{start(), start(), start(), start()}
	for i := range workers {
		stop(workers[i])
		workers[i] = start()
	}
	for _, worker := range workers[:3] {
		stop(worker)
	}
	must(t, c.CloseJob(t.Context(), "j"))
	checkResults(t, urls, fleet.Run(0, "results", "--job", "j", "--follow"))
	if early := web.TooSoon(delay); len(early) > 0 || web.Repeats() > 0 {
		t.Errorf("%d requests came too soon, and %d were repeats", len(early), web.Repeats())
	}
	t.Logf("%d URLs; the last worker logged:\n%s", len(urls), workers[3].Stderr.String())
}

func TestOnlyDueWorkAsksForWorkers(t *testing.T) {
	t.Parallel()
	fleet := testenv.StartFleet(t)
	fleet.ApplySites("defaults: {delay: 1h, robots: ignore}")
	worker := fleet.StartWorker("--fetches", "1")
	add := func(urls []string) {
		fleet.Run(0, "add", "--job", "j", testenv.WriteFile(t, "urls.txt", strings.Join(urls, "\n")))
	}
	demand := func() float64 {
		return metric(t, worker, "fetchpoint_fleet_due_sites") + metric(t, worker, "fetchpoint_fleet_tokens")
	}
	add(testenv.StartWeb(t, 1, nil).URLs(1000))
	testenv.Eventually(t, "a slow site's backlog makes no demand", func() bool {
		return metric(t, worker, "fetchpoint_fleet_tasks") == 999 && demand() == 0
	})
	stuck := testenv.StartWeb(t, 21, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	add(stuck.URLs(1)[1:]) // the first has the slow site's host
	testenv.Eventually(t, "twenty sites make a demand of twenty", func() bool { return demand() == 20 })
}
