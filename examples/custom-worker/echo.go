package main

import (
	"context"
	"net/http"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// echo is a Downloader, and its own PageFetcher, that answers with the request's line and sends nothing.
type echo struct{}

func (e echo) Open(fetcher.Site) (fetcher.PageFetcher, error) { return e, nil }
func (echo) Close() error                                     { return nil }

func (echo) Fetch(_ context.Context, r *fetcher.Request) (*task.FetchResult, error) {
	return &task.FetchResult{Status: http.StatusOK, Page: task.TextPage("text/plain", r.Task.Verb()+" "+r.URL.Target)}, nil
}
