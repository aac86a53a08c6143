// Package script is the downloader that runs a page's JavaScript against a DOM, with no browser.
//
// Pages run in QuickJS, in child processes that do no I/O but talk to their parent.
// A child is this same executable: importing the package is all that a program need do.
package script

import (
	"cmp"
	"context"
	"runtime"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/browser"
)

// Config sets up the downloader.
type Config struct {
	// HTTP makes every request. The caller closes it.
	HTTP fetcher.Downloader
	// Processes is how many pages are rendered at once: by default two a core,
	// as a page spends much of its time waiting for what it asked for.
	Processes int
	// Browser, if set, renders the pages that break for lack of a web API. The caller closes it.
	Browser *browser.Downloader
}

// Downloader is a fetcher.Downloader with a Capacity.
type Downloader struct{ *render.Downloader }

// New returns a downloader that starts its processes as pages need them.
func New(config Config) *Downloader {
	return &Downloader{render.New(render.Config{
		Name: fetcher.Script, HTTP: config.HTTP, Capacity: cmp.Or(max(config.Processes, 0), 2*runtime.GOMAXPROCS(0)),
		Start: func(ctx context.Context, _ int) (render.Engine, error) { return startProcess(ctx) },
		Unsupported: func(settings *fetcher.Render) string {
			switch {
			case settings.Screenshot:
				return "render.screenshot"
			case len(settings.Actions) > 0:
				return "render.actions"
			}
			return ""
		},
		Fallback: cmp.Or(config.Browser, new(browser.Downloader)).Downloader,
	})}
}
