//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const apiToken = "a-token-for-the-benchmark"

var apiClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// server is a running `seeder serve`.
type server struct {
	process
	url string
}

func serve(p process) server {
	port := freePort()
	p.Args, p.Env = append(p.Args, "--listen", port), append(p.Env, "FETCHPOINT_API_TOKEN="+apiToken)
	p.start()
	awaitPort(port)
	return server{p, "http://127.0.0.1:" + port}
}

// call takes a method and a path, and copies the answer to out.
func (s server) call(line string, body io.Reader, out io.Writer) {
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(context.Background(), method, s.url+path, body))
	request.Header.Set("Authorization", "Bearer "+apiToken)
	response := must(apiClient.Do(request))
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		panic(fmt.Sprint(line, ": ", response.Status, string(must(io.ReadAll(response.Body)))))
	}
	must(io.Copy(out, response.Body))
}

func (s server) fetch(url string) {
	var answer bytes.Buffer
	if s.call("POST /v1/fetch", strings.NewReader(`{"url": "`+url+`"}`), &answer); !bytes.Contains(answer.Bytes(), []byte(`"outcome":"ok"`)) {
		panic(answer.String())
	}
}

// api times single fetches, embedded and on a fleet, and then adding and reading beside the command line.
func (b *bench) api() {
	scratch := b.path("cache")
	alone := command(b.path("seeder"), "serve", "-q", "--allow-net", "loopback", "--delay", "0s", "--robots", "ignore")
	alone.Env = append(alone.Env, "XDG_CACHE_HOME="+scratch)
	embedded := serve(alone)
	b.timeCalls("embedded", embedded, scratch, b.sized(1_000_000))
	embedded.kill()

	f := b.startFleet("delay: 0s, robots: ignore")
	defer f.stop()
	front := serve(f.seeder("serve"))
	defer front.kill()
	b.timeAdding(f, front)
	f.startWorkers(1)
	b.timeCalls("on a fleet", front, f.store, b.sized(100_000))
	b.timeReading(f, front)
}

func (b *bench) timeCalls(name string, s server, dir string, calls int) {
	url := func(i int) string { return fmt.Sprintf("http://127.1.0.%d:%d/tiny/%d", 1+i%200, b.origin.httpPort, i) }
	var direct, through []float64
	for i := range 1000 {
		direct = append(direct, timed(func() { server{}.call("GET "+url(i), nil, io.Discard) }).Seconds()*1000)
		through = append(through, timed(func() { s.fetch(url(i)) }).Seconds()*1000)
	}
	fmt.Printf("  %s: a call takes %.2f ms, and a direct fetch %.2f ms\n", name, median(through), median(direct))
	var next atomic.Int64
	for fifth := 1; fifth <= 5; fifth++ {
		var callers sync.WaitGroup
		took := timed(func() {
			for range 128 {
				callers.Go(func() {
					for i := int(next.Add(1)); i <= calls*fifth/5; i = int(next.Add(1)) {
						s.fetch(url(i))
					}
				})
			}
			callers.Wait()
		})
		next.Store(int64(calls * fifth / 5))
		fmt.Printf("    up to %7d calls: %.0f a second; peak %.0f MB, %.0f MB on disk\n", calls*fifth/5, float64(calls/5)/took.Seconds(), s.peakMB(), megabytesIn(dir))
	}
}

func megabytesIn(dir string) (total float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // files come and go
		if err == nil {
			if info, err := entry.Info(); err == nil {
				total += float64(info.Size()) / 1e6
			}
		}
		return nil
	})
	return total
}

func (b *bench) timeAdding(f *fleet, s server) {
	count := b.sized(1_000_000)
	urls := b.write(workload{sites: evenly(1000, count/1000), shuffled: true})
	b.compareRates("adding", count, func() { f.seeder("add", "--job", job, urls).run() }, func() {
		s.call("POST /v1/jobs/"+job+"/tasks", must(os.Open(urls)), io.Discard)
	}, func() { f.seeder("rm", "--job", job).run() })
}

func (b *bench) timeReading(f *fleet, s server) {
	count := b.sized(10_000)
	f.fetch(b.write(workload{sites: evenly(100, count/100)}))
	b.compareRates("reading", count, func() {
		reader := f.seeder("results", "--job", job)
		reader.Stdout = struct{ io.Writer }{io.Discard} // through a pipe
		reader.run()
	}, func() { s.call("GET /v1/jobs/"+job+"/results", nil, io.Discard) }, func() {})
}

func (b *bench) compareRates(what string, count int, byCommand, byAPI, after func()) {
	var rates [2][]float64
	for range b.rounds {
		for i, work := range []func(){byCommand, byAPI} {
			rates[i] = append(rates[i], float64(count)/timed(work).Seconds())
			after()
		}
	}
	fmt.Printf("  %s: %.0f a second by command, and %.0f by API (%.0f%%)\n", what, median(rates[0]), median(rates[1]), 100*median(rates[1])/median(rates[0]))
}

// console times the calls behind each view, with many sites and then with many jobs too.
func (b *bench) console() {
	f := b.startFleet("delay: 1h, robots: ignore")
	defer f.stop()
	f.join(role("null-worker"))
	s, sites := serve(f.seeder("serve")), b.sized(500_000)
	defer s.kill()
	views := func(state string) {
		fmt.Printf("  %s, the slowest of five:\n", state)
		for _, path := range []string{"status", "jobs/" + job, "jobs/" + job + "/sites", "jobs/" + job + "/failures", "sites", "sites?search=127.1", "jobs/" + job + "/search?contains=none"} {
			var slowest time.Duration
			for range 5 {
				slowest = max(slowest, timed(func() { s.call("GET /v1/"+path, nil, io.Discard) }))
				time.Sleep(time.Second / 2)
			}
			fmt.Printf("    %-32s %.2f s\n", path, slowest.Seconds())
		}
		fmt.Printf("    %-32s %.2f s\n", "seeder status", timed(func() { f.seeder("status").run() }).Seconds())
	}
	f.seeder("add", "--job", job, b.write(workload{sites: evenly(sites, 2)})).run()
	await("most sites have had their first request", func() bool {
		time.Sleep(time.Second)
		return f.status().Done >= int64(sites*9/10)
	})
	time.Sleep(10 * time.Second)
	views(fmt.Sprint(sites, " sites"))
	jobs := b.sized(2000)
	f.addWaitingJobs(jobs)
	views(fmt.Sprint("and ", jobs, " jobs"))
}
