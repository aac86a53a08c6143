package executor

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	siteIdle = time.Minute
	maxSites = 4096
)

// Downloaders are a worker's downloaders and points.
type Downloaders struct {
	ByName map[string]fetcher.Downloader
	// Replaced are built-in downloaders whose names others have taken. The rest may still use them.
	Replaced []fetcher.Downloader
	// Lacking says why a built-in downloader is missing.
	Lacking map[string]string
	Points  *plugins.Registry
}

func (d *Downloaders) missing(name string) *task.Error {
	message := "this worker has no downloader named " + name
	if why := d.Lacking[name]; why != "" {
		message = "this worker lacks the " + name + " downloader: " + why
	}
	return &task.Error{Kind: task.KindSettings, Message: message, Unsent: true}
}

// siteRuntime is what a worker builds for a site on first use. A change of settings makes a new one.
type siteRuntime struct {
	fetcher.Site
	downloaders *Downloaders
	chain       *plugins.Chain
	// served is set once the site has served this worker a page.
	served atomic.Bool
	// delayRestored is the RecoveryEnd after which the site's Crawl-delay was last looked up in NATS.
	delayRestored atomic.Int64

	mu       sync.Mutex
	fetchers map[string]fetcher.PageFetcher
}

// openSite returns the runtime for a site's current settings.
func (x *Executor) openSite(name string) (_ *siteRuntime, release func(), _ error) {
	settings, err := x.Catalog.Settings(name)
	if err != nil {
		return nil, nil, err
	}
	site := fetcher.Site{Name: name, Settings: settings}
	return x.sites.Get(site, func() (*siteRuntime, error) {
		chain, err := x.Downloaders.Points.Build(site)
		return &siteRuntime{Site: site, downloaders: x.Downloaders, chain: chain}, err
	})
}

// fetcher opens the site with a downloader on first use.
func (s *siteRuntime) fetcher(name string) (fetcher.PageFetcher, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.fetchers[name]; f != nil {
		return f, nil
	}
	downloader := s.downloaders.ByName[name]
	if downloader == nil {
		return nil, observed(lifecycle.Permanent(s.downloaders.missing(name)))
	}
	f, err := downloader.Open(s.Site)
	if errors.Is(err, fetcher.ErrOverloaded) {
		return nil, err
	} else if err != nil {
		return nil, task.AsError(err, task.KindSettings)
	}
	if s.fetchers == nil {
		s.fetchers = map[string]fetcher.PageFetcher{}
	}
	s.fetchers[name] = f
	return f, nil
}

// rejectProxy rests a proxy that the site has banned.
func (s *siteRuntime) rejectProxy(proxy string) {
	f, _ := s.fetcher(fetcher.HTTP) // without one, there is no rotation to tell
	if rejecter, ok := f.(fetcher.ProxyRejecter); ok {
		rejecter.RejectProxy(proxy)
	}
}

func (s *siteRuntime) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.chain.Close()
	for _, f := range s.fetchers {
		err = errors.Join(err, f.Close())
	}
	return err
}
