package seeder

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestAnInterruptedFetchResumes(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		for _, output := range []string{"-", "out.jsonl"} {
			t.Run(fmt.Sprint(signal, " ", output), func(t *testing.T) { resumeFetch(alone(t), signal, output) })
		}
	}
}

func resumeFetch(u *user, signal os.Signal, output string) {
	g := newGate(20, testenv.ServePage)
	web := testenv.StartWeb(u, 2, g.serve)
	urls := web.URLs(20)
	u.write("urls.txt", urls...)
	command := "fetch --job j --delay 20ms urls.txt -o " + output
	first := u.start(command)
	u.await("results are written", func() bool { return g.reached() && lines(first.Stdout.String()+u.read("out.jsonl")) >= 15 })
	if first.Signal(signal); signal == os.Interrupt {
		_, stderr := u.end(first, 1)
		u.contains(stderr, "the same command goes on")
	}
	first.Wait()
	g.open()

	stdout, stderr := u.run(0, command)
	u.contains(stderr, "resuming", "40 results", "40 ok")
	u.once(testenv.Results(u, stdout+u.read("out.jsonl")), urls)
	if repeats := web.Repeats(); repeats > 2*len(web.Hosts) {
		u.Errorf("%d pages were fetched again", repeats)
	}
	equal(u, "requests too soon", len(web.TooSoon(20*time.Millisecond)), 0)
	equal(u, "bookmark", u.read("out.jsonl.resume"), "")
	u.leftNothing()
}

func TestAFinishedRunFetchesAnew(t *testing.T) {
	u := alone(t)
	web := testenv.StartWeb(t, 1, nil)
	urls := web.URLs(2)
	u.write("urls.txt", urls...)
	for i, flags := range []string{"", "", "--data d", "--data d"} {
		u.once(u.results(0, "fetch --job j --delay 0 urls.txt "+flags), urls)
		equal(u, "pages fetched", len(web.Pages()), 2*(i+1))
		u.leftNothing()
	}
	equal(u, "results kept", len(u.results(0, "results --job j --follow --data d")), 4)
	u.says(2, "pause --job j --data d", "needs a fleet")
}

func TestAnInterruptedJobCanBeReadAndDropped(t *testing.T) {
	u := alone(t)
	g := newGate(2, testenv.ServePage)
	web := testenv.StartWeb(t, 1, g.serve)
	u.write("urls.txt", web.URLs(5)...)
	first := u.start("fetch --job j --delay 0 urls.txt")
	u.await("two results are written", func() bool { return lines(first.Stdout.String()) == 2 })
	u.says(1, "fetch --job j --delay 0 urls.txt", "another seeder")
	first.Kill()

	stdout, stderr := u.run(0, "results --job j")
	equal(u, "results", lines(stdout), 2)
	u.contains(stderr, "3 tasks left", "the same command finishes it")
	u.says(1, "results --job j --follow", "will not end by itself")
	u.says(1, "status --job j --wait", "will not end by itself")
	u.says(2, "fetch --job j "+web.Origins[0], "other input", "seeder rm --job j")
	u.run(0, "rm --job j")
	u.leftNothing()
}

func TestARunWithoutAJobKeepsNoResults(t *testing.T) {
	u := alone(t)
	small, large := newGate(40, serveBytes(500_000)), testenv.StartWeb(t, 1, serveBytes(3<<20))
	urls := append(large.URLs(4), testenv.StartWeb(t, 1, small.serve).URLs(41)...)
	u.write("urls.txt", urls...)
	fetch := u.start("fetch --delay 0 -o out/ urls.txt")
	u.await("32 MB are written", func() bool { return lines(u.read("out/index.jsonl")) == 44 })
	u.await("they have left the store", func() bool { return diskUse(u.cache, "") < 1<<20 })
	small.open()
	u.end(fetch, 0)
	equal(u, "bytes written", diskUse(filepath.Join(u.dir, "out"), "pages"), 41*500_000+4*3<<20)
	u.leftNothing()
}

