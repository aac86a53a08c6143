package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/client"
)

// Overview is a fleet at one moment, with a page of its jobs: those with tasks left first.
type Overview struct {
	Fleet string    `json:"fleet"`
	At    time.Time `json:"at"`
	client.Status
	// Totals cover all jobs that match the search. More is set if there is another page of them.
	Totals Totals `json:"totals"`
	More   bool   `json:"more"`
}

// Totals are the sums over some jobs.
type Totals struct {
	Jobs             int     `json:"jobs"`
	Rate             float64 `json:"rate"`
	Left             int64   `json:"left"`
	Done             int64   `json:"done"`
	Expired          int64   `json:"expired"`
	Unsuccessful     int64   `json:"unsuccessful"`
	EverUnsuccessful int64   `json:"ever_unsuccessful"`
}

type pageInput struct {
	InJob
	Paging
}

func (s *server) statusRoutes() {
	look := func(id, path, summary string) route { return s.route(id, http.MethodGet, path, summary, mayLook) }
	register(s, look("token", "/v1/token", "What this token may do"), func(ctx context.Context, _ *struct{}) (*Answer[*Grant], error) {
		return answer(grantOf(ctx), nil)
	})
	register(s, look("status", "/v1/status", "Jobs, sites and workers"), func(ctx context.Context, in *Paging) (*Answer[Overview], error) {
		all, err := s.overview.get(ctx, s.Client)
		if err != nil {
			return nil, err
		}
		return answer(s.overviewOf(all.status, all.at, grantOf(ctx), *in), nil)
	})
	register(s, look("job", "/v1/jobs/{job}", "The same for one job"), func(ctx context.Context, in *InJob) (*Answer[Overview], error) {
		status, err := s.Client.Status(ctx, in.Job)
		if err != nil {
			return nil, err
		}
		return answer(s.overviewOf(status, time.Now(), grantOf(ctx), Paging{Limit: 1}), nil)
	})
	register(s, look("failures", "/v1/jobs/{job}/failures", "A job's failures by site and status"), func(ctx context.Context, in *pageInput) (*Answer[*client.FailureList], error) {
		return answer(s.Client.Failures(ctx, in.Job, strings.ToLower(in.Search), in.Offset, in.Limit))
	})
	register(s, look("job-sites", "/v1/jobs/{job}/sites", "A job's worst sites"), func(ctx context.Context, in *pageInput) (*Answer[*client.SiteList], error) {
		return s.sites(ctx, in.Job, in.Paging)
	})
	register(s, look("sites", "/v1/sites", "The fleet's worst sites"), func(ctx context.Context, in *Paging) (*Answer[*client.SiteList], error) {
		return s.sites(ctx, "", *in)
	})
}

func (s *server) sites(ctx context.Context, job string, page Paging) (*Answer[*client.SiteList], error) {
	list, err := s.Client.ActiveSites(ctx, job, strings.ToLower(page.Search), page.Offset, page.Limit)
	if err == nil {
		list.Sites = grantOf(ctx).sites(list.Sites)
	}
	return answer(list, err)
}

// overviewOf leaves status as it is, since other calls share it.
func (s *server) overviewOf(status *client.Status, at time.Time, grant *Grant, page Paging) Overview {
	o := Overview{Fleet: s.Fleet, At: at, Status: *status}
	o.Jobs = slices.DeleteFunc(slices.Clone(o.Jobs), func(j *client.JobStatus) bool {
		return !grant.covers(j.Name) || !strings.Contains(strings.ToLower(j.Name), strings.ToLower(page.Search))
	})
	t := &o.Totals
	for _, j := range o.Jobs {
		t.Jobs, t.Rate, t.Left, t.Done, t.Expired = t.Jobs+1, t.Rate+j.Rate, t.Left+j.Left, t.Done+j.Done, t.Expired+j.Expired
		t.Unsuccessful, t.EverUnsuccessful = t.Unsuccessful+j.Unsuccessful(), t.EverUnsuccessful+j.EverUnsuccessful
	}
	slices.SortStableFunc(o.Jobs, func(a, b *client.JobStatus) int { return cmp.Compare(min(b.Left, 1), min(a.Left, 1)) })
	o.More, o.Jobs = t.Jobs > page.Offset+page.Limit, o.Jobs[min(page.Offset, t.Jobs):min(page.Offset+page.Limit, t.Jobs)]
	o.Sites, o.Workers = grant.sites(o.Sites), slices.Clone(o.Workers)
	foreign := func(notice string) bool {
		job := namedJob.FindStringSubmatch(notice)
		return job != nil && !grant.covers(job[1])
	}
	o.Notices = slices.DeleteFunc(slices.Clone(o.Notices), foreign)
	for i := range o.Workers {
		w := &o.Workers[i]
		w.Notices = slices.DeleteFunc(slices.Clone(w.Notices), foreign)
		w.Fetching = slices.DeleteFunc(slices.Clone(w.Fetching), func(f broker.Fetch) bool { return !grant.covers(f.Job) })
		for j := 0; j < len(w.Fetching) && grant.StatusOnly; j++ {
			w.Fetching[j].URL = w.Fetching[j].Site
		}
	}
	return o
}

var namedJob = regexp.MustCompile(`\bjob ([\w-]+)`)

// sites returns what a token may see of some sites.
func (g *Grant) sites(all []client.SiteStatus) []client.SiteStatus {
	visible := []client.SiteStatus{}
	for _, site := range all {
		site.Jobs = maps.Clone(site.Jobs)
		if maps.DeleteFunc(site.Jobs, func(job string, _ int) bool { return !g.covers(job) }); len(site.Jobs) > 0 {
			visible = append(visible, site)
		}
	}
	return visible
}

// overviewCache bounds the load on NATS, however many consoles are open.
type overviewCache struct {
	last    atomic.Pointer[timedStatus]
	changes atomic.Int64
	asking  singleflight.Group
}

type timedStatus struct {
	status    *client.Status
	at, until time.Time
	changes   int64
}

// expire is for a call that has changed something.
func (c *overviewCache) expire() { c.changes.Add(1) }

func (c *overviewCache) get(ctx context.Context, from *client.Client) (*timedStatus, error) {
	changes := c.changes.Load()
	if last := c.last.Load(); last != nil && last.changes == changes && time.Now().Before(last.until) {
		return last, nil
	}
	select {
	case outcome := <-c.asking.DoChan("", func() (any, error) { return nil, c.refresh(from, changes) }):
		return c.last.Load(), outcome.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *overviewCache) refresh(from *client.Client, changes int64) error {
	ctx, cancel := context.WithTimeoutCause(context.Background(), 5*time.Second, errSilent)
	defer cancel()
	began := time.Now()
	status, err := from.Status(ctx, "")
	if err == nil {
		c.last.Store(&timedStatus{status, began, began.Add(max(time.Second, 4*time.Since(began))), changes})
	}
	return err
}
