package main

import (
	"context"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// stamp is a FetchPoint that sends the job's name in a header.
type stamp struct {
	Header string `yaml:"header"`
}

func newStamp(_ fetcher.Site, options fetcher.Options) (plugins.FetchPoint, error) {
	s := &stamp{Header: "X-Job"}
	return s, options.Decode(s)
}

func (s *stamp) Fetch(_ context.Context, t *task.Task, prev *task.FetchResult) (*task.FetchResult, error) {
	t.Headers.Set(s.Header, t.Job)
	return prev, nil
}
