package broker

import (
	"context"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// DiscardResults removes a job's results up to a sequence, for their only reader.
func (b *Broker) DiscardResults(ctx context.Context, job string, upTo uint64) error {
	return b.purge(ctx, b.streamOf(resultsStream, job), "", upTo+1)
}

// DiscardBodies removes the chunks of a result's bodies, for its only reader.
func (b *Broker) DiscardBodies(ctx context.Context, r *task.FetchResult) error {
	for _, page := range []*task.Page{r.Page, r.Screenshot} {
		if page != nil && page.Chunks != nil {
			if err := b.purge(ctx, page.Chunks.Stream, page.Chunks.Subject, 0); err != nil {
				return err
			}
		}
	}
	return nil
}
