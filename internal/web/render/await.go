package render

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

//go:embed probe.js
var probeSource string

const pollInterval = 40 * time.Millisecond

// Probe is what probe.js sees of a page.
type Probe struct {
	Loaded  bool `json:"loaded"`
	Matched bool `json:"matched"`
	// State changes when the page's content does. Only an action asks for it.
	State    string `json:"state"`
	Refresh  string `json:"refresh"`
	Problem  string `json:"problem"`
	HTML     string `json:"html"`
	TooLarge bool   `json:"tooLarge"`
}

// question is the Question of probe.js.
type question struct {
	Selector  string       `json:"selector"`
	MaxLength int64        `json:"maxLength"`
	Action    *task.Action `json:"action"`
	Act       bool         `json:"act"`
}

// Browser is a real browser that shows a page.
type Browser struct {
	// Evaluate runs the body of a JavaScript function in the page.
	Evaluate func(ctx context.Context, body string) (Probe, error)
	// SkipTime lets time pass for the page without waiting, and leaves its clock stopped. It may be nil.
	SkipTime func(ctx context.Context, d time.Duration) error
}

func (b Browser) ask(ctx context.Context, q question) (Probe, error) {
	encoded, err := json.Marshal(q)
	if err != nil {
		return Probe{}, err
	}
	seen, err := b.Evaluate(ctx, fmt.Sprintf("%s\nreturn probe(%s);", probeSource, encoded))
	if err == nil && seen.Problem != "" {
		err = errors.New(seen.Problem)
	}
	return seen, err
}

// Await polls a browser until its page is ready, as the site's settings define it, or has moved.
func (v *Visit) Await(ctx context.Context, b Browser) (Snapshot, error) {
	settings := &v.Settings.Render
	since, err := v.awaitLoad(ctx, b)
	if err == nil && len(settings.Actions) > 0 {
		err = v.takeActions(ctx, b)
		since = time.Now()
	}
	if err == nil {
		err = v.awaitContent(ctx, b, TimerHorizon-time.Since(since))
	}
	if err != nil {
		return Snapshot{}, err
	}
	seen, err := b.ask(ctx, question{MaxLength: int64(v.Settings.MaxSize)})
	if err == nil && seen.TooLarge {
		err = v.TooLarge()
	}
	return Snapshot{HTML: seen.HTML, Refresh: seen.Refresh}, err
}

// poll returns when ready says so or fails, or the page has moved.
func (v *Visit) poll(ctx context.Context, ready func() (bool, error)) error {
	for !v.Moved() {
		if ok, err := ready(); ok || err != nil {
			return err
		}
		if err := clock.Sleep(ctx, clock.System, pollInterval); err != nil {
			return err
		}
	}
	return nil
}

// awaitLoad waits for the load event, and for quiet if the settings say so.
func (v *Visit) awaitLoad(ctx context.Context, b Browser) (loadedAt time.Time, _ error) {
	err := v.poll(ctx, func() (bool, error) {
		seen, err := b.ask(ctx, question{Selector: v.Settings.Render.Selector})
		if seen.Loaded {
			v.FollowRefresh(seen.Refresh)
		}
		return seen.Loaded, err
	})
	loadedAt = time.Now()
	if err != nil || v.Settings.Render.Wait == fetcher.WaitLoad {
		return loadedAt, err
	}
	return loadedAt, v.poll(ctx, func() (bool, error) { return v.idle(loadedAt, QuietTime), nil })
}

// awaitContent runs the timers that are due within horizon, and waits for the selector.
func (v *Visit) awaitContent(ctx context.Context, b Browser, horizon time.Duration) error {
	settings := &v.Settings.Render
	skips := b.SkipTime != nil && settings.Wait == fetcher.WaitIdle
	if settings.Selector != "" {
		v.awaiting = "render.selector, which nothing matched"
	}
	return v.poll(ctx, func() (bool, error) {
		if skips {
			if err := b.SkipTime(ctx, max(horizon, QuietTime)); err != nil {
				return false, err
			}
			horizon = 0
		}
		if settings.Selector == "" {
			return true, nil
		}
		seen, err := b.ask(ctx, question{Selector: settings.Selector})
		return seen.Matched || v.FollowRefresh(seen.Refresh), err
	})
}
