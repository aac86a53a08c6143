// Package auto is the downloader that fetches with HTTP, and renders only the pages that are empty
// shells or lack render.selector: with the script downloader if that gets them right, or else with a browser.
package auto

import (
	"cmp"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/browser"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script"
)

// Config sets up the downloader. The caller closes all three.
type Config struct {
	// HTTP makes every request.
	HTTP   fetcher.Downloader
	Script *script.Downloader
	// Browser may be nil. A page that needs one then fails.
	Browser *browser.Downloader
}

// Downloader is a fetcher.Downloader.
type Downloader struct{ *render.Auto }

// New returns a downloader that shares the engines of those in config.
func New(config Config) *Downloader {
	return &Downloader{render.NewAuto(config.HTTP, config.Script.Downloader, cmp.Or(config.Browser, new(browser.Downloader)).Downloader)}
}
