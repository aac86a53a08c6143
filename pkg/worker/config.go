package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/browser"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/proxy"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/webdriver"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// NATS says how to reach NATS.
type NATS = broker.Config

// Redis says how to reach Redis.
type Redis = scheduler.RedisConfig

// The defaults of Config.
const (
	DefaultLease = scheduler.DefaultLease
	DefaultGrace = 30 * time.Second
)

// Config sets a worker up. Only NATS and Redis are required.
type Config struct {
	NATS  NATS
	Redis Redis
	// Embedded, if set, takes the place of Redis.
	Embedded *Embedded
	// Lease is how long a silent worker keeps its tokens. All of a fleet's workers need the same.
	Lease time.Duration

	// Fetches is a hard cap on the requests in progress. With zero, their number follows the machine's
	// memory, file descriptors and cores, and those that wait on silent hosts hold up no others.
	Fetches int
	// RequestsPerSecond and BytesPerSecond cap this worker, across all sites. Zero is no cap.
	RequestsPerSecond float64
	BytesPerSecond    int64
	// Crowded, if set, is asked before taking more work, and must not block.
	Crowded func() bool
	// Grace is how long fetches may go on once the worker is told to stop.
	Grace time.Duration

	// AllowNets opens private networks: CIDRs, addresses or "loopback".
	AllowNets []string
	// DNS names the name servers to ask in place of the system's: addresses, each with an optional port.
	DNS []string
	// Resolver, if set, does all look-ups. It cannot be combined with DNS.
	Resolver httpfetch.Resolver
	// Secrets looks up the variables that site settings refer to. It defaults to os.LookupEnv.
	Secrets func(name string) (string, bool)
	// Defaults are the settings that the stored ones build on. They default to fetcher.DefaultSettings.
	Defaults *fetcher.Settings
	// Sites, if not nil, is used in place of the stored site settings.
	Sites map[string]sites.Layer

	// Points, Downloaders and ProxyProviders add to the built-in ones, under the names that site settings use.
	Points         map[string]plugins.Factory
	Downloaders    map[string]fetcher.Downloader
	ProxyProviders map[string]proxy.Provider
	// The worker fills in the HTTP field of these. It has the browser if it finds Chromium,
	// and WebDriver if that has an Endpoint.
	Script    script.Config
	Browser   browser.Config
	WebDriver webdriver.Config

	// Stored, if set, hears of each result once it is stored. It must not block or keep the page.
	Stored func(*task.FetchResult)
	Log    *slog.Logger
}

// Embedded makes a worker the only one of its fleet. It keeps the schedule in memory, and fails a task that it cannot do.
type Embedded struct {
	// Resumed makes each site wait out its delay first, as an earlier run may just have asked it.
	Resumed bool
	// StoredSites lets the stored site settings replace entries of Config.Sites.
	StoredSites bool
	// Answered, if set, names the tasks for which that run stored a result. They are skipped.
	Answered func(job, resultID string) bool
	// Admit, if set, waits until there is room for a result of about so many bytes. done is called once it is stored.
	Admit func(ctx context.Context, bytes int64) (done func(), err error)
	// Offer, if set, sees each result before it is stored, and says whether to store it without its page's body.
	Offer func(*task.FetchResult) (leaveOut bool)
	// KeepInflated has pages keep their inflated form until then.
	KeepInflated bool
}

func (c Config) withDefaults() (Config, error) {
	if c.Fetches < 0 || c.RequestsPerSecond < 0 || c.BytesPerSecond < 0 || c.Grace < 0 {
		return c, errors.New("a worker's limits cannot be negative")
	}
	if c.Lease != 0 && c.Lease < time.Second {
		return c, errors.New("a lease is at least 1s")
	}
	c.Grace, c.Lease = cmp.Or(c.Grace, DefaultGrace), cmp.Or(c.Lease, DefaultLease)
	c.Log = cmp.Or(c.Log, slog.Default())
	c.NATS.Log = cmp.Or(c.NATS.Log, c.Log)
	if c.Secrets == nil {
		c.Secrets = os.LookupEnv
	}
	if c.Defaults == nil {
		c.Defaults = new(fetcher.DefaultSettings())
	}
	return c, nil
}

// ConfigError is a mistake in a Config, as opposed to a server that cannot be reached.
type ConfigError struct{ error }

func (e ConfigError) Unwrap() error { return e.error }
