package worker

import (
	"context"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/node"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// admittedResults asks Embedded.Admit before it stores a result.
type admittedResults struct {
	node.Results
	embedded *Embedded
}

func (a admittedResults) Store(ctx context.Context, site string, r *task.FetchResult, origin func() broker.Failure) (bool, error) {
	bytes := int64(1 << 10)
	for _, page := range [...]*task.Page{r.Page, r.Screenshot} {
		switch {
		case page == nil:
		case page.Source != nil:
			bytes += page.Size
		default:
			bytes += int64(len(page.Body))
		}
	}
	done, err := a.embedded.Admit(ctx, bytes)
	if err != nil {
		return false, err
	}
	defer done()
	return a.Results.Store(ctx, site, r, origin)
}
