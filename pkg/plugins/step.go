package plugins

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// step is a point under the name that a site lists it by.
type step struct {
	name  string
	point FetchPoint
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

// call turns a point's panic, nil error value or unreadable page into an error for that task alone.
func (s step) call(ctx context.Context, t *task.Task, prev *task.FetchResult) (result *task.FetchResult, err error) {
	defer catch(&err)
	if result, err = s.point.Fetch(ctx, t, prev); err != nil {
		return result, withCause(err)
	}
	if _, plain := s.point.(download); result != nil && !plain {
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

// catch, when deferred, turns a panic into an error.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
}
