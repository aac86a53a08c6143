package plugins

import (
	"context"
	"fmt"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/web/sitemap"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// maxSitemapNesting ends an endless chain of indexes. The protocol itself allows one level.
const maxSitemapNesting = 5

// sitemapPoint ends the chain of a task marked Sitemap.
type sitemapPoint struct{}

func (sitemapPoint) Fetch(ctx context.Context, t *task.Task, result *task.FetchResult) (*task.FetchResult, error) {
	if result.Outcome != task.OK || result.MovedTo != "" {
		return result, nil
	}
	here, err := task.ParseURL(result.FinalURL)
	if err != nil {
		return result, err
	}
	body, err := result.Page.Open()
	if err != nil {
		return result, err
	}
	defer body.Close()

	children := newOffspring(ctx, t, result)
	var queueErr error
	readErr := sitemap.Read(body, func(entry sitemap.Entry) error {
		if entry.Nested && t.State.Nesting >= maxSitemapNesting {
			return fmt.Errorf("sitemap indexes are nested more than %d deep", maxSitemapNesting)
		}
		child := entryTask(children, here, entry)
		if entry.Nested {
			child.Sitemap, child.State.Nesting = true, t.State.Nesting+1
		}
		queueErr = children.add(ctx, child)
		return queueErr
	})
	if queueErr != nil {
		return result, queueErr
	}
	if readErr != nil {
		result.Fail(task.Errorf(task.KindSitemap, "%v", readErr))
	}
	return result, children.flush(ctx)
}

// entryTask makes a rejected task of an entry that is no URL, so that it too gets a result.
func entryTask(children *offspring, here task.URL, entry sitemap.Entry) *task.Task {
	parse := task.ParseURL
	if strings.HasPrefix(entry.URL, "/") {
		parse = here.Resolve
	}
	u, err := parse(entry.URL)
	if err == nil {
		return children.child(u)
	}
	rejected := children.abroad
	rejected.URL = fmt.Sprintf("%.1000s", task.WithoutCredentials(entry.URL))
	rejected.State.Rejected = fmt.Sprintf("%s:%d: %v", here, entry.Line, err)
	return &rejected
}
