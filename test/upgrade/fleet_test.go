package upgrade

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// startFleet starts the servers, and points both versions at them.
func startFleet(t *testing.T) (fleet *testenv.Fleet, released, current *version) {
	released, current = versions(t)
	fleet = testenv.StartFleet(t)
	released.env = slices.Concat(released.env, fleet.Env)
	current.env = released.env
	return fleet, released, current
}

// status is the part of `seeder status --json` that these tests read.
type status struct {
	Jobs []struct {
		Phase       string
		Done, Total int
	}
	Workers []struct{ Leader bool }
}

func (v *version) status(flags string) (s status) {
	v.t.Helper()
	must(0, json.Unmarshal([]byte(v.run(0, "status --json "+flags)), &s))
	return s
}

func (v *version) add(job string, l *load) {
	v.t.Helper()
	v.run(0, "add --job "+job+" "+l.write(v, job))
}

// finish waits for a job's end, checks its results and its counts, and returns the results.
func (v *version) finish(job string, l *load) (output string) {
	v.t.Helper()
	exitStatus := 0
	for _, w := range l.wants {
		if w.kind != "" {
			exitStatus = 3
		}
	}
	reader := v.command("results --follow --job " + job).Start(v.t)
	if got := reader.Wait(); got != exitStatus {
		v.t.Errorf("the %s seeder read job %s with status %d, not %d", v.name, job, got, exitStatus)
	}
	l.check(v.t, reader.Stdout.String())
	if s := v.status("--job " + job).Jobs[0]; s.Phase != "done" || s.Done != len(l.wants) {
		v.t.Errorf("the %s seeder shows job %s as %+v, with %d tasks", v.name, job, s, len(l.wants))
	}
	return reader.Stdout.String()
}

// interruptAdd kills a `seeder add` once half of its input has been fetched.
func (v *version) interruptAdd(job string, l *load) {
	half := l.lines[:len(l.lines)/2]
	read, write, err := os.Pipe()
	must(0, err)
	defer read.Close()
	defer write.Close()
	add := v.command("add --job " + job + " -")
	add.Stdin = read
	add.Start(v.t)
	must(io.WriteString(write, strings.Join(half, "")))
	reader := v.command("results --follow --job " + job).Start(v.t)
	testenv.Eventually(v.t, "half of the input is fetched", func() bool { return strings.Count(reader.Stdout.String(), "\n") == len(half) })
	reader.Kill()
	add.Kill()
}

func TestAFleetIsUpgraded(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Kill} {
		t.Run(signal.String(), func(t *testing.T) { upgradeFleet(t, signal) })
	}
}

