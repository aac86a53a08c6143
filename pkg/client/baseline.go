package client

import (
	"context"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Baseline holds what an earlier run learned of each page, for AddOptions.Since. The zero value is empty.
type Baseline struct {
	validators broker.Baseline
	found      []string
}

// NoteFound records a URL that the earlier run's crawl or sitemap led to. CrawlReport.Unreached names it if this one's does not.
func (b *Baseline) NoteFound(url string) {
	if u, err := task.ParseURL(url); err == nil {
		b.found = append(b.found, u.String())
	}
}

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
	b.validators[frontier.Hash(u.String())] = validators
}

// Baseline reads the validators of a job's successful results.
func (c *Client) Baseline(ctx context.Context, job string) (*Baseline, error) {
	baseline := new(Baseline)
	options := ReadOptions{Outcomes: []task.Outcome{task.OK, task.NotModified}}
	return baseline, c.Read(ctx, job, options, func(r *task.FetchResult) error {
		baseline.Note(r.URL, r.Validators)
		if r.Parent != "" {
			baseline.NoteFound(r.URL)
		}
		return nil
	})
}