func TestBadLinesGetResultsAndTheRestGoesOn(t *testing.T) {
	u := alone(t)
	web := testenv.StartWeb(t, 1, nil)
	u.write("urls.txt", web.Origins[0]+"/a", "no \x1b[31m URL", web.Origins[0]+"/b")
	stdout, stderr := u.run(3, "fetch --delay 0 urls.txt")
	results := testenv.Results(t, stdout)
	equal(u, "ok and invalid", [2]int{count(results, task.OK), count(results, task.Invalid)}, [2]int{2, 1})
	u.contains(stderr, "urls.txt:2", "2 ok, 1 invalid (errors: invalid)")
	equal(u, "escapes written", strings.Contains(stdout+stderr, "\x1b"), false)
	equal(u, "filtered results", len(u.results(3, "fetch --delay 0 --outcome ok urls.txt")), 2)
	u.says(0, "fetch -q -", "holds no URLs")
}

func TestAPrivateAddressShowsTheFlag(t *testing.T) {
	u := alone(t)
	web := testenv.StartWeb(t, 1, nil)
	u.env = append(u.env, "FETCHPOINT_ALLOW_NET=")
	u.says(3, "fetch "+web.Origins[0], "--allow-net loopback", "1 blocked")
	equal(u, "requests", len(web.Visits()), 0)
}

func TestCurlsHabits(t *testing.T) {
	u := alone(t)
	web := testenv.StartWeb(t, 1, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		body := make([]byte, 100)
		n, _ := r.Body.Read(body)
		fmt.Fprintf(w, "%s %s %q", r.Method, r.Header.Get("Content-Type"), body[:n])
	})
	u.write("form", "\ufeffq=nails \r")
	u.write("body.json", "{}\r")
	for flags, want := range map[string]string{
		"-d @form -d n=1": `POST application/x-www-form-urlencoded "q=nails&n=1"`,
		"-X put -H content-type:application/json -d @- <body.json": `PUT application/json "{}\r\n"`,
	} {
		stdout := u.shell("seeder fetch --robots ignore "+web.Origins[0]+" "+flags).Run(t, 0)
		equal(u, flags, must(testenv.Results(t, stdout)[0].Page.Text()), want)
	}
}

func TestHeadEndsAFetchQuietly(t *testing.T) {
	u := alone(t)
	web := testenv.StartWeb(t, 1, nil)
	u.write("urls.txt", web.URLs(5000)...)
	stdout, stderr := u.end(u.shell("seeder fetch --delay 20ms urls.txt | head -1").Start(t), 0)
	equal(u, "lines and messages", fmt.Sprint(lines(stdout), stderr), "1")
	if len(web.Pages()) == 5000 {
		t.Error("it went on to the end")
	}
	u.leftNothing()
}

func TestDryRunSendsNothing(t *testing.T) {
	u := alone(t)
	web := testenv.StartWeb(t, 2, nil)
	u.write("urls.txt", append(web.URLs(11), web.Origins[1]+"/more", "no URL")...)
	stdout, stderr := u.run(0, "fetch --dry-run --delay 1m urls.txt")
	u.contains(stdout, web.Hosts[1]+"  12     11m00s", web.Hosts[0]+"  11     10m00s")
	u.contains(stderr, "urls.txt:24", "24 tasks on 2 sites, 1 invalid", "slowest is "+web.Hosts[1])
	u.says(0, "add --dry-run urls.txt", "default site settings", "2.2s")
	equal(u, "requests", len(web.Visits()), 0)
	u.leftNothing()
}

func TestAnEmbeddedJobIsRetried(t *testing.T) {
	u := alone(t)
	var mended atomic.Bool
	web := testenv.StartWeb(t, 2, func(w http.ResponseWriter, r *http.Request) {
		if status := map[string]int{"/p/0": 403, "/p/1": 404}[r.URL.Path]; status != 0 && !mended.Load() {
			w.WriteHeader(status)
		}
	})
	u.write("urls.txt", web.URLs(3)...)
	u.says(3, "fetch --job j --data d --delay 0 --log-level debug urls.txt", web.Origins[1]+"/p/2")
	stdout, _ := u.run(0, "status --job j --data d")
	equal(u, "rows of failures", len(regexp.MustCompile(`127.0.1.[12] .*status 40[34]`).FindAllString(stdout, -1)), 4)
	mended.Store(true)
	u.says(3, "retry --job j --data d --delay 0 --status 403 --site "+web.Hosts[0], "queued 1 task again")
	equal(u, "failures left", len(u.results(3, "results --job j --data d --kind status")), 3)
}
