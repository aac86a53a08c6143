//go:build linux

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

const job = "load"

// rig is a fleet under load. Each worker, and the seeders together, reach the servers through relays of their own.
type rig struct {
	t      *testing.T
	origin *origin
	nats   []*testenv.NATS
	// disks are the nodes', or none where they cannot be mounted.
	disks []*testenv.Disk
	// natsConfig is the path of the nodes' configuration.
	natsConfig string
	redis      *testenv.Redis
	crawler    *crawler
	workers    []*worker
	// seeders has the seeders' relays.
	seeders  links
	feeder   *feeder
	follower *testenv.Process
	// direct runs the test's own commands, and observer times its faults. Neither is ever cut off.
	direct   []string
	observer *broker.Broker
	// snapshot is the path of Redis's.
	snapshot string
	// A long run has some long outages too. A short one saves time by pairing all the faults that it can.
	long bool

	mu        sync.Mutex
	throttled map[string]time.Time
	incidents []incident
	freezes   []freeze
}

type links struct{ nats, redis []*testenv.Relay }

type worker struct {
	*testenv.Process
	links
	name           string
	launched, seen time.Time
	starts         int
}

func startRig(t *testing.T, seed uint64, replicas int) *rig {
	data := t.TempDir()
	r := &rig{
		t: t, origin: startOrigin(t, seed), throttled: map[string]time.Time{}, snapshot: filepath.Join(data, "dump.rdb"),
		redis: testenv.StartRedis(t, "--dir", data, "--enable-debug-command", "local"),
	}
	r.startNATS(replicas)
	var urls []string
	for _, node := range r.nats {
		urls = append(urls, node.URL())
	}
	r.direct = []string{"FETCHPOINT_NATS=" + strings.Join(urls, ",")}
	settings := testenv.WriteFile(t, "sites.yaml", r.origin.settings())
	r.seeder(r.direct, "sites", "apply", settings).Run(t, 0)
	r.observe(strings.Join(urls, ","))
	if seed%2 == 0 { // half of the fleets get most of their tasks through segments
		testenv.SetWorkingSet(t, urls[0], 30)
	}

	for i := range 3 {
		w := &worker{name: fmt.Sprint("worker", i)}
		w.Process = &testenv.Process{Path: testenv.Build(t, "./cmd/worker"), Args: []string{"--lease", workerLease.String(), "--fetches", "4"}}
		w.Env = append(r.link(&w.links), "FETCHPOINT_ALLOW_NET=loopback", "FETCHPOINT_SECRET_WORKER="+w.name, "GORACE=halt_on_error=1")
		r.workers = append(r.workers, w)
		r.launch(w)
	}
	relayed := r.link(&r.seeders)
	r.feeder = &feeder{t: t, origin: r.origin, seeder: r.seeder(relayed, "add", "--job", job, "-")}
	r.feeder.start()
	r.awaitFlow(time.Now())
	r.follower = r.seeder(relayed, "results", "--job", job, "--follow").Start(t)
	testenv.Eventually(t, "results are followed", func() bool { return r.follower.Stdout.String() != "" })
	r.saveSnapshot()
	r.crawler = r.startCrawler(relayed)
	return r
}

// natsConfig has the shipped sync setting, and limits that a hosted account might.
const natsConfig = `
jetstream { sync_interval: always, limits { max_request_batch: 100, max_ack_pending: 100, batch { max_msgs: 10 } } }
accounts { app { users: [{user: app}], jetstream { max_file: %s, max_consumers: %d, max_streams: 40 } } }
no_auth_user: app
max_payload: 512KB`

func (r *rig) startNATS(nodes int) {
	var stores []string
	for range nodes {
		if disk, err := testenv.TryDisk(r.t, 2000); err == nil {
			r.disks, stores = append(r.disks, disk), append(stores, disk.Dir)
		} else if *faultCount > 0 {
			r.t.Fatalf("a long run needs root and loop devices, to cut the power: %v", err)
		} else {
			stores = append(stores, r.t.TempDir())
		}
	}
	r.natsConfig = testenv.WriteFile(r.t, "nats.conf", fmt.Sprintf(natsConfig, "1GB", 20))
	if nodes == 1 {
		r.nats = []*testenv.NATS{testenv.StartNATSAt(r.t, testenv.NATSServer(r.t), stores[0], "-c", r.natsConfig)}
	} else {
		r.nats = testenv.StartNATSClusterAt(r.t, stores, "-c", r.natsConfig)
	}
}

// limitAccount changes the account's limits in the running servers.
func (r *rig) limitAccount(storage string, consumers int) {
	must(r.t, os.WriteFile(r.natsConfig, fmt.Appendf(nil, natsConfig, storage, consumers), 0o600))
	for _, node := range r.nats {
		reloads := func() int { return strings.Count(node.Stderr.String(), "Reloaded server configuration") }
		before := reloads()
		node.Signal(syscall.SIGHUP)
		testenv.Eventually(r.t, "NATS has read its configuration", func() bool { return reloads() > before })
		if strings.Contains(node.Stderr.String(), "Error enabling jetstream on configured accounts") {
			r.t.Fatal("NATS has not taken the account's new limits")
		}
	}
}

