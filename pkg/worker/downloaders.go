package worker

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/time/rate"

	"github.com/fetchpoint/fetchpoint/internal/executor"
	"github.com/fetchpoint/fetchpoint/internal/web/resolver"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/auto"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/browser"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/guard"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/proxy"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/webdriver"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// openDownloaders sets up the built-in downloaders and points, and those that the config adds.
func openDownloaders(config Config) (*executor.Downloaders, error) {
	allowed, err := guard.New(config.AllowNets)
	if err != nil {
		return nil, err
	}
	names, err := newResolver(config)
	if err != nil {
		return nil, err
	}
	environment, err := proxy.FromEnvironment(os.Getenv)
	if err != nil {
		return nil, err
	}
	if environment != nil {
		config.Log.Info("using the environment's proxies: " + environment.String())
	}
	d := &executor.Downloaders{Points: plugins.NewRegistry(), Lacking: map[string]string{}}
	for name, factory := range config.Points {
		if err := d.Points.Register(name, factory); err != nil {
			return nil, err
		}
	}
	var bandwidth *rate.Limiter
	if limit := config.BytesPerSecond; limit > 0 {
		bandwidth = rate.NewLimiter(rate.Limit(limit), int(max(limit/10, 4096)))
	}
	web := httpfetch.New(httpfetch.Config{
		Guard: allowed, Resolver: names, Environment: environment, ProxyProviders: config.ProxyProviders, Bandwidth: bandwidth,
		MaxIdle: max(httpfetch.DefaultMaxIdle, config.Fetches),
	})
	d.ByName = map[string]fetcher.Downloader{fetcher.HTTP: web}
	if err := addRenderers(d, config, web); err != nil {
		return nil, errors.Join(err, closeDownloaders(d))
	}
	for name, downloader := range config.Downloaders {
		if !task.ValidName(name) {
			return nil, errors.Join(fmt.Errorf("%q cannot name a downloader: use %s", name, task.NameRule), closeDownloaders(d))
		}
		if replaced := d.ByName[name]; replaced != nil {
			d.Replaced = append(d.Replaced, replaced)
		}
		d.ByName[name] = downloader
	}
	return d, nil
}

func newResolver(config Config) (httpfetch.Resolver, error) {
	if len(config.DNS) == 0 {
		return config.Resolver, nil
	}
	if config.Resolver != nil {
		return nil, errors.New("a worker takes DNS or a Resolver, not both")
	}
	servers, err := resolver.ParseServers(config.DNS)
	if err != nil {
		return nil, fmt.Errorf("--dns: %w", err)
	}
	return resolver.New(resolver.Config{Servers: servers}), nil
}

func addRenderers(d *executor.Downloaders, config Config, web fetcher.Downloader) error {
	config.Script.HTTP, config.Browser.HTTP, config.WebDriver.HTTP = web, web, web
	chromium, err := browser.New(config.Browser)
	switch {
	case err == nil:
		d.ByName[fetcher.Browser] = chromium
	case config.Browser.Path != "":
		return err
	default:
		d.Lacking[fetcher.Browser] = err.Error()
	}
	config.Script.Browser = chromium
	engine := script.New(config.Script)
	d.ByName[fetcher.Script], d.ByName[fetcher.Auto] = engine, auto.New(auto.Config{HTTP: web, Script: engine, Browser: chromium})
	if config.WebDriver.Endpoint == "" {
		d.Lacking[fetcher.WebDriver] = "give its endpoint with --webdriver"
		return nil
	}
	remote, err := webdriver.New(config.WebDriver)
	if err == nil {
		d.ByName[fetcher.WebDriver] = remote
	}
	return err
}

func closeDownloaders(d *executor.Downloaders) (err error) {
	for _, downloader := range slices.AppendSeq(d.Replaced, maps.Values(d.ByName)) {
		err = errors.Join(err, downloader.Close())
	}
	return err
}
