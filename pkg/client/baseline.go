package client

import (
	"context"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Baseline holds what an earlier run learned of each page, for AddOptions.Since. The zero value is empty.
type Baseline struct{ validators broker.Baseline }

// Note records the validators of a URL, in place of any earlier ones.
func (b *Baseline) Note(url string, validators task.Validators) {
	u, err := task.ParseURL(url)
	if err != nil || validators == (task.Validators{}) {
		return
	}
	// One that cannot go back into a header must not spoil the task.
	if task.CheckHeader("since", validators.ETag, validators.LastModified) != nil {
		validators.ETag, validators.LastModified = "", ""
	}
	if b.validators == nil {
		b.validators = broker.Baseline{}
	}
	b.validators[broker.URLHash(u.String())] = validators
}

// Baseline reads the validators of a job's successful results.
func (c *Client) Baseline(ctx context.Context, job string) (*Baseline, error) {
	baseline := new(Baseline)
	options := ReadOptions{Outcomes: []task.Outcome{task.OK, task.NotModified}}
	return baseline, c.Read(ctx, job, options, func(r *task.FetchResult) error {
		baseline.Note(r.URL, r.Validators)
		return nil
	})
}
