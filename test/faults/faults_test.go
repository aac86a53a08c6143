//go:build linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

// part is what a fault breaks. Faults of different parts can happen together.
type part int

const (
	workerPart part = iota
	natsPart
	redisPart
	seederPart
)

// fault breaks a part, and returns what mends it.
type fault struct {
	kind string
	part part
	// least and most bound how long it lasts.
	least, most time.Duration
	begin       func(r *rig, victim int) (mend func())
}

const (
	// The faults' lengths are for this lease, and stretch with a longer one.
	lease            = 2 * time.Second
	brief, pastLease = 200 * time.Millisecond, lease * 5 / 4
	// outlastsPings is long enough for a client to give a silent NATS up.
	outlastsPings = 14 * time.Second
	nodeLostKind  = "a stream's node lost"
	leaderKilled  = "leader killed"
	blackout      = "power cut of everything"
)

var commonFaults = []fault{
	{"worker killed", workerPart, 0, pastLease, func(r *rig, victim int) func() { return r.kill(r.workers[victim]) }},
	{leaderKilled, workerPart, 0, pastLease, func(r *rig, _ int) func() { return r.kill(r.leader()) }},
	{"worker frozen", workerPart, pastLease, 2 * lease, func(r *rig, victim int) func() { return r.freeze(r.workers[victim]) }},
	{"seeder killed", seederPart, 0, time.Second, func(r *rig, _ int) func() { r.feeder.kill(); return r.feeder.start }},
	{"NATS killed", natsPart, brief, 2 * lease, func(r *rig, _ int) func() { return r.killNATS(r.nats...) }},
	{"power cut of NATS", natsPart, brief, lease, func(r *rig, _ int) func() { return r.cutPower(r.nats...) }},
	{blackout, natsPart, 0, time.Second, (*rig).cutAllPower},
	{"Redis killed", redisPart, 0, pastLease, func(r *rig, _ int) func() {
		r.redis.Kill()
		return func() { r.redis.Restart(r.t) }
	}},
	{"Redis flushed", redisPart, 0, 0, func(r *rig, _ int) func() {
		r.saveSnapshot()
		return func() { r.redis.Do(r.t, "FLUSHALL") }
	}},
	{"Redis restored from a snapshot", redisPart, 0, time.Second, (*rig).restoreRedis},
	cut("NATS reset for one worker", natsPart, false, (*testenv.Relay).Reset),
	cut("NATS reset for all", natsPart, true, (*testenv.Relay).Reset),
	cut("NATS silent for one worker", natsPart, false, (*testenv.Relay).Silence),
	cut("NATS silent for all", natsPart, true, (*testenv.Relay).Silence),
	cut("Redis reset for one worker", redisPart, false, (*testenv.Relay).Reset),
	cut("Redis reset for all", redisPart, true, (*testenv.Relay).Reset),
	cut("Redis silent for one worker", redisPart, false, (*testenv.Relay).Silence),
	cut("Redis silent for all", redisPart, true, (*testenv.Relay).Silence),
}

// serverFaults need a server that can read its configuration again, which a node that was set up by flags cannot.
var serverFaults = []fault{
	{"account out of storage", natsPart, time.Second, 2 * lease, func(r *rig, _ int) func() {
		r.limitAccount("1KB", 20)
		return func() { r.limitAccount("1GB", 20) }
	}},
	{"account out of consumers", natsPart, lease, 2 * lease, func(r *rig, victim int) func() {
		r.limitAccount("1GB", 1)
		for _, relay := range r.workers[victim].nats { // so that it needs new ones
			relay.Reset()
			relay.Mend()
		}
		return func() { r.limitAccount("1GB", 20) }
	}},
}

// nodeLost cuts the power of the node that leads a stream, and keeps it away until the other two are serving every site.
var nodeLost = fault{nodeLostKind, natsPart, 0, time.Second, func(r *rig, victim int) func() {
	restart, lostAt := r.cutPower(r.nodeLeading(victim)), time.Now()
	r.incidents = append(r.incidents, incident{kind: nodeLostKind, back: lostAt, midway: true})
	r.awaitFlow(lostAt)
	return restart
}}

func (r *rig) kill(w *worker) func() {
	w.Kill()
	return func() { r.launch(w) }
}

func (r *rig) freeze(w *worker) func() {
	w.Signal(syscall.SIGSTOP)
	return func() {
		r.freezes = append(r.freezes, freeze{w.name, time.Now()})
		w.Signal(syscall.SIGCONT)
	}
}

func (r *rig) killNATS(nodes ...*testenv.NATS) func() {
	for _, node := range nodes {
		node.Kill()
	}
	return func() {
		for _, node := range nodes {
			node.Restart(r.t)
		}
	}
}

// cutPower is killNATS on disks that lose what was not synced.
func (r *rig) cutPower(nodes ...*testenv.NATS) func() {
	restart := r.killNATS(nodes...)
	for i, disk := range r.disks {
		if slices.Contains(nodes, r.nats[i]) {
			disk.CutPower()
		}
	}
	return restart
}

