package executor

import (
	"bytes"
	"runtime"

	"github.com/fetchpoint/fetchpoint/internal/crawl"
	"github.com/fetchpoint/fetchpoint/internal/extract"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// parsing bounds the pages that are held as trees, which take twenty times their size.
var parsing = make(chan struct{}, runtime.GOMAXPROCS(0))

// extraction is what the task, or else its own site, asks to be taken from its page.
func (t *taskRun) extraction() task.Extraction {
	if crawl.IsAccessory(&t.Task) {
		return task.Extraction{}
	}
	return t.Task.Or(t.policy.Home.Extraction())
}

// extract fills in the response's Extracted, and returns the next page of a chain, or the zero URL.
func (t *taskRun) extract(response *task.FetchResult) (next task.URL) {
	want, paging := t.extraction(), crawl.IsPaged(&t.Task) && response.Outcome == task.OK && response.MovedTo == ""
	if !want.Wanted() && !paging {
		return next
	}
	parsing <- struct{}{}
	defer func() { <-parsing }()
	page := extract.Open(response)
	if paging {
		var err error
		from := page
		if downloaded := t.replacedPage(response); downloaded != nil {
			original := *response
			original.Page = downloaded
			from = extract.Open(&original)
		}
		if next, err = from.Next(t.Task.Crawl, t.Task.State.Parent == ""); err != nil {
			if response.Extracted == nil {
				response.Extracted = new(task.Extracted)
			}
			response.Extracted.Error = err.Error()
		}
	}
	if want.Wanted() {
		page.Extract(want, t.Task.Since)
	}
	return next
}

// keepDownloaded holds on to a crawl's page, so that its links are followed even if a point replaces it.
func (t *taskRun) keepDownloaded(response *task.FetchResult) {
	if t.Task.Crawl == nil || response.Page == nil || len(t.site.Settings.Plugins) < 2 {
		return
	}
	t.downloaded.Close()
	t.downloaded = new(*response.Page)
	if source := response.Page.Source; source != nil {
		response.Page.Source = &borrowed{source}
	}
}

// borrowed is a Source that another closes.
type borrowed struct{ task.Source }

func (*borrowed) Close() error { return nil }

// replacedPage returns the page as it was downloaded if a point has put another in its place, and otherwise nil.
func (t *taskRun) replacedPage(response *task.FetchResult) *task.Page {
	kept, now := t.downloaded, response.Page
	if kept == nil || now == nil {
		return kept
	}
	if _, same := now.Source.(*borrowed); same || now.Source == nil && kept.Source == nil && bytes.Equal(now.Body, kept.Body) {
		return nil
	}
	return kept
}
