package simulation

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// fate is what an operator, or bad luck, does to a job.
type fate string

const (
	runsOn    fate = "runs on"
	paused    fate = "is paused"
	cancelled fate = "is cancelled"
	removed   fate = "is removed"
	// These go on until all other jobs have ended, which they must not hold up.
	unstorable fate = "cannot store results"
	unmakeable fate = "cannot be made"
	forged     fate = "has a forging proxy"
)

func (f fate) outlastsOthers() bool { return f == unstorable || f == unmakeable || f == forged }

type job struct {
	name     string
	fate     fate
	priority int
	// direct jobs are published to by an application, and made by the fleet.
	direct bool
	tasks  []plannedTask
	pauses []*period
	// settled is set once all of its tasks are queued, and all has been done to it that will be.
	settled bool
}

type plannedTask struct {
	url  string
	site *site
	kind pageKind
}

func (w *world) makeWeb() {
	w.web = &web{sites: map[string]*site{}, asked: map[string]int{}}
	add := func(kind siteKind, p pace) *site {
		s := &site{name: fmt.Sprintf("%s%d.%s.test", kind, len(w.sites), p.label), kind: kind, pace: p}
		s.address, s.httpsError = netip.AddrFrom4([4]byte{192, 0, 2, byte(w.random.IntN(3))}), pick(w.timeline, task.KindConnect, task.KindTLS)
		if kind == shop {
			s.name = loginSite
		}
		w.sites, w.web.sites[s.name] = append(w.sites, s), s
		return s
	}
	w.web.hub = add(healthy, pick(w.timeline, paces...))
	for range 2 + w.random.IntN(6) {
		switch kind := pick(w.timeline, healthy, healthy, healthy, alias, alias, late, crawlDelayed, shop, noSuchHost, silent, refusing, brokenRobots, httpOnly, downForGood); {
		case kind == shop && w.web.sites[loginSite] != nil:
		case kind == shop:
			add(shop, usual)
		case kind == healthy && w.oneIn(4):
			add(healthy, budget).refusals = maxRefusals // the members of a budget would add theirs up
		default:
			add(kind, pick(w.timeline, paces...))
		}
	}
}

// maxRefusals keeps a working site below the number of refusals in a row at which it counts as refusing everything.
const maxRefusals = 2

func (w *world) planTask(j *job) plannedTask {
	s := pick(w.timeline, w.sites...)
	if s.kind == crawlDelayed && !w.oneIn(4) { // its pages take long
		s = w.web.hub
	}
	kind := pick(w.timeline, okPage, okPage, okPage, okPage, okPage, okPage, slowPage, cookiePage, orderPage, flakyPage, flakyPage, movedPage, pick(
		w.timeline, crawlPage, busyPage, quotaPage, always503, always503, missing, always500, resetPage, loopPage, forbidden, hugePage,
	))
	refuses := kind == busyPage || kind == quotaPage || kind == always503
	switch {
	case s.kind == alias && kind != forbidden, s.kind == crawlDelayed && kind != orderPage, refuses && s.refusals == maxRefusals:
		kind = okPage
	case refuses:
		s.refusals++
	}
	scheme := "http"
	if (s.kind == httpOnly || s.kind == silent) && kind != orderPage && kind != crawlPage && kind != loopPage && j.fate != forged {
		scheme = "https" // as the seeder guesses
	}
	return plannedTask{fmt.Sprintf("%s://%s/%s/%s-%d/1", scheme, s.name, kind, j.name, len(j.tasks)), s, kind}
}

// add queues some tasks, as a seeder or an application does.
func (w *world) add(j *job, count int) {
	packer := broker.Packer{Job: j.name}
	for range count {
		planned := w.planTask(j)
		j.tasks = append(j.tasks, planned)
		t := &task.Task{URL: planned.url, Priority: j.priority}
		if strings.HasPrefix(t.URL, "https:") {
			t.MarkSchemeGuessed()
		}
		if !j.direct {
			t.State.Key = fmt.Sprint("run.", len(j.tasks))
		}
		switch {
		case j.fate == forged:
			t.Proxy = forgingProxy
		case planned.kind == orderPage:
			t.Body = "order"
		case planned.kind == crawlPage:
			t.Crawl = &task.Crawl{Depth: 3}
		case w.oneIn(20):
			t.NotBefore = w.now.Add(w.between(time.Second, 10*time.Second))
		}
		if err := packer.Add(planned.site.name, t, task.MaxTaskBytes); err != nil {
			panic(err)
		}
	}
	if !j.direct && w.oneIn(2) {
		w.nats.pack(packer.TakeAll())
	} else {
		w.nats.publish(packer.TakeAll()...)
	}
}

// runJob is the story of one job.
func (w *world) runJob(j *job) {
	w.trace("job %s %s", j.name, j.fate)
	if !j.direct {
		w.nats.setJob(j.name, &broker.Job{Name: j.name, Created: w.now, State: broker.Running, Retention: broker.Retention{MaxAge: time.Hour}})
	}
	mend := func() {}
	switch j.fate {
	case unstorable:
		mend = w.breakCalls(j, storing, expiring)
	case unmakeable:
		mend = w.breakCalls(j, makingJob)
	}
	for range 1 + w.random.IntN(3) {
		w.operator.sleep(w.between(0, 4*time.Second))
		w.add(j, 1+w.random.IntN(14))
	}
	w.operator.sleep(w.between(0, 4*time.Second))
	if j.fate != runsOn {
		w.faults++
	}
	if j.fate.outlastsOthers() {
		w.await(func() bool {
			return !slices.ContainsFunc(w.jobs, func(other *job) bool { return !other.fate.outlastsOthers() && !w.ended(other) })
		})
		w.operator.sleep(w.between(0, 10*time.Second))
		mend()
	}
	w.control(j)
	j.settled = true
}

// control does what an operator asks for. Like the client, it first makes a job that no worker has yet.
func (w *world) control(j *job) {
	setState := func(state broker.JobState) {
		if w.nats.jobs[j.name] == nil {
			w.nats.setJob(j.name, &broker.Job{Name: j.name, Created: w.now, Open: true})
		}
		w.trace("job %s is now %s", j.name, state)
		w.nats.updateJob(j.name, func(job *broker.Job) { job.State = state })
	}
	switch j.fate {
	case paused:
		setState(broker.Paused)
		pause := &period{from: w.now}
		j.pauses = append(j.pauses, pause)
		w.operator.sleep(w.between(time.Second, 20*time.Second))
		setState(broker.Running)
		pause.to = w.now
	case cancelled, forged:
		setState(broker.Cancelled)
	case removed:
		setState(broker.Removing)
		w.nats.removeJob(j.name, func() { w.operator.sleep(w.between(5*time.Millisecond, 50*time.Millisecond)) })
	}
}

func (w *world) ended(j *job) bool { return j.settled && w.nats.oldest(j.name) == nil }

// breakCalls makes some kinds of call fail for a job, until mend is called.
func (w *world) breakCalls(j *job, kinds ...callKind) (mend func()) {
	w.trace("job %s cannot %v", j.name, kinds)
	change := func(by int) {
		for _, kind := range kinds {
			w.nats.broken[breakage{kind, j.name}] += by
		}
	}
	change(1)
	return func() { change(-1) }
}
