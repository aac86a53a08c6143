package executor

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/fetchpoint/fetchpoint/internal/crawl"
	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The frontier can send a task back to the web.
var (
	errRedirectLoops = errors.New("the redirect closes a loop")
	errPageNeeded    = errors.New("the page's links are needed after all")
)

// judgeRedirect makes a redirect the result of a crawl's task, where the crawl says so.
func (t *taskRun) judgeRedirect(response *task.FetchResult) (err error) {
	t.keepsRedirect, err = crawl.KeepsRedirect(&t.Task, response, t.policy.Home)
	if t.keepsRedirect {
		response.Outcome, response.Error = task.OK, nil
	}
	if err != nil {
		dropPage(response)
	}
	return err
}

func dropPage(response *task.FetchResult) {
	response.Close()
	response.Page, response.Screenshot, response.Outcome, response.Error = nil, nil, "", nil
	response.Extracted, response.Snapshot = nil, ""
}

// followLinks queues what the answer to a task of a crawl or sitemap leads to.
func (t *taskRun) followLinks(response *task.FetchResult, next task.URL) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // no page may stop a worker
			err = fmt.Errorf("reading the page's links: panic: %v", cause)
		}
	}()
	switch {
	case t.Task.Sitemap:
		return crawl.ReadSitemap(&t.Task, response, t.site.Settings, func(found []*task.Task) error { return t.Discover(t.ctx, found) })
	case t.Task.Crawl == nil:
		return nil
	}
	page, err := crawl.Read(&t.Task, response, t.site.Settings, crawl.Seen{KeptRedirect: t.keepsRedirect, Next: next, Replaced: t.replacedPage(response)})
	if err != nil {
		return err
	}
	visit := page.Visit
	if err := t.queueFound(t.ctx, nil, visit); err != nil {
		return err
	}
	t.Task.State.Depth, t.leftFrontier = int(visit.Best.Depth), !visit.Declined
	switch {
	case visit.Declined && visit.Page == frontier.Moved:
		return errRedirectLoops
	case visit.Declined:
		return errPageNeeded
	}
	response.MovedTo = cmp.Or(response.MovedTo, page.Refresh(visit.Best))
	return nil
}

// leaveFrontier tells a crawl that one of its tasks is over, so that its site's share of the budget can pass to others.
func (t *taskRun) leaveFrontier() error {
	if t.leftFrontier || t.invalid != nil || !t.Task.Leads() || t.token.Cancelled {
		return nil
	}
	ctx, visit := t.lastWriteContext(), crawl.End(&t.Task)
	return t.write().persist(ctx, func() error { return t.storeFound(ctx, nil, visit) })
}

// needsNoResult is true of the tasks that a crawl or sitemap makes for its own sake.
func (t *taskRun) needsNoResult(r *task.FetchResult) bool {
	return frontier.IsRevisit(t.Task.State.Key) || t.Task.Sitemap && t.invalid == nil && crawl.IsAbsentRobots(&t.Task, r)
}