// upgradeFleet leaves jobs in each state with the release, ends its worker with a signal, and
// goes on with this code. NATS and Redis keep their data.
func upgradeFleet(t *testing.T, signal os.Signal) {
	fleet, released, current := startFleet(t)
	w := startWeb(t, 15)
	released.run(0, "sites apply "+released.write("sites.yaml", siteSettings))
	oldWorker := fleet.StartWorkerAt(released.worker, "--grace", "100ms")

	site, other, brokenSite := w.site(), w.site(), w.site()
	finished := newLoad().addMixed(w, site, other, "finished").get(other + "/large")
	finished.add(line{URL: brokenSite + "/broken/finished"}, want{kind: task.KindReset})
	released.add("finished", finished)
	retried := newLoad()
	retried.add(line{URL: brokenSite + "/broken/retried"}, want{kind: task.KindReset})
	released.add("retried", retried)

	piped, pipedSite := newLoad(), w.site()
	for i := range 10 {
		piped.add(line{URL: fmt.Sprint(pipedSite, "/order/", i), Body: "once"}, want{})
	}
	released.interruptAdd("piped", piped)
	before := released.finish("finished", finished)
	released.finish("retried", retried)

	// The release queues a failure again, in a job that it has paused.
	released.run(0, "pause --job retried")
	released.run(0, "retry --job retried")

	// One task waits for a paused site, and another has been redirected there.
	pausedSite, detour := w.site(), w.site()
	paused := newLoad().get(pausedSite + "/page")
	paused.redirect(detour, pausedSite+"/page/moved")
	released.run(0, "pause --site "+pausedSite)
	released.add("paused", paused)
	w.awaitVisits(1, detour+"/hop/?"+pausedSite+"/page/moved")

	interrupted := newLoad()
	awaitMiddle := interrupted.addInterrupted(w)
	released.add("interrupted", interrupted)
	awaitMiddle()
	busySite := w.site()
	throttled := newLoad().get(busySite+"/busy/5", busySite+"/page")
	released.add("throttled", throttled)
	testenv.Eventually(t, "the Retry-After is stored, or has passed", func() bool {
		return strings.Contains(released.run(0, "status --job throttled"), "it asked for a pause") || len(w.visitsTo(busySite+"/busy/5")) > 1
	})
	oldWorker.Signal(signal)
	oldWorker.Wait()

	// No worker has seen this job. Its first site's robots.txt is in Redis already.
	queued := newLoad().addMixed(w, site, other, "queued").addMixed(w, w.site(), w.site(), "queued").get(other + "/large")
	released.add("queued", queued)
	checkReadAlike(t, before, current.finish("finished", finished))

	w.recover()
	fleet.StartWorkerAt(current.worker)
	add := current.command("add --job piped -")
	add.Stdin = strings.NewReader(strings.Join(piped.lines, ""))
	add.Run(t, 0)
	current.finish("piped", piped)
	current.finish("queued", queued)
	current.finish("interrupted", interrupted)
	current.finish("throttled", throttled)

	for url, count := range map[string]int{pausedSite + "/robots.txt": 0, pausedSite + "/page": 0, brokenSite + "/broken/retried": 1} {
		if got := len(w.visitsTo(url)); got != count {
			t.Errorf("%s has had %d requests while paused, not %d", url, got, count)
		}
	}
	current.run(0, "resume --site "+pausedSite)
	current.run(0, "resume --job retried")
	current.run(0, "retry --job finished")
	finished.mend(brokenSite + "/broken/finished")
	retried.mend(brokenSite + "/broken/retried")
	current.finish("paused", paused)
	current.finish("retried", retried)
	current.finish("finished", finished)
	w.checkRequests()

	current.run(0, "rm --job finished")
	current.run(1, "status --job finished")
}

// mend expects a task that had failed to be ok.
func (l *load) mend(url string) {
	w := l.wants[url]
	w.kind = ""
	l.wants[url] = w
}

func TestBothVersionsShareAFleet(t *testing.T) {
	t.Parallel()
	t.Run("the release leads", func(t *testing.T) {
		fleet, released, current := startFleet(t)
		shareFleet(t, fleet, released, current)
	})
	t.Run("this code leads", func(t *testing.T) {
		fleet, released, current := startFleet(t)
		shareFleet(t, fleet, current, released)
	})
}

// shareFleet runs a worker of each version on a job from each seeder, and reads both jobs with both seeders.
func shareFleet(t *testing.T, fleet *testenv.Fleet, leader, follower *version) {
	const sites, fetches = 6, "2"
	both := []*version{leader, follower}
	w := startWeb(t, sites)
	// Each worker fills in this header from its own environment.
	settings := siteSettings + "sites:\n"
	for _, host := range w.Hosts {
		settings += "  " + host + ": {headers: {X-Worker: '${FETCHPOINT_SECRET_WORKER}'}}\n"
	}
	leader.run(0, "sites apply "+leader.write("sites.yaml", settings))
	for i, v := range both {
		own := *fleet
		own.Env = append(slices.Clone(fleet.Env), "FETCHPOINT_SECRET_WORKER="+v.name)
		own.StartWorkerAt(v.worker, "--fetches", fetches)
		testenv.Eventually(t, "the worker has joined a fleet with a leader", func() bool {
			workers := v.status("").Workers
			return len(workers) == i+1 && slices.Contains(workers, struct{ Leader bool }{true})
		})
	}

	// Each site starts with a page that waits, and one worker cannot hold them all, so both must take part.
	loads := []*load{newLoad(), newLoad()}
	for i, v := range both {
		for n, site := range w.Origins {
			loads[i].get(site+"/wait/"+v.name).addMixed(w, site, w.Origins[(n+1)%sites], v.name)
		}
		loads[i].get(w.Origins[i] + "/large")
		v.add(v.name, loads[i])
	}
	for _, v := range both {
		testenv.Eventually(t, "the "+v.name+" worker fetches", func() bool {
			return slices.ContainsFunc(w.Pages(), func(visit testenv.Visit) bool { return visit.Header.Get("X-Worker") == v.name })
		})
	}
	w.recover()

	for i, v := range both {
		for _, reader := range both {
			reader.finish(v.name, loads[i])
		}
	}
	w.checkRequests()
}
