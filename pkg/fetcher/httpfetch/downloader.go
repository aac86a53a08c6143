// Package httpfetch is the HTTP downloader: HTTP/1.1 and HTTP/2, TLS, proxies, cookies,
// content codings and charsets, behind an address guard.
//
// A fetch is one request, and the server sees it once. net/http's Transport silently
// repeats requests, which breaks a site's delay and can send a POST twice, so this package
// keeps its own pool of connections. It speaks HTTP/1.1 on the calling goroutine, and
// HTTP/2 through net/http's single connections. It sends a request again only when
// the connection had closed before the server could take it, or the server has declined it.
//
// To accept a certificate with a negative serial number, as browsers do, a program needs
// "//go:debug x509negativeserial=1" above its main package's clause.
//
// To use the package alone, call Fetch.
package httpfetch

import (
	"cmp"
	"context"

	"golang.org/x/time/rate"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/cookies"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/guard"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/content"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/proxy"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Defaults of Config.
const (
	DefaultMaxIdle    = 1024
	DefaultBodyMemory = 64 << 20
)

// Config is what all sites of a Downloader share. The zero Config is safe.
type Config struct {
	// Guard says which private addresses may be reached; nil allows none.
	Guard *guard.Guard
	// Resolver defaults to the system's name servers, behind a cache that honours TTLs.
	Resolver Resolver
	// MaxIdle bounds the idle connections of all sites together. Negative keeps none.
	MaxIdle int
	// BodyMemory bounds the bytes that bodies over 64 KiB hold together while they are read.
	// Beyond it they go to temporary files, as any over 512 KiB does. Negative holds none.
	BodyMemory int64
	// ProxyProviders are the providers that a site's settings may name.
	ProxyProviders map[string]proxy.Provider
	// Environment, if set, has the proxies for requests whose task and site name none. The guard trusts them.
	Environment *proxy.Environment
	// Bandwidth, if set, is charged a token for each byte of a body as sent.
	// Time spent waiting for it counts against no deadline of a site.
	Bandwidth *rate.Limiter
}

// Downloader is a fetcher.Downloader for HTTP. Its sites share connections, DNS answers and TLS sessions.
type Downloader struct {
	config   Config
	pool     pool
	profiles tlsProfiles
	rotation proxy.Rotation
	http2    http2Transports
	issuers  issuerCache
	bodies   *content.Budget
}

// New returns a Downloader, which must be closed.
func New(config Config) *Downloader {
	if config.Resolver == nil {
		config.Resolver = CachingResolver(nil)
	}
	d := &Downloader{config: config, http2: newHTTP2Transports(config.Bandwidth != nil)}
	d.pool.maxIdle = cmp.Or(config.MaxIdle, DefaultMaxIdle)
	d.issuers.answers = newLRU[issuerSource, *issuerAnswer](mostIssuerURLs)
	d.bodies = content.NewBudget(cmp.Or(config.BodyMemory, DefaultBodyMemory))
	return d
}

// Open returns a site's fetcher, which is also a fetcher.ProxyRejecter. Nil
// settings are the defaults. An error is a *task.Error of kind settings, or fetcher.ErrOverloaded.
func (d *Downloader) Open(site fetcher.Site) (fetcher.PageFetcher, error) {
	if site.Settings == nil {
		site.Settings = new(fetcher.DefaultSettings())
	}
	f := &siteFetcher{Downloader: d, site: site}
	var err error
	if f.tls, err = d.profiles.get(site.Settings.TLS); err != nil {
		if exhausted(err) {
			return nil, d.overloaded(err)
		}
		return nil, settingsError(err)
	}
	if name := site.Settings.Proxy.Provider; name != "" {
		if f.proxies = d.config.ProxyProviders[name]; f.proxies == nil {
			return nil, settingsError(task.Errorf(task.KindSettings, "this worker has no proxy provider named %q", name))
		}
	} else if len(site.Settings.Proxy.URLs) > 0 {
		f.proxies = &d.rotation
	}
	return f, nil
}

// Close closes the idle connections, and each of the others when its fetch ends.
func (d *Downloader) Close() error {
	d.pool.close()
	return nil
}

// Fetch fetches one task and follows its redirects, with a cookie jar of its own. It neither
// waits nor retries, and does not read robots.txt. Nil settings are the defaults.
// Any whole response is a result, with its Outcome set; the caller closes it.
func Fetch(ctx context.Context, config Config, settings *fetcher.Settings, t *task.Task) (*task.FetchResult, error) {
	u, err := t.Validate()
	if err != nil {
		return nil, unsent(err, task.KindInvalid)
	}
	if settings == nil {
		settings = new(fetcher.DefaultSettings())
	}
	d := New(config)
	defer d.Close()
	f, err := d.Open(fetcher.Site{Name: u.Site(), Settings: settings})
	if err != nil {
		return nil, err
	}
	return settings.Do(ctx, f.Fetch, t, cookies.NewJar())
}

// siteFetcher holds no resources of its own, so a site costs one small allocation.
type siteFetcher struct {
	*Downloader
	site    fetcher.Site
	tls     *tlsProfile
	proxies proxy.Provider // nil for a site that is fetched directly
}

func (f *siteFetcher) Close() error { return nil }

func (f *siteFetcher) RejectProxy(name string) {
	if rejecter, ok := f.proxies.(proxy.Rejecter); ok && name != "" {
		rejecter.Reject(f.site, name)
	}
}
