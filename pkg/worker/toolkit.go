package worker

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/browser"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/guard"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/webdriver"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	siteIdle = time.Minute
	maxSites = 4096
)

// toolkit is a worker's downloaders and points, and what it has built of them for each site.
type toolkit struct {
	downloaders map[string]fetcher.Downloader
	// lacking says why a built-in downloader is missing.
	lacking  map[string]string
	registry *plugins.Registry
	sites    *fetcher.Cache[fetcher.Site, *siteKit]
}

func newToolkit(config Config) (*toolkit, error) {
	allowed, err := guard.New(config.AllowNets)
	if err != nil {
		return nil, err
	}
	k := &toolkit{registry: plugins.NewRegistry(), lacking: map[string]string{}}
	for name, factory := range config.Points {
		if err := k.registry.Register(name, factory); err != nil {
			return nil, err
		}
	}
	var bandwidth *rate.Limiter
	if limit := config.BytesPerSecond; limit > 0 {
		bandwidth = rate.NewLimiter(rate.Limit(limit), int(max(limit/10, 4096)))
	}
	web := httpfetch.New(httpfetch.Config{
		Guard: allowed, Resolver: config.Resolver, ProxyProviders: config.ProxyProviders, Bandwidth: bandwidth,
		MaxIdle: max(httpfetch.DefaultMaxIdle, config.Fetches),
	})
	k.sites = fetcher.NewCache[fetcher.Site, *siteKit](siteIdle, maxSites)
	k.downloaders = map[string]fetcher.Downloader{fetcher.HTTP: web}
	if err := k.addRenderers(config, web); err != nil {
		return nil, errors.Join(err, k.Close())
	}
	for name, downloader := range config.Downloaders {
		if !task.ValidName(name) {
			return nil, errors.Join(fmt.Errorf("%q cannot name a downloader: use %s", name, task.NameRule), k.Close())
		}
		if replaced := k.downloaders[name]; replaced != nil && name != fetcher.HTTP { // the renderers still use that one
			replaced.Close()
		}
		k.downloaders[name] = downloader
	}
	return k, nil
}

func (k *toolkit) addRenderers(config Config, web fetcher.Downloader) error {
	config.Script.HTTP, config.Browser.HTTP, config.WebDriver.HTTP = web, web, web
	k.downloaders[fetcher.Script] = script.New(config.Script)
	if chromium, err := browser.New(config.Browser); err == nil {
		k.downloaders[fetcher.Browser] = chromium
	} else if k.lacking[fetcher.Browser] = err.Error(); config.Browser.Path != "" {
		return err
	}
	if config.WebDriver.Endpoint == "" {
		k.lacking[fetcher.WebDriver] = "give its endpoint with --webdriver"
		return nil
	}
	remote, err := webdriver.New(config.WebDriver)
	if err == nil {
		k.downloaders[fetcher.WebDriver] = remote
	}
	return err
}

func (k *toolkit) names() []string { return slices.Sorted(maps.Keys(k.downloaders)) }

// leaseLimits gives each downloader twice the leases that it can work on at once, or else all.
func (k *toolkit) leaseLimits(all int) map[string]int {
	limits := map[string]int{}
	for name, downloader := range k.downloaders {
		limits[name] = all
		if bounded, ok := downloader.(interface{ Capacity() int }); ok {
			limits[name] = min(2*bounded.Capacity(), all)
		}
	}
	return limits
}

func (k *toolkit) missing(name string) *task.Error {
	message := "this worker has no downloader named " + name
	if why := k.lacking[name]; why != "" {
		message = "this worker lacks the " + name + " downloader: " + why
	}
	return &task.Error{Kind: task.KindSettings, Message: message, Unsent: true}
}

func (k *toolkit) Close() (err error) {
	k.sites.Close()
	for _, downloader := range k.downloaders {
		err = errors.Join(err, downloader.Close())
	}
	return err
}

// siteKit is what is built for a site. A change of settings makes a new one.
type siteKit struct {
	fetcher.Site
	toolkit *toolkit
	chain   *plugins.Chain
	robots  robotsShelf

	mu       sync.Mutex
	fetchers map[string]fetcher.PageFetcher
}

func (k *toolkit) site(site fetcher.Site) (*siteKit, func(), error) {
	return k.sites.Get(site, func() (*siteKit, error) {
		chain, err := k.registry.Build(site)
		return &siteKit{Site: site, toolkit: k, chain: chain, robots: robotsShelf{turn: make(chan struct{}, 1)}}, err
	})
}

// openSite returns the kit for a site's current settings.
func (w *Worker) openSite(name string) (kit *siteKit, release func(), err error) {
	settings, err := w.rules.settings(name)
	if err != nil {
		return nil, nil, err
	}
	return w.toolkit.site(fetcher.Site{Name: name, Settings: settings})
}

// fetcher opens the site with a downloader on first use.
func (s *siteKit) fetcher(downloader string) (fetcher.PageFetcher, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.fetchers[downloader]; f != nil {
		return f, nil
	}
	if s.toolkit.downloaders[downloader] == nil {
		return nil, s.toolkit.missing(downloader)
	}
	f, err := s.toolkit.downloaders[downloader].Open(s.Site)
	if errors.Is(err, fetcher.ErrOverloaded) {
		return nil, err
	} else if err != nil {
		return nil, task.AsError(err, task.KindSettings)
	}
	if s.fetchers == nil {
		s.fetchers = map[string]fetcher.PageFetcher{}
	}
	s.fetchers[downloader] = f
	return f, nil
}

func (s *siteKit) Close() error {
	err := s.chain.Close()
	for _, f := range s.fetchers {
		err = errors.Join(err, f.Close())
	}
	return err
}
