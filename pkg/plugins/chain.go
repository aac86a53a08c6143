package plugins

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Chain is a site's points, in order. It is safe for concurrent use.
type Chain struct {
	settings *fetcher.Settings
	steps    []step
}

type step struct {
	name  string
	point FetchPoint
}

// Fetch runs the points for one request; ctx must hold a Runtime. Without an error there
// is a result, which the caller closes. With one there may be a result that says what was
// seen, and has no page or outcome. A point's error stays reachable through errors.As.
func (c *Chain) Fetch(ctx context.Context, t *task.Task) (result *task.FetchResult, err error) {
	if RuntimeOf(ctx) == nil {
		return nil, unsent(task.KindPlugin, "the chain needs a context from WithRuntime")
	}
	// Discovered tasks are stored, so they must not inherit what points add, such as credentials.
	var asked *task.Task
	var discover step
	if t.Sitemap {
		asked, discover = t.Clone(), step{"sitemap", sitemapPoint{}}
		skipRendering(t, c.settings)
	} else if t.Crawl != nil {
		asked, discover = t.Clone(), step{"links", linksPoint{c.settings}}
	}
	for _, s := range c.steps {
		if result, err = s.run(ctx, t, result); err != nil {
			return result, err
		}
	}
	if result == nil {
		return nil, task.Errorf(task.KindPlugin, "no point made a result: add download to the site's plugins")
	}
	if result.FinalURL == "" {
		result.FinalURL = task.WithoutCredentials(t.NextURL())
	}
	if asked == nil {
		return result, nil
	}
	c.settings.Judge(result)
	return discover.run(ctx, asked, result)
}

// run calls the point, and frees the pages that it drops.
func (s step) run(ctx context.Context, t *task.Task, prev *task.FetchResult) (*task.FetchResult, error) {
	var held [2]*task.Page
	if prev != nil {
		held = [2]*task.Page{prev.Page, prev.Screenshot}
	}
	result, err := s.call(ctx, t, prev)
	if result == nil {
		result = prev
	}
	for _, page := range held {
		if page != nil && !sameSource(page, result.Page) && !sameSource(page, result.Screenshot) {
			page.Close()
		}
	}
	if err == nil {
		return result, nil
	}
	if result != nil {
		result.Close()
		result.Page, result.Screenshot, result.Outcome, result.Error = nil, nil, "", nil
	}
	if s.name != Download {
		err = fmt.Errorf("%s: %w", s.name, err)
	}
	return result, err
}

// call turns a point's slips into errors, as they would otherwise crash a worker or wedge a site.
func (s step) call(ctx context.Context, t *task.Task, prev *task.FetchResult) (result *task.FetchResult, err error) {
	defer catch(&err)
	if result, err = s.point.Fetch(ctx, t, prev); err != nil {
		return result, withCause(err)
	}
	if result != nil && s.name != Download {
		err = errors.Join(readable(result.Page), readable(result.Screenshot))
	}
	return result, err
}

func withCause(err error) error {
	again, asked := errors.AsType[*Retry](err)
	if asked && again == nil {
		return errors.New("returned a nil *plugins.Retry as its error")
	}
	if cause, kinded := errors.AsType[*task.Error](err); !kinded || cause != nil {
		return err
	}
	if asked {
		return &Retry{Cause: task.Errorf(task.KindPlugin, "a point asked for another try"), Banned: again.Banned, FromStart: again.FromStart}
	}
	return errors.New("returned a nil *task.Error as its error")
}

func readable(page *task.Page) error {
	if page == nil || page.Source == nil {
		return nil
	}
	body, err := page.Source.Open()
	if err != nil {
		return fmt.Errorf("its page cannot be read: %w", err)
	}
	return body.Close()
}

// sameSource also recognises a copy of a page, which reads from the same file.
func sameSource(old, current *task.Page) bool {
	if old == current || current == nil || old.Source == nil {
		return old == current
	}
	return reflect.ValueOf(old.Source).Comparable() && old.Source == current.Source
}

// Notify tells the hooks of a task's final, stored result. It returns their panics, to be logged.
func (c *Chain) Notify(ctx context.Context, t *task.Task, result *task.FetchResult) (err error) {
	for _, s := range c.steps {
		if cause := notify(ctx, s.point, t, result); cause != nil {
			err = errors.Join(err, fmt.Errorf("hook of %s: %w", s.name, cause))
		}
	}
	return err
}

func notify(ctx context.Context, point FetchPoint, t *task.Task, result *task.FetchResult) (err error) {
	defer catch(&err)
	if hook, ok := point.(SuccessHook); ok && result.Outcome.Success() {
		hook.OnSuccess(ctx, t, result)
	}
	if hook, ok := point.(FailureHook); ok && !result.Outcome.Success() {
		hook.OnFailure(ctx, t, result)
	}
	return nil
}

// Close closes the points, the last one first.
func (c *Chain) Close() (err error) {
	for _, s := range slices.Backward(c.steps) {
		if cause := closePoint(s.point); cause != nil {
			err = errors.Join(err, fmt.Errorf("closing %s: %w", s.name, cause))
		}
	}
	return err
}

func closePoint(point FetchPoint) (err error) {
	defer catch(&err)
	if closer, ok := point.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// catch, when deferred, turns a panic into an error.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
}
