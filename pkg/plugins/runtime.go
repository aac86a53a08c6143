package plugins

import (
	"context"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Runtime is what the worker does for a point while it handles one task.
// A point returns its errors as they are, or wrapped with %w: some mean "later".
// In the page stage only Call and Discover work.
type Runtime interface {
	// Download makes one request with the task's downloader, under the site's token, robots.txt,
	// guard and cookie jar. It follows no redirect. The result is judged; the caller closes it.
	// With an error there may be a result too, which has no page.
	Download(ctx context.Context, t *task.Task) (*task.FetchResult, error)

	// Visit makes a request of the point's own over HTTP and follows its redirects,
	// each under the right site's token and with the job's cookies. robots.txt does not apply.
	// Its body stays within its origin: a redirect that would carry it elsewhere is an error of kind redirect.
	Visit(ctx context.Context, t *task.Task) (*task.FetchResult, error)

	// Once runs step on one worker of the fleet, for this job and name, unless it has
	// succeeded since generation stale (zero: ever). Other callers wait for it. It returns the
	// current generation, with the cookies that step earned in place. A failure is
	// shared with all callers for a minute, so that a wrong password is not tried by each task.
	Once(ctx context.Context, name string, stale uint64, step func(context.Context) error) (generation uint64, err error)

	// Call sends a request to a service that listens under name, and waits for its reply.
	Call(ctx context.Context, name string, request []byte) ([]byte, error)

	// Discover queues tasks that the current one found, each URL once in its crawl,
	// within the crawl's page budget. They are stored when it returns.
	Discover(ctx context.Context, found []*task.Task) error
}

type runtimeKey struct{}

// WithRuntime returns a context that gives points r.
func WithRuntime(ctx context.Context, r Runtime) context.Context {
	return context.WithValue(ctx, runtimeKey{}, r)
}

// RuntimeOf returns the Runtime in the context that a point was called with.
func RuntimeOf(ctx context.Context) Runtime {
	r, _ := ctx.Value(runtimeKey{}).(Runtime)
	return r
}
