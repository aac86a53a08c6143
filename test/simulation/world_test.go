package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/scheduler"
)

// timeLimit is far more than any seed's work takes, and far less than the hour that a forging proxy asks for.
const timeLimit = 20 * time.Minute

// world is one run of the simulation.
type world struct {
	*timeline
	// operator is the process of all that happens to the fleet, and stories counts what of that is not over.
	operator *process
	stories  int

	nats    *nats
	redis   scheduler.Store
	flushes int
	web     *web
	sites   []*site
	jobs    []*job
	workers []*worker
	started int
	// wentOffline is set if some worker's own network has been broken.
	wentOffline bool

	// faults counts all, and upsets those that can make the fleet repeat requests.
	faults, upsets int
	// log is nil unless the run is traced.
	log      *strings.Builder
	problems []string
}

// simulate runs one seed, and returns the world as it ends.
func simulate(seed uint64, traced bool) *world {
	t := &timeline{now: epoch, random: rand.New(rand.NewPCG(seed, 0))}
	defer t.close()
	w := &world{timeline: t, operator: &process{timeline: t}, nats: newNATS(t)}
	if traced {
		w.log = new(strings.Builder)
	}
	w.redis = scheduler.NewMemoryStore(w.operator, false)
	w.makeWeb()
	for range 1 + w.random.IntN(3) {
		w.startWorker()
	}
	w.planJobs()
	w.planFaults()

	over := false
	w.operator.Go(func() {
		w.await(func() bool { return w.stories == 0 && len(w.nats.parcels) == 0 })
		over = true
	})
	if !t.run(epoch.Add(timeLimit), func() bool { return over }) {
		w.fail("after %v, %d parcels are unfinished", w.elapsed(), len(w.nats.parcels))
		return w
	}
	for _, k := range slices.Clone(w.workers) {
		k.drain()
	}
	if !t.run(w.now.Add(time.Minute), func() bool { return t.threads == 0 }) {
		w.fail("%d threads outlive their workers", t.threads)
	}
	w.judge()
	w.judgeBacklog()
	return w
}

func (w *world) planJobs() {
	for i := range 1 + w.random.IntN(3) {
		j := &job{name: fmt.Sprint("j", i), priority: pick(w.timeline, 0, 0, 5, -5), fate: runsOn}
		if w.oneIn(2) {
			j.fate = pick(w.timeline, paused, cancelled, removed, removed, unstorable, unmakeable, forged)
		}
		j.direct = j.fate == unmakeable || w.oneIn(4)
		w.jobs = append(w.jobs, j)
		w.story(func() { w.runJob(j) })
	}
}

// story runs something that must be over before the run is.
func (w *world) story(tell func()) {
	w.stories++
	w.operator.Go(func() {
		tell()
		w.stories--
	})
}

func (w *world) await(holds func() bool) {
	for !holds() {
		w.operator.sleep(time.Second)
	}
}

func (w *world) trace(format string, args ...any) {
	if w.log != nil {
		fmt.Fprintf(w.log, "%9.4f %s\n", w.elapsed().Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) fail(format string, args ...any) {
	w.problems = append(w.problems, fmt.Sprintf(format, args...))
}
