package render

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	// A step that has changed the page is over after this much quiet.
	settleTime = 100 * time.Millisecond
	// patience is how long a page may take to start showing an element or more content, with no request under way.
	patience = 1500 * time.Millisecond
)

// takeActions takes the site's or the task's steps, until the page moves.
func (v *Visit) takeActions(ctx context.Context, b Browser) error {
	for i, action := range v.Settings.Render.Actions {
		if v.Moved() {
			break
		}
		v.awaiting, v.actions = fmt.Sprintf("action %d, on %.100q", i+1, action.Selector()), i+1
		if err := (&step{v, b, action}).take(ctx); err != nil {
			return err
		}
	}
	v.awaiting = ""
	return nil
}

// step is one action being taken.
type step struct {
	*Visit
	browser Browser
	action  task.Action
}

func (s *step) take(ctx context.Context) error {
	rounds := cmp.Or(s.action.Max, task.DefaultActionRounds)
	for round := 0; !s.Moved(); round++ {
		mayBeAbsent := s.action.Optional || s.action.UntilGone
		before, err := s.awaitElement(ctx, mayBeAbsent)
		switch {
		case err != nil || !before.Matched || s.action.Wait != "":
			return err
		case round == rounds:
			s.Report("action %d stopped at its max of %d rounds, and the page may have more", s.actions, rounds)
			return nil
		}
		if _, err := s.browser.ask(ctx, question{Action: &s.action, Act: true}); err != nil {
			return err
		}
		changed, err := s.awaitChange(ctx, before.State)
		if err != nil || !s.action.Repeats() || !changed && s.action.Scroll != "" {
			return err
		}
	}
	return nil
}

// awaitElement waits until the step's element can be used. If it may be absent, the wait ends once the page is at rest.
func (s *step) awaitElement(ctx context.Context, mayBeAbsent bool) (seen Probe, err error) {
	began := time.Now()
	err = s.poll(ctx, func() (_ bool, err error) {
		seen, err = s.browser.ask(ctx, question{Action: &s.action})
		return seen.Matched || mayBeAbsent && s.atRest(began, patience), err
	})
	return seen, err
}

// awaitChange waits until the page has changed and settled, or has come to rest unchanged.
func (s *step) awaitChange(ctx context.Context, state string) (changed bool, err error) {
	since := time.Now()
	err = s.poll(ctx, func() (bool, error) {
		seen, err := s.browser.ask(ctx, question{Action: &s.action})
		if seen.State != state && !changed {
			changed, since = true, time.Now()
		}
		return changed && s.atRest(since, settleTime) || s.atRest(since, patience), err
	})
	return changed, err
}

// atRest is idle, except that a page which polls without pause counts as at rest after TimerHorizon.
func (s *step) atRest(since time.Time, quiet time.Duration) bool {
	return s.idle(since, quiet) || time.Since(since) > TimerHorizon && s.idle(since, 0)
}
