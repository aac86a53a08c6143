package plugins

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Chain is a site's points, in order. It is safe for concurrent use.
type Chain struct {
	steps []step
}

// Fetch runs the points for one request; ctx must hold a Runtime. Without an error there
// is a result, which the caller closes. With one there may be a result that says what was
// seen, and has no page or outcome. A point's error stays reachable through errors.As.
func (c *Chain) Fetch(ctx context.Context, t *task.Task) (result *task.FetchResult, err error) {
	if RuntimeOf(ctx) == nil {
		return nil, unsent(task.KindPlugin, "the chain needs a context from WithRuntime")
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
	return result, nil
}

// HasProcessors reports whether ProcessPage has anything to do.
func (c *Chain) HasProcessors() bool {
	return slices.ContainsFunc(c.steps, func(s step) bool {
		_, processes := s.point.(PageProcessor)
		return processes
	})
}

// ProcessPage calls the PageProcessors on the judged response that ends a task. After an error the result has no page or outcome.
func (c *Chain) ProcessPage(ctx context.Context, t *task.Task, result *task.FetchResult) (err error) {
	for _, s := range c.steps {
		if processor, ok := s.point.(PageProcessor); ok && err == nil {
			err = process(ctx, s.name, processor, t, result)
		}
	}
	return err
}

func process(ctx context.Context, name string, p PageProcessor, t *task.Task, result *task.FetchResult) error {
	_, err := step{name, PointFunc(func(ctx context.Context, t *task.Task, result *task.FetchResult) (*task.FetchResult, error) {
		return result, p.ProcessPage(ctx, t, result)
	})}.run(ctx, t, result)
	return err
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
