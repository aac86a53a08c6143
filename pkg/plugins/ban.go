package plugins

import (
	"context"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// ban rejects the answers with which a site turns a client away.
type ban struct {
	PassThrough
	signs signs
}

func newBan(_ fetcher.Site, options fetcher.Options) (FetchPoint, error) {
	b := new(ban)
	if err := options.Decode(&b.signs); err != nil {
		return nil, err
	}
	return b, b.signs.check("")
}

func (b *ban) WrapDownload(next FetchPoint) FetchPoint {
	return PointFunc(func(ctx context.Context, t *task.Task, prev *task.FetchResult) (*task.FetchResult, error) {
		result, err := next.Fetch(ctx, t, prev)
		if err != nil {
			return result, err
		}
		sign, err := b.signs.find(result)
		if sign == "" {
			return result, err
		}
		return result, &Retry{Cause: task.Errorf(task.KindBanned, "the site has banned this client: %s", sign), Banned: true}
	})
}
