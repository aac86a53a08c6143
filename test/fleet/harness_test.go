package fleet

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// All tests share one NATS and one Redis, each in a namespace of its own.
var (
	servers      *testenv.Fleet
	startServers sync.Once
	wholeRun     lasting
	namespaces   atomic.Int32
)

// lasting is a test whose servers and folders stay until the last test has ended.
type lasting struct {
	testing.TB
	cleanups []func()
}

func (l *lasting) Cleanup(f func()) { l.cleanups = append(l.cleanups, f) }
func (l *lasting) Failed() bool     { return false }

func (l *lasting) TempDir() string {
	dir, err := os.MkdirTemp("", "fleet")
	if err != nil {
		l.Fatal(err)
	}
	l.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func TestMain(m *testing.M) {
	if os.Getenv(fragileVariable) != "" {
		runFragileWorker()
	}
	_ = flag.Set("test.parallel", "10") // the tests mostly sit out delays
	m.Run()
	for _, cleanup := range slices.Backward(wholeRun.cleanups) {
		cleanup()
	}
}

// fleet is one test's workers and web. Site i is at 127.0.1.i+1, and so is any name that starts with s<i>.
type fleet struct {
	*testing.T
	*testenv.Web
	ctx    context.Context
	nats   client.Config
	client *client.Client
	// programs runs seeder and worker processes in this fleet.
	programs *testenv.Fleet
	log      testenv.Output
}

// routes are handlers by path, or by host and path. Other requests get testenv.ServePage.
type routes map[string]http.HandlerFunc

func newFleet(t *testing.T, sites int, handlers routes) *fleet {
	t.Parallel()
	startServers.Do(func() {
		wholeRun.TB = t
		testenv.Build(t, "./cmd/worker") // now, so that compiling comes out of no test's patience
		testenv.Build(t, "./cmd/seeder")
		servers = testenv.StartFleet(&wholeRun)
	})
	if servers == nil {
		t.Fatal("the servers did not start")
	}
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	t.Cleanup(cancel)
	f := &fleet{T: t, ctx: ctx, nats: client.Config{URL: servers.NATS.URL(), Namespace: fmt.Sprint("t", namespaces.Add(1))}}
	f.programs = servers.InNamespace(t, f.nats.Namespace)
	f.Web = testenv.StartWeb(t, sites, func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := net.SplitHostPort(r.Host)
		for _, key := range []string{host + r.URL.Path, r.URL.Path, "*"} {
			if handler := handlers[key]; handler != nil && (key != "*" || r.URL.Path != "/robots.txt") {
				handler(w, r)
				return
			}
		}
		testenv.ServePage(w, r)
	})
	var err error
	f.client, err = client.Connect(ctx, f.nats)
	f.must(err)
	t.Cleanup(func() {
		if f.client.Close(); t.Failed() {
			t.Logf("the workers wrote:\n%.3000s", f.log.String())
		}
	})
	return f
}

func (f *fleet) must(err error) {
	if f.Helper(); err != nil {
		f.Fatal(err)
	}
}

// resolver looks a name up without DNS.
type resolver func(host string) (netip.Addr, bool)

func (r resolver) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	if addr, ok := r(host); ok {
		return []netip.Addr{addr}, nil
	}
	return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
}

func bySiteNumber(host string) (netip.Addr, bool) {
	label, _, _ := strings.Cut(host, ".")
	site, err := strconv.Atoi(strings.TrimPrefix(label, "s"))
	return netip.AddrFrom4([4]byte{127, 0, 1, byte(site + 1)}), err == nil
}

// named returns the origin of a site under the name s<site>.<domain>.
func (f *fleet) named(site int, domain string) string {
	return strings.Replace(f.Origins[site], f.Hosts[site], fmt.Sprintf("s%d.%s", site, domain), 1)
}

