//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv/domainweb"
)

// domainJob is what the isolated part of the scenario needs to know.
type domainJob struct {
	Dir, Corpus   string
	Sites, Rounds int
	Seed          uint64
}

// domains fetches one page from each of many names, a quarter of them dead.
func (b *bench) domains() {
	job := string(must(json.Marshal(domainJob{b.dir, b.corpus, b.sized(5000), b.rounds, b.seed})))
	isolation, err := domainweb.Isolation()
	if err != nil {
		fmt.Printf("  Without ports 80 and 443, and so without sites that have only HTTP: %v\n", err)
		compareOnDomains([]string{job})
		return
	}
	inner := command(isolation[0], slices.Concat(isolation[1:], []string{roleVariable + "=domains", must(os.Executable()), job})...)
	inner.Stdout = os.Stdout
	inner.run()
}

// domainFigures are those of one run.
type domainFigures struct{ got, falseOK, cpuMS, seconds, peakMB, tooSoon, atOneAddress float64 }

// compareOnDomains takes a domainJob as JSON.
func compareOnDomains(args []string) {
	var job domainJob
	check(json.Unmarshal([]byte(args[0]), &job))
	b := &bench{dir: job.Dir}
	pages := readCorpus(job.Corpus).gzipped
	names, output := b.path("names.txt"), b.path("domains.jsonl")
	clients := []struct {
		name    string
		command func(nameServer string) process
		runs    []domainFigures
	}{
		{name: "Fetchpoint", command: func(nameServer string) process {
			return command(b.path("seeder"), "fetch", "-q", "--allow-net", "loopback", "--dns", nameServer, "-o", output, names)
		}},
		{name: "colly", command: func(nameServer string) process { return role("colly-domains", names, output, nameServer) }},
	}
	for range job.Rounds {
		for i, client := range clients {
			web := must(domainweb.Start(domainweb.Config{Sites: job.Sites, Seed: job.Seed, GzippedPages: pages}))
			check(errors.Join(os.WriteFile(names, web.List(), 0o600), os.WriteFile(b.path("roots.pem"), web.Roots, 0o600)))
			p := client.command(web.NameServer)
			p.Env = append(p.Env, "SSL_CERT_FILE="+b.path("roots.pem"))
			clients[i].runs = append(client.runs, measureOnDomains(p, web, output))
			check(errors.Join(web.Close(), os.Remove(output)))
		}
	}
	fmt.Printf("  %d names\n  %-11s %9s %9s %11s %7s %8s %9s %15s\n", job.Sites,
		"", "live got", "false ok", "CPU a site", "time", "memory", "too soon", "at one address")
	for _, client := range clients {
		of := func(figure func(domainFigures) float64) float64 {
			var values []float64
			for _, run := range client.runs {
				values = append(values, figure(run))
			}
			return median(values)
		}
		fmt.Printf("  %-11s %8.1f%% %9.0f %8.2f ms %5.0f s %5.0f MB %9.0f %15.0f\n", client.name,
			of(func(f domainFigures) float64 { return f.got }), of(func(f domainFigures) float64 { return f.falseOK }),
			of(func(f domainFigures) float64 { return f.cpuMS }), of(func(f domainFigures) float64 { return f.seconds }),
			of(func(f domainFigures) float64 { return f.peakMB }), of(func(f domainFigures) float64 { return f.tooSoon }),
			of(func(f domainFigures) float64 { return f.atOneAddress }))
	}
}

// politeDelay is Fetchpoint's default.
const politeDelay = 200 * time.Millisecond

func measureOnDomains(p process, web *domainweb.Web, output string) (f domainFigures) {
	began, ended := time.Now(), make(chan error, 1)
	p.start()
	go func() { ended <- p.Wait() }()
	// The kernel's own figure for a child starts from this process's memory, which holds the web.
	for running := true; running; {
		select {
		case err := <-ended:
			if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 3 { // for failed tasks
				check(err)
			}
			running = false
		case <-time.After(100 * time.Millisecond):
			f.peakMB = max(f.peakMB, p.peakMB())
		}
	}
	f.seconds = time.Since(began).Seconds()
	f.cpuMS = perPage(p.ProcessState.UserTime()+p.ProcessState.SystemTime(), len(web.Sites)) / 1000
	verdict := web.Judge(politeDelay)
	f.tooSoon, f.atOneAddress = float64(verdict.TooSoon), float64(verdict.MostAtOneAddress)

	got, live := sitesWithPages(web, output), 0.0
	for _, site := range web.Sites {
		switch {
		case site.Live && got[site]:
			f.got, live = f.got+1, live+1
		case site.Live:
			live++
		case got[site]:
			f.falseOK++
		}
	}
	f.got *= 100 / live
	return f
}

func sitesWithPages(web *domainweb.Web, output string) map[*domainweb.Site]bool {
	file := must(os.Open(output))
	defer file.Close()
	got := map[*domainweb.Site]bool{}
	for lines := json.NewDecoder(file); ; {
		var line struct{ URL, Outcome, Text string }
		err := lines.Decode(&line)
		if errors.Is(err, io.EOF) {
			return got
		}
		check(err)
		got[web.Site(must(url.Parse(line.URL)).Hostname())] = line.Outcome == "ok" && line.Text != ""
	}
}
