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
)

//go:embed probe.js
var probeSource string

// Probe is what probe.js sees of a page.
type Probe struct {
	Loaded   bool   `json:"loaded"`
	Matched  bool   `json:"matched"`
	Refresh  string `json:"refresh"`
	Problem  string `json:"problem"`
	HTML     string `json:"html"`
	TooLarge bool   `json:"tooLarge"`
}

// Evaluate runs the body of a JavaScript function in a browser's page.
type Evaluate func(ctx context.Context, body string) (Probe, error)

// Await polls a browser until its page is ready, as the site's settings define it, or has moved.
func (v *Visit) Await(ctx context.Context, evaluate Evaluate) (Snapshot, error) {
	selector, _ := json.Marshal(v.Settings.Render.Selector)
	probe := func(maxLength fetcher.ByteSize) (Probe, error) {
		return evaluate(ctx, fmt.Sprintf("%s\nreturn probe(%s, %d);", probeSource, selector, maxLength))
	}
	var loadedAt time.Time
	for {
		// Each probe costs the browser CPU, so there is none while the page is known not to be ready.
		if loadedAt.IsZero() || v.Settings.Render.Wait == fetcher.WaitLoad || v.idle(loadedAt) || v.Moved() {
			seen, err := probe(0)
			switch {
			case err != nil:
				return Snapshot{}, err
			case seen.Problem != "":
				return Snapshot{}, errors.New(seen.Problem)
			case seen.Loaded && loadedAt.IsZero():
				loadedAt = time.Now()
			}
			settled := seen.Loaded && (v.Settings.Render.Wait == fetcher.WaitLoad || v.idle(loadedAt))
			if settled && (seen.Matched || v.FollowRefresh(seen.Refresh)) || v.Moved() {
				break
			}
		}
		if clock.Sleep(ctx, clock.System, 40*time.Millisecond) != nil {
			return Snapshot{}, ctx.Err()
		}
	}
	seen, err := probe(v.Settings.MaxSize)
	switch {
	case err != nil:
	case seen.Problem != "":
		err = errors.New(seen.Problem)
	case seen.TooLarge:
		err = v.TooLarge()
	}
	return Snapshot{HTML: seen.HTML, Refresh: seen.Refresh}, err
}
