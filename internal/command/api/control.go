package api

import (
	"context"
	"net/http"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

type openInput struct {
	InJob
	Keeping
}

type holdInput struct {
	InJob
	Raw
	Site string `query:"site" doc:"Only the job's tasks on this host"`
}

type retryInput struct {
	InJob
	Kind   []string `query:"kind,explode" doc:"Kinds of error. With neither this nor status, every task whose outcome is failed"`
	Status []int    `query:"status,explode"`
	Site   []string `query:"site,explode"`
	Resend bool     `query:"resend" doc:"Include a POST or PATCH that may have reached its server"`
}

// OnSite is the part of a path that names a host.
type OnSite struct {
	Site string `path:"site"`
}

func (s *server) controlRoutes() {
	c := s.Client
	onJob := func(id, method, path, summary string) route {
		return s.route(id, method, "/v1/jobs/{job}"+path, summary, mayRead)
	}
	register(s, onJob("open", http.MethodPut, "", "Make a job, or open it again"), func(ctx context.Context, in *openInput) (*struct{}, error) {
		retention, err := in.retention()
		if err != nil {
			return nil, err
		}
		return nil, c.OpenJob(ctx, in.Job, retention)
	})
	register(s, onJob("close", http.MethodPost, "/close", "Say that no more tasks will come"), func(ctx context.Context, in *InJob) (*struct{}, error) {
		return nil, c.CloseJob(ctx, in.Job)
	})
	for _, hold := range []struct {
		name, summary string
		whole         func(ctx context.Context, job string) error
		onSite        func(ctx context.Context, job, site string) error
	}{
		{"pause", "Hold a job's tasks back", c.Pause, c.PauseOnSite},
		{"resume", "Let them go on", c.Resume, c.ResumeOnSite},
		{"cancel", "End the remaining tasks as failed, kind cancelled", c.Cancel, c.CancelOnSite},
	} {
		register(s, onJob(hold.name, http.MethodPost, "/"+hold.name, hold.summary), func(ctx context.Context, in *holdInput) (*struct{}, error) {
			if !in.request.URL.Query().Has("site") { // an empty one must not stand for the whole job
				return nil, hold.whole(ctx, in.Job)
			}
			site, err := cli.SiteOf(in.Site)
			if err != nil {
				return nil, err
			}
			return nil, hold.onSite(ctx, in.Job, site)
		})
	}
	retry := onJob("retry", http.MethodPost, "/retry", "Queue unsuccessful tasks again; their new results replace the old")
	retry.timeout = 0
	register(s, retry, func(ctx context.Context, in *retryInput) (*Answer[client.Retried], error) {
		sites, err := cli.SitesOf(in.Site)
		if err != nil {
			return nil, err
		}
		return answer(c.Retry(ctx, in.Job, client.RetryOptions{Kinds: as[task.Kind](in.Kind), Statuses: in.Status, Sites: sites, Resend: in.Resend}))
	})
	remove := onJob("remove", http.MethodDelete, "", "Remove a job with its tasks, results and cookies")
	remove.timeout = 0
	register(s, remove, func(ctx context.Context, in *InJob) (*struct{}, error) {
		return nil, c.Remove(context.WithoutCancel(ctx), in.Job) // half of it is of no use
	})
	s.siteControl("pause", "Hold back all jobs' requests to a site", c.PauseSite)
	s.siteControl("resume", "Let them go on", c.ResumeSite)
}

func (s *server) siteControl(name, summary string, act func(ctx context.Context, site string) error) {
	register(s, s.route(name+"-site", http.MethodPost, "/v1/sites/{site}/"+name, summary, mayRun), func(ctx context.Context, in *OnSite) (*struct{}, error) {
		site, err := cli.SiteOf(in.Site)
		if err != nil {
			return nil, err
		}
		return nil, act(ctx, site)
	})
}
