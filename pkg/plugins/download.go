package plugins

import (
	"context"
	"fmt"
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

// wrapDownload puts the wrappers among the steps around the first download.
func wrapDownload(steps []step) (err error) {
	defer catch(&err)
	at := slices.IndexFunc(steps, func(s step) bool { return s.name == Download })
	for _, s := range steps {
		wrapper, ok := s.point.(DownloadWrapper)
		if !ok || at < 0 {
			continue
		}
		steps[at].point = wrapper.WrapDownload(steps[at].point)
		if steps[at].point == nil {
			return fmt.Errorf("plugin %s: WrapDownload returned no point", s.name)
		}
	}
	return nil
}
