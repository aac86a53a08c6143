// Package browser is the downloader that renders pages in headless Chromium.
package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
)

// Config sets up the downloader.
type Config struct {
	// HTTP makes every request. The caller closes it.
	HTTP fetcher.Downloader
	// Path is Chromium's executable. By default it is looked for on PATH.
	Path string
	// Tabs is how many pages are rendered at once: by default one a core, up to four.
	// Each has a Chromium of its own, so that a crash costs only one page.
	Tabs int
}

// Downloader is a fetcher.Downloader with a Capacity.
type Downloader struct{ *render.Downloader }

// ErrNotFound means that this machine has no Chromium.
var ErrNotFound = errors.New("the browser downloader needs Chromium or Chrome")

// New finds Chromium, and starts it when the first page needs it.
func New(config Config) (*Downloader, error) {
	path, err := find(config.Path)
	if err != nil {
		return nil, err
	}
	return &Downloader{render.New(render.Config{
		Name: fetcher.Browser, HTTP: config.HTTP, Capacity: cmp.Or(max(config.Tabs, 0), min(runtime.GOMAXPROCS(0), 4)),
		Start: func(ctx context.Context, _ int) (render.Engine, error) { return launch(ctx, path) },
	})}, nil
}

var usualNames = []string{
	"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome",
	"chromium-headless-shell", "chrome-headless-shell",
	"/Applications/Chromium.app/Contents/MacOS/Chromium",
	"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	`C:\Program Files\Google\Chrome\Application\chrome.exe`,
}

func find(given string) (string, error) {
	if given != "" {
		path, err := exec.LookPath(given)
		if err != nil {
			return "", fmt.Errorf("%w: %w", ErrNotFound, err)
		}
		return path, nil
	}
	for _, name := range usualNames {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%w, and none is on PATH: install one, or give its path", ErrNotFound)
}
