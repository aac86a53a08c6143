package broker

import (
	"context"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Discard removes a job's results up to a sequence, for their only reader.
func (rs Results) Discard(ctx context.Context, job string, upTo uint64) error {
	return rs.purge(ctx, rs.streamOf(resultsStream, job), "", upTo+1)
}

// Discard removes the chunks of a result's bodies, for its only reader.
func (bs Bodies) Discard(ctx context.Context, r *task.FetchResult) error {
	for _, page := range []*task.Page{r.Page, r.Screenshot} {
		if page != nil && page.Chunks != nil {
			if err := bs.purge(ctx, page.Chunks.Stream, page.Chunks.Subject, 0); err != nil {
				return err
			}
		}
	}
	return nil
}
