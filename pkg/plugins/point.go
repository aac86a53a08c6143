// Package plugins runs a site's chain of FetchPoints, and holds the built-in ones.
package plugins

import (
	"context"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// FetchPoint is one step of a site's chain. The chain runs once for each request of a task,
// so for every redirect hop and retry. A point serves many tasks at once, and is closed
// with its site if it is an io.Closer.
type FetchPoint interface {
	// Fetch gets the result so far, nil until some point has produced one. It may change t,
	// which is a copy for this request. An error ends the chain: a *task.Error keeps
	// its kind, a *Retry asks for another try, and any other has kind "plugin".
	Fetch(ctx context.Context, t *task.Task, prev *task.FetchResult) (*task.FetchResult, error)
}

// PointFunc makes a function a FetchPoint.
type PointFunc func(ctx context.Context, t *task.Task, prev *task.FetchResult) (*task.FetchResult, error)

// Fetch calls f.
func (f PointFunc) Fetch(ctx context.Context, t *task.Task, prev *task.FetchResult) (*task.FetchResult, error) {
	return f(ctx, t, prev)
}

// PassThrough is embedded by a point that only wraps the download, processes pages or has hooks.
type PassThrough struct{}

// Fetch changes nothing.
func (PassThrough) Fetch(_ context.Context, _ *task.Task, prev *task.FetchResult) (*task.FetchResult, error) {
	return prev, nil
}

// DownloadWrapper is a point that acts both before and after the download, wherever it is listed.
type DownloadWrapper interface {
	// WrapDownload is called once, and returns what runs in the download's place. The wrapper
	// listed first is the innermost. One that drops a result from next closes it.
	WrapDownload(next FetchPoint) FetchPoint
}

// PageProcessor is a point that works on a fetched page, such as by extracting its text.
type PageProcessor interface {
	// ProcessPage may change the whole response that is about to become the task's result. It holds
	// no token of the site, so it delays no request, and can make none. Its errors mean what Fetch's do.
	ProcessPage(ctx context.Context, t *task.Task, result *task.FetchResult) error
}

// Factory sets a point up for one site.
type Factory func(site fetcher.Site, options fetcher.Options) (FetchPoint, error)

// SuccessHook is a point that hears of each stored result that is ok or not_modified.
type SuccessHook interface {
	OnSuccess(ctx context.Context, t *task.Task, result *task.FetchResult)
}

// FailureHook is a point that hears of each other stored result.
type FailureHook interface {
	OnFailure(ctx context.Context, t *task.Task, result *task.FetchResult)
}

// Retry is the error with which a point rejects an answer and asks for another try.
// It uses up an attempt, and the last one ends the task with Cause.
type Retry struct {
	Cause *task.Error
	// Banned also pauses the site and rests the proxy.
	Banned bool
	// FromStart goes back to the task's own URL, not the current redirect hop.
	FromStart bool
}

func (r *Retry) Error() string { return r.Cause.Error() }
func (r *Retry) Unwrap() error { return r.Cause }
