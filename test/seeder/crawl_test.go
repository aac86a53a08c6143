package seeder

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// serveTree links each page /p/N to its two children, its parent and the root. With no size it has no end.
func serveTree(size int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		n, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/p/"))
		if err != nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/html")
		for _, link := range []int{2*n + 1, 2*n + 2, n / 2, 0} {
			if link < size || size == 0 {
				fmt.Fprintf(w, `<a href="%d#from-%d">on</a>`, link, n)
			}
		}
		fmt.Fprint(w, `<a rel="nofollow" href="/hidden">no</a>`)
	}
}

func aCrawlFetchesEachURLOnce(m *member) {
	web := m.web(2, serveTree(63))
	m.write("sites.yaml", "sites:", "  "+web.Hosts[0]+": {concurrency: 9}")
	m.run(0, "sites apply sites.yaml")
	m.run(0, m.on(fmt.Sprintf("add --depth 9 %[1]s/p/0 %[1]s/p/5 %s/p/0", web.Origins[0], web.Origins[1])))
	m.once(m.results(0, m.on("results --follow")), web.URLs(63))
	equal(m.user, "repeats", web.Repeats(), 0)
}

func anEndlessCrawlEnds(m *member) {
	web := m.web(1, serveTree(0))
	seed := web.Origins[0] + "/p/0"
	m.once(m.results(0, m.on("fetch --depth 3 "+seed)), web.URLs(15))
	equal(m.user, "pages within a budget", len(m.results(0, m.on("fetch --depth 50 --max-pages 40 "+seed))), 40)
	m.once(m.results(0, m.on("fetch --depth 50 --include /p/.$ --exclude [5-9]$ "+seed)), web.URLs(5))
}

func TestAKilledWorkerLosesNoLink(t *testing.T) {
	m := join(t, startFleet(t), "crawl")
	worker := m.fleet.StartWorker("--lease", "2s")
	g := newGate(10, serveTree(63))
	web := m.web(1, g.serve)
	m.run(0, m.on("add --depth 9 "+web.Origins[0]+"/p/0"))
	m.await("the crawl is under way", g.reached)
	worker.Kill()
	g.open()
	m.fleet.StartWorker()
	m.once(m.results(0, m.on("results --follow")), web.URLs(63))
}

func TestAKilledEmbeddedCrawlResumes(t *testing.T) {
	u := alone(t)
	g := newGate(10, serveTree(31))
	web := testenv.StartWeb(t, 1, g.serve)
	command := "fetch --job j --delay 0 --depth 9 -o out.jsonl " + web.Origins[0] + "/p/0"
	first := u.start(command)
	u.await("the crawl is under way", g.reached)
	u.await("the pages before that one are stored", func() bool { return strings.Count(u.read("out.jsonl"), "\n") == len(web.Pages())-1 })
	first.Kill()
	g.open()
	u.run(0, command)
	u.once(testenv.Results(t, u.read("out.jsonl")), web.URLs(31))
	equal(u, "repeats", web.Repeats(), 1)
}

func workersReadSitemaps(m *member) {
	web := m.web(1, func(w http.ResponseWriter, r *http.Request) {
		list := func(root, item string, paths ...string) (xml string) {
			for _, path := range paths {
				xml += fmt.Sprintf("<%s><loc>http://%s%s</loc></%[1]s>", item, r.Host, path)
			}
			return fmt.Sprintf("<%s>%s</%[1]s>", root, xml)
		}
		switch r.URL.Path {
		case "/index.xml":
			fmt.Fprint(w, list("sitemapindex", "sitemap", "/a.xml", "/b.xml.gz", "/index.xml"))
		case "/a.xml":
			fmt.Fprint(w, list("urlset", "url", "/p/0", "/p/1"))
		case "/b.xml.gz":
			packed := gzip.NewWriter(w)
			fmt.Fprint(packed, list("urlset", "url", "/p/1", "/p/2"))
			packed.Close()
		default:
			testenv.ServePage(w, r)
		}
	})
	origin := web.Origins[0]
	m.run(0, m.on("add --sitemap "+origin+"/index.xml"))
	m.once(m.results(0, m.on("results --follow")), append(web.URLs(3), origin+"/index.xml", origin+"/a.xml", origin+"/b.xml.gz"))
	m.says(3, m.on("fetch --sitemap "+origin+"/p/0"), "errors: sitemap")
}

// serveDays has a root that links to four pages: /p/1 never changes, /p/2 does daily,
// and /p/3 and /p/4 are the same two without validators.
func serveDays(day *atomic.Int32) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		version := `"0"`
		if r.URL.Path == "/p/2" || r.URL.Path == "/p/4" {
			version = fmt.Sprintf(`"%d"`, day.Load())
		}
		if r.URL.Path < "/p/3" {
			w.Header().Set("ETag", version)
		}
		if w.Header().Set("Content-Type", "text/html"); r.Header.Get("If-None-Match") == version {
			w.WriteHeader(http.StatusNotModified)
		} else {
			fmt.Fprint(w, version, `<a href=1></a><a href=2></a><a href=3></a><a href=4></a>`)
		}
	}
}

// changes describes results in the order of their URLs.
func changes(results []*task.FetchResult) string {
	slices.SortFunc(results, func(a, b *task.FetchResult) int { return strings.Compare(a.URL, b.URL) })
	var words []string
	for _, r := range results {
		switch {
		case r.Changed == nil:
			words = append(words, "new")
		case *r.Changed:
			words = append(words, "changed")
		case r.Outcome == task.NotModified:
			words = append(words, "304")
		default:
			words = append(words, "same")
		}
	}
	return strings.Join(words, " ")
}

// threeDays checks an input each day since the last: as an earlier job on the fleet, and as a file when embedded.
func (m *member) threeDays(day *atomic.Int32, input, want string) {
	embedded := &user{T: m.T, dir: m.dir, cache: m.cache, env: []string{"FETCHPOINT_ALLOW_NET=loopback", "FETCHPOINT_NATS="}}
	sinceJob, sinceFile := "", ""
	for d := range 3 {
		day.Store(int32(d))
		job := fmt.Sprint(m.job, "-", d)
		onFleet := changes(m.results(0, "fetch --job "+job+" "+input+sinceJob))
		embedded.run(0, "fetch --delay 0 -o last.jsonl "+input+sinceFile)
		expected := want
		if d == 0 {
			expected = "new new new new new"
		}
		equal(m.user, job, onFleet, expected)
		equal(m.user, job+" from a file", changes(testenv.Results(m, m.read("last.jsonl"))), expected)
		sinceJob, sinceFile = " --since "+job, " --since last.jsonl"
	}
}

func sinceWorksDayAfterDay(m *member) {
	var day atomic.Int32
	m.write("urls.txt", m.web(1, serveDays(&day)).URLs(5)...)
	m.threeDays(&day, "urls.txt", "304 304 changed same changed")
}

func sinceWorksInACrawl(m *member) {
	var day atomic.Int32
	m.threeDays(&day, "--depth 1 "+m.web(1, serveDays(&day)).URLs(1)[0], "same 304 changed same changed")
}
