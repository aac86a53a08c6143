package script

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/base/text"
	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script/internal/sandbox"
)

const maxLacks = 50

// consequential are the gaps that tend to change a page's text even where it does without them in silence.
var consequential = []string{
	"Worker", "SharedWorker", "WebSocket", "EventSource", "indexedDB", "subtle", "DecompressionStream",
}

// verdict is how far a page that has come to rest can be trusted.
type verdict struct {
	// lacks names every gap that the page met, and grave those that may have changed its text.
	lacks, grave []string
	doubts       []string
	err          error
}

// judge takes whether the page is unfinished: still a shell, or without its selector.
func judge(gaps sandbox.Gaps, unfinished bool) (v verdict) {
	v.grave = slices.Concat(gaps.Fatal, gaps.Faked)
	for _, name := range gaps.Sought {
		if slices.Contains(consequential, name) {
			v.grave = append(v.grave, name)
		}
	}
	v.grave, v.lacks = tidy(v.grave), tidy(slices.Concat(v.grave, gaps.Sought))
	v.doubts = slices.Concat(v.grave, gaps.Errors)
	switch {
	case len(gaps.Fatal) > 0:
		v.err = fmt.Errorf("a script ended because the script downloader lacks %s: %w", strings.Join(tidy(gaps.Fatal), ", "), render.ErrEngineLacks)
	case !unfinished:
	case len(v.grave) > 0:
		v.err = fmt.Errorf("the page stayed unfinished, and the script downloader lacks %s: %w", strings.Join(v.grave, ", "), render.ErrEngineLacks)
	case len(gaps.Errors) > 0:
		v.err = fmt.Errorf("the page stayed unfinished after %.200q, which may be the script downloader's fault: %w", gaps.Errors[0], render.ErrEngineLacks)
	default:
		v.doubts = append(v.doubts, "unfinished")
	}
	return v
}

// tidy bounds names, which a page could forge, and sorts them.
func tidy(names []string) (tidied []string) {
	for _, name := range names {
		if name = text.Clip(name, 60); len(tidied) < maxLacks && !slices.Contains(tidied, name) {
			tidied = append(tidied, name)
		}
	}
	slices.Sort(tidied)
	return tidied
}
