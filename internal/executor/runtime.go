package executor

import (
	"context"
	"errors"
	"fmt"

	"github.com/fetchpoint/fetchpoint/internal/crawl"
	"github.com/fetchpoint/fetchpoint/internal/extract"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The methods of plugins.Runtime that make requests or calls. Once and Discover have files of their own.

var errPageStage = errors.New("the page stage holds no token, and so can make no request")

// Download makes the task's request.
func (t *taskRun) Download(ctx context.Context, asked *task.Task) (*task.FetchResult, error) {
	r, err := fetcher.NextRequest(asked)
	if err != nil {
		return nil, err
	}
	if since := asked.Since; since != nil && (crawl.NeedsWholePage(asked) || extract.NeedsPage(t.extraction(), since)) {
		r.Task.Since = since.Unconditional()
	}
	r.WillRead, r.AwaitRoom = t.hasPageWork() || t.x.KeepInflated, t.results.await
	response, err := t.request(ctx, &call{Request: r, purpose: forPage, must: t.pointRequests > 0, fallingBack: lifecycle.FallingBack(&t.Task)})
	if err == nil && (response.MovedTo == "" || !t.policy.Home.Redirects.Follow) {
		t.site.Settings.Judge(response)
		t.keepDownloaded(response)
	}
	return response, err
}

// Visit makes a point's own request. Its body may hold a password, so no redirect carries it to another origin.
func (t *taskRun) Visit(ctx context.Context, asked *task.Task) (*task.FetchResult, error) {
	own := *asked
	own.Job = t.job.Name
	origin, _ := task.ParseURL(own.URL) // Do reports the error
	return t.site.Settings.Do(ctx, func(ctx context.Context, r *fetcher.Request) (*task.FetchResult, error) {
		if r.Task.HasPayload() && !r.URL.SameOrigin(origin) && !origin.UpgradesTo(r.URL) {
			return nil, task.Errorf(task.KindRedirect, "%s redirects it, with its body, to %s", origin.Origin(), r.URL.Origin())
		}
		return t.request(ctx, &call{Request: r, purpose: forPoint, must: t.pointRequests > 0})
	}, &own, nil)
}

// Call asks a remote point.
func (t *taskRun) Call(ctx context.Context, name string, request []byte) ([]byte, error) {
	reply, err := t.x.Fleet.Call(ctx, name, request)
	switch {
	case err == nil || ctx.Err() != nil && t.x.Connected():
		return reply, err
	case !t.x.Connected():
		return nil, storageError(fmt.Errorf("NATS is out of reach: %v", err)) //nolint:errorlint // whatever the error, it is not the point's
	}
	return nil, &plugins.Retry{Cause: task.AsError(err, task.KindPlugin)} // the service may be restarting
}
