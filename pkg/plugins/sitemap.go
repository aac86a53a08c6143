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

// sitemapPoint queues the entries of a task marked Sitemap.
type sitemapPoint struct{}

func (sitemapPoint) ProcessPage(ctx context.Context, t *task.Task, result *task.FetchResult) error {
	if result.Outcome != task.OK || result.MovedTo != "" {
		return nil
	}
	here, err := task.ParseURL(result.FinalURL)
	if err != nil {
		return err
	}
	body, err := result.Page.Open()
	if err != nil {
		return err
	}
	defer body.Close()

	found := newChildren(ctx, t, result)
	var queueErr error
	readErr := sitemap.Read(body, func(entry sitemap.Entry) error {
		if entry.Nested && t.State.Nesting >= maxSitemapNesting {
			return fmt.Errorf("sitemap indexes are nested more than %d deep", maxSitemapNesting)
		}
		child := entryTask(found, here, entry)
		if entry.Nested {
			child.Sitemap, child.State.Nesting = true, t.State.Nesting+1
		}
		queueErr = found.add(ctx, child)
		return queueErr
	})
	if queueErr != nil {
		return queueErr
	}
	if readErr != nil {
		result.Fail(task.Errorf(task.KindSitemap, "%v", readErr))
	}
	return found.flush(ctx)
}

// entryTask makes a rejected task of an entry that is no URL, so that it too gets a result.
func entryTask(found *children, here task.URL, entry sitemap.Entry) *task.Task {
	parse := task.ParseURL
	if strings.HasPrefix(entry.URL, "/") {
		parse = here.Resolve
	}
	u, err := parse(entry.URL)
	if err == nil {
		return found.child(u)
	}
	rejected := found.otherOrigin
	rejected.URL = fmt.Sprintf("%.1000s", task.WithoutCredentials(entry.URL))
	rejected.State.Rejected = fmt.Sprintf("%s:%d: %v", here, entry.Line, err)
	return &rejected
}
