package executor

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/crawl"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// pageStage is the work on one fetched page, which goes on beside its lease and holds no token.
type pageStage struct {
	// number is the task's place in its lease.
	number int
	// frontier, with its job, and depth place a crawled page in its crawl.
	frontier string
	depth    int
	// finished may be read once ended is closed.
	ended    chan struct{}
	finished bool
}

// pageStages are the crawled pages that a worker is reading.
type pageStages struct {
	mu      sync.Mutex
	running []*pageStage
}

// enter returns the pages of the same crawl that are nearer its seeds. They go first, so that
// a URL that several pages link to gets the least of their depths.
func (p *pageStages) enter(stage *pageStage) (nearer []*pageStage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, other := range p.running {
		if other.frontier == stage.frontier && other.depth < stage.depth {
			nearer = append(nearer, other)
		}
	}
	p.running = append(p.running, stage)
	return nearer
}

func (p *pageStages) leave(stage *pageStage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = slices.DeleteFunc(p.running, func(other *pageStage) bool { return other == stage })
}

// startPageStage takes the task away from its lease, to process and store its response. It then calls closeSite.
func (t *taskRun) startPageStage(response *task.FetchResult, closeSite func()) {
	stage := &pageStage{number: t.lease.handled, frontier: t.job.Name + " " + crawl.Frontier(&t.Task), depth: t.Task.State.Depth, ended: make(chan struct{})}
	t.lease.pages = append(t.lease.pages, stage)
	t.lease, t.ctx = nil, t.storing
	nearer := t.x.pageStages.enter(stage)
	t.x.capacity.pages.Add(1)
	t.x.Clock.Go(func() {
		defer close(stage.ended)
		defer t.x.capacity.endPage()
		defer t.x.pageStages.leave(stage)
		defer closeSite()
		defer response.Close()
		defer t.downloaded.Close()
		next := t.extract(response)
		for _, other := range nearer {
			other.await(t.x.Clock)
		}
		stage.finished = t.processPage(response, next)
	})
}

func (t *taskRun) processPage(response *task.FetchResult, next task.URL) (finished bool) {
	t.Tried = true
	err := t.followLinks(response, next)
	switch {
	case errors.Is(err, errRedirectLoops): // it is followed as outside a crawl, on another lease
		t.keepsRedirect = false
		if action, finished := t.settle(t.observe(response, nil)); action != lifecycle.Redirect {
			return finished
		}
		fallthrough
	case errors.Is(err, errPageNeeded):
		return t.apply(lifecycle.Decision{Action: lifecycle.Snooze, Next: t.State}, lifecycle.Observation{})
	case err != nil:
		dropPage(response)
	case !t.needsNoResult(response):
		err = t.site.chain.ProcessPage(plugins.WithRuntime(t.ctx, t), t.Task.Clone(), response)
	}
	o := t.observe(response, err)
	if o.Event == lifecycle.Answered { // it was already decided that this response ends the task
		return t.apply(lifecycle.Decision{Action: lifecycle.Complete, Next: t.State}, o)
	}
	_, finished = t.settle(o)
	return finished
}

func (s *pageStage) await(c clock.Clock) {
	_, _ = c.Wait(context.Background(), s.ended, clock.Forever) // that context never ends
}

// awaitPages waits for the lease's page stages, and counts its tasks up to the first that is not finished.
func (l *leaseRun) awaitPages() (done int) {
	defer l.seat.sleep(false)()
	done = l.handled
	for _, stage := range l.pages {
		stage.await(l.x.Clock)
		if !stage.finished {
			done = min(done, stage.number)
		}
	}
	return done
}
