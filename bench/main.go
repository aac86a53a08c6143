//go:build linux

// Command bench measures Fetchpoint beside its peers, against an origin on loopback.
// docs/performance.md explains the method and has the current figures.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
)

type scenario struct {
	name string
	run  func(*bench)
	// asked scenarios run only when named.
	asked bool
}

var scenarios = []scenario{
	{name: "deep", run: (*bench).deep},
	{name: "broad", run: (*bench).broad},
	{name: "broad-https", run: (*bench).broadHTTPS},
	{name: "embedded", run: (*bench).embedded},
	{name: "crawl", run: (*bench).crawl},
	{name: "sync", run: (*bench).sync},
	{name: "domains", run: (*bench).domains},
	{name: "skew", run: (*bench).skew},
	{name: "scale-out", run: (*bench).scaleOut},
	{name: "in-flight", run: (*bench).inFlight},
	{name: "add", run: (*bench).add},
	{name: "start", run: (*bench).start},
	{name: "latency", run: (*bench).latency},
	{name: "idle", run: (*bench).idle},
	{name: "jobs", run: (*bench).jobs},
	{name: "settings", run: (*bench).settings},
	{name: "cancel", run: (*bench).cancel},
	{name: "render", run: (*bench).render, asked: true},
	{name: "time-left", run: (*bench).timeLeft},
	{name: "api", run: (*bench).api, asked: true},
	{name: "console", run: (*bench).console, asked: true},
	{name: "features", run: (*bench).features, asked: true},
	{name: "million", run: (*bench).million, asked: true},
	{name: "backlog", run: (*bench).backlog, asked: true},
}

// roles are the programs that the benchmark plays when it runs itself.
var roles = map[string]func(args []string){
	"colly": runColly, "colly-crawl": runCollyCrawl, "colly-domains": runCollyOnDomains, "domains": compareOnDomains,
	"net/http": runFloor, "null-worker": runNullWorker,
}

const roleVariable = "FETCHPOINT_BENCH_ROLE"

func main() {
	log.SetFlags(0)
	if role := roles[os.Getenv(roleVariable)]; role != nil {
		role(os.Args[1:])
		return
	}
	b := new(bench)
	flag.IntVar(&b.rounds, "rounds", 3, "runs of each client; the median counts")
	flag.Float64Var(&b.scale, "size", 1, "multiplies the size of each workload")
	flag.Uint64Var(&b.seed, "seed", 1, "picks the pages and their order")
	flag.BoolVar(&b.robots, "robots", false, "have every client but the floor obey robots.txt")
	flag.BoolVar(&b.withScrapy, "scrapy", true, "include Scrapy, if it is installed")
	flag.BoolVar(&b.withPeers, "peers", true, "run the other clients too")
	flag.StringVar(&b.profiles, "profiles", "", "write Fetchpoint's profile in each scenario to this `folder`, with Linux's perf")
	flag.StringVar(&b.corpus, "corpus", "/usr/share/doc/python3.11/html", "`folder` of HTML pages to serve (Debian's python3.11-doc)")
	flag.StringVar(&b.otherURLs, "urls", "", "compare CPU on the URLs in this `file`, which some other origin on loopback serves")
	flag.StringVar(&b.otherCA, "ca", "", "that origin's root certificate `file`")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage: go run -C bench . [FLAGS] [SCENARIO]...\n\nScenarios: %s\n\n", strings.Join(scenarioNames(), " "))
		flag.PrintDefaults()
	}
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.Contains(scenarioNames(), name) {
			flag.Usage()
			os.Exit(2)
		}
	}
	b.setUp()
	defer b.tearDown()
	for _, s := range scenarios {
		if flag.NArg() == 0 && !s.asked || slices.Contains(flag.Args(), s.name) {
			fmt.Printf("\n%s\n", s.name)
			b.scenario = s.name
			s.run(b)
		}
	}
}

func scenarioNames() (names []string) {
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}

func check(err error) {
	if err != nil {
		panic(err) // so that servers are stopped and files removed
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