// startWorker runs a worker in this process, with no delay and short waits by default. stop drains it.
func (f *fleet) startWorker(config worker.Config) (stop func()) {
	f.Helper()
	defaults := fetcher.DefaultSettings()
	defaults.Delay, defaults.Retry.Wait = 0, 20*time.Millisecond
	config.NATS, config.Redis, config.Defaults = f.nats, worker.Redis{URL: servers.Redis.URL()}, &defaults
	config.Log = slog.New(slog.NewTextHandler(&f.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	if config.AllowNets == nil {
		config.AllowNets = []string{"loopback"}
	}
	if config.Resolver == nil {
		config.Resolver = resolver(bySiteNumber)
	}
	w, err := worker.New(f.ctx, config)
	f.must(err)
	ctx, cancel := context.WithCancel(f.ctx)
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			f.Error(err)
		}
	})
	f.Cleanup(func() { w.Abort(); stop() })
	return stop
}

func (f *fleet) startWorkers(count int, config worker.Config) {
	f.Helper()
	for range count {
		f.startWorker(config)
	}
}

// apply stores site settings, given as a format.
func (f *fleet) apply(format string, args ...any) {
	f.Helper()
	file, err := sites.Parse("sites.yaml", fmt.Appendf(nil, format, args...), sites.Known{})
	f.must(err)
	layers := map[string][]byte{}
	for pattern, layer := range file.Layers {
		layers[pattern] = layer
	}
	f.must(f.client.PutSites(f.ctx, layers))
}

// connect gives the test a connection of its own, as an application in another language has.
func (f *fleet) connect() *nats.Conn {
	conn, err := nats.Connect(f.nats.URL)
	f.must(err)
	f.Cleanup(conn.Close)
	return conn
}

func gets(urls ...string) (tasks []task.Task) {
	for _, url := range urls {
		tasks = append(tasks, task.Task{URL: url})
	}
	return tasks
}

// pages returns tasks for prefix/0 and up.
func pages(prefix string, count int) (tasks []task.Task) {
	for i := range count {
		tasks = append(tasks, task.Task{URL: fmt.Sprint(prefix, "/", i)})
	}
	return tasks
}

func (f *fleet) add(job string, tasks ...task.Task) {
	f.Helper()
	_, err := f.client.Add(f.ctx, job, client.Tasks(tasks...), client.AddOptions{})
	f.must(err)
}

// results waits until a job is done.
func (f *fleet) results(job string) (results []*task.FetchResult) {
	f.Helper()
	f.must(f.client.Read(f.ctx, job, client.ReadOptions{Follow: true}, func(r *task.FetchResult) error {
		results = append(results, r)
		return nil
	}))
	return results
}

// fetch returns the result of each task, in the tasks' order.
func (f *fleet) fetch(job string, tasks ...task.Task) []*task.FetchResult {
	f.Helper()
	for i := range tasks {
		tasks[i].ID = strconv.Itoa(i)
	}
	results := make([]*task.FetchResult, len(tasks))
	_, err := f.client.Fetch(f.ctx, job, client.Tasks(tasks...), client.AddOptions{}, client.ReadOptions{}, func(r *task.FetchResult) error {
		i, err := strconv.Atoi(r.ID)
		results[i] = r
		return err
	})
	if f.must(err); slices.Contains(results, nil) {
		f.Fatal("a task has no result")
	}
	return results
}

func (f *fleet) get(url string) *task.FetchResult {
	f.Helper()
	return f.fetch("j", task.Task{URL: url})[0]
}

func (f *fleet) status() *client.Status {
	f.Helper()
	status, err := f.client.Status(f.ctx, "")
	f.must(err)
	return status
}

// awaitStatus asks at a pace that leaves the machine to the workers.
func (f *fleet) awaitStatus(what string, holds func(*client.Status) bool) {
	f.Helper()
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	var last *client.Status
	defer func() {
		if f.Failed() {
			shown, _ := json.Marshal(last) // it came as JSON
			f.Logf("waiting until %s, the last status was %.3000s", what, shown)
		}
	}()
	testenv.Eventually(f, what, func() bool {
		<-ticker.C
		last = f.status()
		return holds(last)
	})
}

// awaitReason waits until the status explains some site's backlog with a text.
func (f *fleet) awaitReason(text string) {
	f.Helper()
	f.awaitStatus("a site's status says "+text, func(s *client.Status) bool {
		return slices.ContainsFunc(s.Sites, func(site client.SiteStatus) bool { return strings.Contains(site.Waiting, text) })
	})
}