// link makes relays to every server, and returns the variables that name them.
func (r *rig) link(l *links) []string {
	var urls []string
	for _, node := range r.nats {
		relay := testenv.StartRelay(r.t, node.Port)
		l.nats, urls = append(l.nats, relay), append(urls, "nats://"+testenv.Address(relay.Port))
	}
	l.redis = []*testenv.Relay{testenv.StartRelay(r.t, r.redis.Port)}
	return []string{"FETCHPOINT_NATS=" + strings.Join(urls, ","), "FETCHPOINT_REDIS=redis://" + testenv.Address(l.redis[0].Port)}
}

func (r *rig) seeder(env []string, args ...string) *testenv.Process {
	seeder := testenv.Seeder(r.t, r.t.TempDir(), args...)
	seeder.Env = append(seeder.Env, env...)
	return seeder
}

func (r *rig) observe(urls string) {
	r.observer = connect(r.t, urls)
	must(r.t, r.observer.Sites.WatchPauses(r.t.Context(), func(holds []broker.Pause) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, hold := range holds {
			r.throttled[hold.Key] = hold.Until
		}
	}))
}

// launch starts a worker, and again if it finds a server away, as a supervisor would.
func (r *rig) launch(w *worker) {
	w.launched = time.Now()
	w.Start(r.t)
	w.starts++
	testenv.Eventually(r.t, w.name+" has started", func() bool {
		if w.Exited() {
			time.Sleep(200 * time.Millisecond)
			w.Start(r.t)
		}
		return strings.Count(w.Stderr.String(), "worker started") == w.starts
	})
	w.seen = time.Now()
}

func (r *rig) leader() (leader *worker) {
	testenv.Eventually(r.t, "a worker leads", func() bool {
		report, err := r.observer.Fleet.Report(r.t.Context(), broker.Query{})
		must(r.t, err)
		for _, info := range report.Workers {
			for _, w := range r.workers {
				if info.Leader && info.Started.After(w.launched) && info.Started.Before(w.seen) {
					leader = w
				}
			}
		}
		return leader != nil
	})
	return leader
}

// saveSnapshot keeps a copy of Redis's present state, for a later fault to restore.
func (r *rig) saveSnapshot() {
	r.redis.Do(r.t, "SAVE")
	must(r.t, os.Rename(r.snapshot, r.snapshot+".old"))
}

func (r *rig) awaitFlow(since time.Time) {
	testenv.Eventually(r.t, "every site is being fetched", func() bool {
		r.checkAlive()
		return r.origin.flowingSince(since)
	})
}

func (r *rig) checkAlive() {
	programs := []*testenv.Process{r.feeder.seeder, r.follower}
	for _, w := range r.workers {
		programs = append(programs, w.Process)
	}
	for _, p := range programs {
		if p != nil && p.Exited() {
			r.t.Fatalf("%s %v has ended by itself", filepath.Base(p.Path), p.Args)
		}
	}
}

// startLongPause returns once a site has asked for a long pause and the fleet has taken note,
// so that the fault which follows has something to forget.
func (r *rig) startLongPause() {
	asked := r.origin.askForLongPause()
	testenv.Eventually(r.t, "a site has asked for a pause", func() bool { return len(asked) > 0 })
	pause := <-asked
	testenv.Eventually(r.t, "the pause is noted", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.throttled[pause.host].After(pause.sent.Add(longPause / 2))
	})
}

// finish ends the input, waits for the job, and returns what there is to judge.
func (r *rig) finish() *record {
	r.feeder.endInput()
	crawls := r.crawler.finish()
	if status := r.feeder.seeder.Wait(); status != 0 {
		r.t.Errorf("seeder add ended with status %d", status)
	}
	r.follower.Wait()
	all := r.seeder(r.direct, "results", "--job", job).Start(r.t)
	all.Wait()
	if followed := r.follower.Stdout.String(); followed != all.Stdout.String() {
		r.t.Errorf("the reader that followed the job printed %d results, and a later one %d",
			strings.Count(followed, "\n"), strings.Count(all.Stdout.String(), "\n"))
	}
	for _, w := range r.workers {
		checkOwnLog(r.t, w.Process)
	}
	for _, seeder := range []*testenv.Process{r.feeder.seeder, r.follower} {
		if slices.ContainsFunc(strings.Split(seeder.Stderr.String(), "\n"), fromLibrary) {
			r.t.Errorf("a library wrote to the seeder's standard error:\n%s", seeder.Stderr.String())
		}
	}
	record := r.origin.record()
	record.incidents, record.freezes, record.results = r.incidents, r.freezes, testenv.Results(r.t, all.Stdout.String())
	record.crawls = crawls
	return record
}
