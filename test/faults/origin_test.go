package faults

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

const (
	siteDelay = 150 * time.Millisecond
	// The hosts are steady ones, of which the first has two tokens, then one that often asks
	// for a short pause, then those that ask for a long one when told to, and last one to crawl.
	steadySites, strictSites = 4, 3
	shortPause, longPause    = time.Second, 8 * time.Second
	// backlog is how many tasks each site is given beyond the last that it was asked for.
	backlog = 8

	plainPath, slowPath, flakyPath, movedPath, postPath = "/page/", "/slow/", "/flaky/", "/moved/", "/post/"
	landingPath, treePath                               = "/landing/", "/tree/"
	treePages                                           = 15
)

// origin is the web of a run, and the source of its tasks.
type origin struct {
	*testenv.Web

	mu       sync.Mutex
	random   *rand.Rand
	orders   []order
	given    map[string]int
	reached  map[string]int
	failed   map[string]bool
	refusals []refusal
	// latest is when the newest task that each host has been asked for was given.
	latest  map[string]time.Time
	givenAt map[string]time.Time
	// strict, if set, hears of the long pause that the next strict site is to ask for.
	strict chan refusal
	// posting names the worker of each POST, to anyone who is waiting just then.
	posting chan string
}

func startOrigin(t *testing.T, seed uint64) *origin {
	o := &origin{
		random: rand.New(rand.NewPCG(seed, 1)), given: map[string]int{}, reached: map[string]int{}, failed: map[string]bool{},
		latest: map[string]time.Time{}, givenAt: map[string]time.Time{}, posting: make(chan string),
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.Web = testenv.StartWeb(t, steadySites+1+strictSites+1, o.serve)
	return o
}

func (o *origin) settings() string {
	yaml := fmt.Sprintf("defaults:\n  delay: %s\n  retry: {attempts: 10, wait: 200ms, max_wait: 1s}\n  max_slowdown: 200ms\nsites:\n", siteDelay)
	for host, s := range o.sites() {
		yaml += fmt.Sprintf("  %s:\n    concurrency: %d\n    headers:\n      %s: ${FETCHPOINT_SECRET_WORKER}\n", host, s.tokens, workerHeader)
	}
	return yaml
}

func (o *origin) sites() map[string]site {
	sites := map[string]site{}
	for i, host := range o.Hosts {
		sites[host] = site{tokens: 1, throttles: i >= steadySites}
	}
	sites[o.Hosts[0]] = site{tokens: 2}
	return sites
}

// landing is where a site's page redirects to: a page of its own on the next steady site.
func (o *origin) landing(site, number int) (int, string) {
	return (site + 1) % steadySites, fmt.Sprint(landingPath, site, "-", number)
}

// topUp returns the input lines of new tasks that fill each site's backlog.
func (o *origin) topUp() (lines string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	kinds := []string{plainPath, plainPath, plainPath, plainPath, slowPath, flakyPath, movedPath, postPath, postPath}
	for i, host := range o.Hosts[:len(o.Hosts)-1] {
		for o.given[host] < o.reached[host]+backlog {
			o.given[host]++
			number, kind := o.given[host], kinds[o.random.IntN(len(kinds))]
			if kind == postPath && number%backlog == 0 { // the origin may never hear of a POST
				kind = plainPath
			}
			next := order{id: fmt.Sprint(i, "-", number), host: host, target: kind + strconv.Itoa(number), post: kind == postPath, given: time.Now()}
			method := http.MethodGet
			switch next.page = testenv.Page(host, next.target); kind {
			case movedPath:
				to, target := o.landing(i, number)
				next.page = testenv.Page(o.Hosts[to], target)
			case postPath:
				method = http.MethodPost
			}
			o.orders, o.givenAt[host+next.target] = append(o.orders, next), next.given
			lines += fmt.Sprintf("{\"id\":%q,\"url\":%q,\"method\":%q}\n", next.id, o.Origins[i]+next.target, method)
		}
	}
	return lines
}

func (o *origin) treeRoot(number int) string {
	return fmt.Sprint(o.Origins[len(o.Origins)-1], treePath, number, "/1")
}

func serveTree(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	fmt.Fprint(w, "<a href=1>top</a>")
	if n, _ := strconv.Atoi(path.Base(r.URL.Path)); 2*n < treePages {
		fmt.Fprintf(w, "<a href=%d>left</a> <a href=%d>right</a>", 2*n, 2*n+1)
	}
}

func (o *origin) serve(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, treePath) {
		serveTree(w, r)
		return
	}
	if o.answerOddly(w, r) {
		return
	}
	if r.Method == http.MethodPost {
		select {
		case o.posting <- r.Header.Get(workerHeader):
		default:
		}
	}
	if strings.HasPrefix(r.URL.Path, slowPath) || r.Method == http.MethodPost {
		select {
		case <-time.After(siteDelay / 2):
		case <-r.Context().Done():
			return // nobody is left to see when this answer would have ended
		}
	}
	testenv.ServePage(w, r)
}

// answerOddly notes a request, and reports whether it has refused, failed or redirected it.
func (o *origin) answerOddly(w http.ResponseWriter, r *http.Request) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	host, _, _ := net.SplitHostPort(r.Host)
	kind, name := path.Split(r.URL.Path)
	number, err := strconv.Atoi(name)
	if err != nil {
		return false
	}
	site, url := slices.Index(o.Hosts, host), host+r.URL.Path
	o.reached[host] = max(o.reached[host], number)
	if given := o.givenAt[url]; given.After(o.latest[host]) {
		o.latest[host] = given
	}
	switch first := !o.failed[url]; {
	case kind == plainPath && first && site == steadySites && number%3 == 0:
		o.refuse(w, host, shortPause)
	case kind == plainPath && first && site > steadySites && o.strict != nil:
		o.strict <- o.refuse(w, host, longPause)
		o.strict = nil
	case kind == flakyPath && first:
		http.Error(w, "try again", http.StatusInternalServerError)
	case kind == movedPath:
		to, target := o.landing(site, number)
		http.Redirect(w, r, o.Origins[to]+target, http.StatusFound)
	default:
		return false
	}
	o.failed[url] = true
	return true
}

func (o *origin) refuse(w http.ResponseWriter, host string, pause time.Duration) refusal {
	now := time.Now()
	o.refusals = append(o.refusals, refusal{host, now, now.Add(pause)})
	w.Header().Set("Retry-After", strconv.Itoa(int(pause.Seconds())))
	http.Error(w, "slow down", http.StatusTooManyRequests)
	return o.refusals[len(o.refusals)-1]
}

// askForLongPause has the next strict site to get a request refuse it.
func (o *origin) askForLongPause() <-chan refusal {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.strict = make(chan refusal, 1)
	return o.strict
}

// flowingSince reports whether every steady site has been asked for a task given after a time.
func (o *origin) flowingSince(since time.Time) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !slices.ContainsFunc(o.Hosts[:steadySites], func(host string) bool { return !o.latest[host].After(since) })
}

func (o *origin) record() *record {
	o.mu.Lock()
	defer o.mu.Unlock()
	return &record{delay: siteDelay, sites: o.sites(), orders: o.orders, refusals: o.refusals, visits: o.Visits()}
}
