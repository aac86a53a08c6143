package plugins

import (
	"context"
	"slices"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

type download struct{}

var downloadOnly = []step{{Download, download{}}}

func newDownload(_ fetcher.Site, options fetcher.Options) (FetchPoint, error) {
	return download{}, options.Decode(&struct{}{})
}

func (download) Fetch(ctx context.Context, t *task.Task, prev *task.FetchResult) (*task.FetchResult, error) {
	if prev != nil {
		return prev, nil
	}
	return RuntimeOf(ctx).Download(ctx, t)
}

// watcher is embedded by the built-in points that need to see a download from both sides.
// They call it themselves, so they work wherever the chain lists them.
type watcher struct{ next FetchPoint }

func (w *watcher) watch(next FetchPoint) { w.next = next }

// attachWatchers moves the watchers around the first download, the first listed innermost.
func attachWatchers(steps []step) []step {
	inner := FetchPoint(download{})
	steps = slices.DeleteFunc(steps, func(s step) bool {
		w, ok := s.point.(interface{ watch(next FetchPoint) })
		if ok {
			w.watch(inner)
			inner = s.point
		}
		return ok
	})
	if at := slices.IndexFunc(steps, func(s step) bool { return s.name == Download }); at >= 0 {
		steps[at].point = inner
	}
	return steps
}