func (r *rig) cutAllPower(int) func() {
	r.redis.Kill()
	r.feeder.kill()
	for _, w := range r.workers {
		w.Kill()
	}
	restartNATS := r.cutPower(r.nats...)
	return func() {
		restartNATS()
		r.redis.Restart(r.t)
		for _, w := range r.workers {
			r.launch(w)
		}
		r.feeder.start()
	}
}

// nodeLeading returns the node that leads one of three streams that all work depends on.
func (r *rig) nodeLeading(which int) (node *testenv.NATS) {
	conn, err := nats.Connect(r.nats[0].URL())
	must(r.t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	must(r.t, err)
	testenv.Eventually(r.t, "the stream has a leader", func() bool {
		stream, err := js.Stream(r.t.Context(), []string{tasksStream, "FETCHPOINT_RESULTS_" + job, "KV_FETCHPOINT_JOBS"}[which])
		for i := range r.nats {
			if err == nil && stream.CachedInfo().Cluster.Leader == fmt.Sprint("node", i) {
				node = r.nats[i]
			}
		}
		return node != nil
	})
	return node
}

// restoreRedis goes back to the last snapshot: by a restart, or within the running server, which breaks no connection.
func (r *rig) restoreRedis(victim int) func() {
	must(r.t, os.Link(r.snapshot+".old", r.snapshot))
	if victim > 0 {
		r.redis.Kill()
	}
	return func() {
		if victim > 0 {
			r.redis.Restart(r.t)
			r.redis.Do(r.t, "DBSIZE") // waits until it has loaded
		} else {
			r.redis.Do(r.t, "DEBUG", "RELOAD", "NOSAVE")
		}
		must(r.t, os.Remove(r.snapshot))
	}
}

func cut(kind string, server part, all bool, how func(*testenv.Relay)) fault {
	return fault{kind, server, brief, 2 * lease, func(r *rig, victim int) func() {
		affected := []links{r.workers[victim].links}
		if all {
			affected = []links{r.workers[0].links, r.workers[1].links, r.workers[2].links, r.seeders}
		}
		var relays []*testenv.Relay
		for _, l := range affected {
			relays = append(relays, map[part][]*testenv.Relay{natsPart: l.nats, redisPart: l.redis}[server]...)
		}
		for _, relay := range relays {
			how(relay)
		}
		return func() {
			for _, relay := range relays {
				relay.Mend()
			}
		}
	}}
}

// deal returns count faults in a random order in which every kind comes up before any comes again.
func deal(random *rand.Rand, deck []fault, count int) (hand []fault) {
	for len(hand) < count {
		for _, i := range random.Perm(len(deck)) {
			hand = append(hand, deck[i])
		}
	}
	return hand[:count]
}

// suffer injects faults, alone or two at a time, and waits after each step until work has resumed.
func (r *rig) suffer(random *rand.Rand, faults []fault) {
	for len(faults) > 0 {
		step := faults[:1]
		if len(faults) > 1 && overlap(faults[0], faults[1]) && (random.IntN(2) == 0 || !r.long) {
			step = faults[:2]
		}
		faults = faults[len(step):]
		r.startLongPause()
		time.Sleep(time.Duration(random.Int64N(int64(2 * siteDelay))))
		r.inject(random, step)
		back := time.Now()
		for _, f := range step {
			r.incidents = append(r.incidents, incident{kind: f.kind, back: back})
		}
		r.awaitFlow(back)
	}
}

// overlap reports whether second can begin while first lasts. Finding the leader, and working
// on without a node, both need the rest of the fleet.
func overlap(first, second fault) bool {
	return first.part != second.part && second.kind != leaderKilled && second.kind != nodeLostKind && first.kind != blackout && second.kind != blackout
}

// awaitPoster returns a worker that has a POST in flight, or fallback if none does soon.
func (r *rig) awaitPoster(fallback int) int {
	select {
	case name := <-r.origin.posting:
		return slices.IndexFunc(r.workers, func(w *worker) bool { return w.name == name })
	case <-time.After(time.Second / 2):
		return fallback
	}
}

// inject mends the servers first, as a worker or seeder that starts needs them.
func (r *rig) inject(random *rand.Rand, step []fault) {
	var mends []func()
	var lasts time.Duration
	for _, f := range step {
		victim := random.IntN(len(r.workers))
		if random.IntN(2) == 0 {
			victim = r.awaitPoster(victim)
		}
		lasts = max(lasts, time.Duration((float64(f.least)+random.Float64()*float64(f.most-f.least))*workerLease.Seconds()/lease.Seconds()))
		if f.part == natsPart && random.IntN(8) == 0 && r.long {
			lasts = max(lasts, outlastsPings)
		}
		r.t.Logf("%s (%d) for %.1f s%s", f.kind, victim, lasts.Seconds(), stamp(time.Now()))
		if mend := f.begin(r, victim); f.part == natsPart || f.part == redisPart {
			mends = slices.Insert(mends, 0, mend)
		} else {
			mends = append(mends, mend)
		}
	}
	time.Sleep(lasts)
	for _, mend := range mends {
		mend()
	}
}
