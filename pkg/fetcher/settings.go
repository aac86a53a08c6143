package fetcher

import (
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// DefaultUserAgent says who we are. Its first word is the name looked for in robots.txt.
const DefaultUserAgent = "Fetchpoint/1 (+https://github.com/fetchpoint/fetchpoint)"

// Settings are everything that can be set for a site. docs/settings.md describes each.
type Settings struct {
	Delay       time.Duration `yaml:"delay"`
	Concurrency int           `yaml:"concurrency"`
	Rate        Rate          `yaml:"rate"`
	// ServerConcurrency bounds the requests to the site's address, through all of its names. A higher Concurrency raises it.
	ServerConcurrency int `yaml:"server_concurrency"`
	// Budget names a set of tokens that this site shares with others.
	Budget string     `yaml:"budget"`
	Robots RobotsMode `yaml:"robots"`
	// MaxPause caps Retry-After and Crawl-delay, and MaxSlowdown what errors add to the delay.
	MaxPause    time.Duration `yaml:"max_pause"`
	MaxSlowdown time.Duration `yaml:"max_slowdown"`
	GiveUp      GiveUp        `yaml:"give_up"`

	Downloader string            `yaml:"downloader"`
	UserAgent  string            `yaml:"user_agent"`
	Headers    map[string]string `yaml:"headers"`
	Cookies    map[string]string `yaml:"cookies"`
	// CredentialsFor limits the site's credentials to these jobs; empty means all.
	CredentialsFor []string `yaml:"credentials_for"`
	CookieJar      bool     `yaml:"cookie_jar"`
	// RevealCookies leaves the values of Set-Cookie in results.
	RevealCookies bool `yaml:"reveal_cookies"`

	Timeouts     Timeouts  `yaml:"timeouts"`
	MaxSize      ByteSize  `yaml:"max_size"`
	MaxWireSize  ByteSize  `yaml:"max_wire_size"` // zero means MaxSize
	AcceptStatus StatusSet `yaml:"accept_status"`
	// AllowedHosts, when not empty, lists the hosts and *.suffixes that a task of this site may reach.
	AllowedHosts []string `yaml:"allowed_hosts"`

	Charset         string `yaml:"charset"`
	FallbackCharset string `yaml:"fallback_charset"`
	Binary          bool   `yaml:"binary"`
	Compression     bool   `yaml:"compression"`
	HTTPS           bool   `yaml:"https"`

	TLS       TLS       `yaml:"tls"`
	Redirects Redirects `yaml:"redirects"`
	Retry     Retry     `yaml:"retry"`
	Proxy     Proxy     `yaml:"proxy"`
	Render    Render    `yaml:"render"`
	Plugins   []Plugin  `yaml:"plugins"`

	// Extract, Select and Ignore stand in for those of a task that has none.
	Extract []task.Content    `yaml:"extract"`
	Select  map[string]string `yaml:"select"`
	Ignore  []string          `yaml:"ignore"`
}

// Extraction returns what to take from the site's pages.
func (s *Settings) Extraction() task.Extraction {
	return task.Extraction{Extract: s.Extract, Select: s.Select, Ignore: s.Ignore}
}

// RobotsMode says whether robots.txt applies.
type RobotsMode string

// The values of RobotsMode.
const (
	ObeyRobots   RobotsMode = "obey"
	IgnoreRobots RobotsMode = "ignore"
)

// GiveUp is how long a site may be in trouble before its tasks end.
type GiveUp struct {
	Unreachable time.Duration `yaml:"unreachable"`
	Throttled   time.Duration `yaml:"throttled"`
	// A time that is not fixed is only the longest wait: a host that has never worked is given up sooner.
	// Site settings fix the times that they name.
	UnreachableFixed bool `yaml:"-"`
	ThrottledFixed   bool `yaml:"-"`
}

// Timeouts bound one request. Connect covers DNS, the proxy and TLS.
type Timeouts struct {
	Connect time.Duration `yaml:"connect"`
	Header  time.Duration `yaml:"header"`
	Idle    time.Duration `yaml:"idle"`
	Total   time.Duration `yaml:"total"`
}

// TLS settings. CA, Cert and Key are each PEM text, or the path of a PEM file on the worker.
type TLS struct {
	CA         string `yaml:"ca"`
	Cert       string `yaml:"cert"`
	Key        string `yaml:"key"`
	MinVersion string `yaml:"min_version"` // "1.0" to "1.3"
	SkipVerify bool   `yaml:"skip_verify"`
}

// Redirects says whether and how redirects are followed.
type Redirects struct {
	Follow bool `yaml:"follow"`
	Max    int  `yaml:"max"`
	// KeepPost keeps a POST and its body through 301 and 302.
	KeepPost bool `yaml:"keep_post"`
}

// Retry says which failures are tried again. Attempts counts the first try too.
type Retry struct {
	Attempts int           `yaml:"attempts"`
	Kinds    []task.Kind   `yaml:"kinds"`
	Statuses StatusSet     `yaml:"statuses"`
	Wait     time.Duration `yaml:"wait"`
	MaxWait  time.Duration `yaml:"max_wait"`
}

// Proxy settings. With neither URLs nor a Provider, requests go direct.
type Proxy struct {
	URLs []string `yaml:"urls"`
	// Provider names a ProxyProvider registered with the worker, in place of the built-in rotation.
	Provider string `yaml:"provider"`
	// Sticky keeps a job on one proxy for as long as that proxy works.
	Sticky bool `yaml:"sticky"`
	// Rest is how long a proxy that failed is left out.
	Rest time.Duration `yaml:"rest"`
}

// Render settings apply to the downloaders that run scripts.
type Render struct {
	Wait WaitFor `yaml:"wait"`
	// Selector, when set, must match before the page counts as rendered.
	Selector string `yaml:"selector"`
	// Actions are the steps that a browser takes once the page has loaded.
	Actions []task.Action `yaml:"actions"`
	// Cookies names those of the site's and the task's cookies that scripts may see.
	Cookies []string `yaml:"cookies"`
	// Skip lists kinds of resource not to load: images, fonts, media.
	Skip       []string      `yaml:"skip"`
	Screenshot bool          `yaml:"screenshot"`
	Timeout    time.Duration `yaml:"timeout"`
	MaxMemory  ByteSize      `yaml:"max_memory"`
	// MaxRequests and Parallel bound one page's sub-requests.
	MaxRequests int `yaml:"max_requests"`
	Parallel    int `yaml:"parallel"`
}

// WaitFor is the moment at which a rendered page is taken.
type WaitFor string

// The values of WaitFor.
const (
	WaitLoad WaitFor = "load"
	WaitIdle WaitFor = "idle"
)

// DefaultSettings returns the settings of a site that nobody configured.
func DefaultSettings() Settings {
	return Settings{
		Delay: 200 * time.Millisecond, Concurrency: 1, ServerConcurrency: 16, Robots: ObeyRobots,
		MaxPause: time.Hour, MaxSlowdown: 5 * time.Second,
		GiveUp:     GiveUp{Unreachable: 10 * time.Minute, Throttled: time.Hour},
		Downloader: HTTP, UserAgent: DefaultUserAgent, CookieJar: true,
		Timeouts: Timeouts{Connect: 10 * time.Second, Header: 30 * time.Second, Idle: 30 * time.Second, Total: 2 * time.Minute},
		MaxSize:  defaultMaxSize, AcceptStatus: StatusSet{{200, 299}},
		Compression: true, HTTPS: true,
		TLS:       TLS{MinVersion: "1.2"},
		Redirects: Redirects{Follow: true, Max: 10},
		Retry: Retry{
			Attempts: 3, Wait: time.Second, MaxWait: time.Minute,
			Kinds: []task.Kind{
				task.KindTimeout, task.KindReset, task.KindTruncated, task.KindProxy, task.KindBanned, task.KindSettings,
			},
			Statuses: StatusSet{{408, 408}, {500, 500}, {502, 502}, {504, 504}},
		},
		Proxy:   Proxy{Rest: 30 * time.Second},
		Render:  Render{Wait: WaitIdle, Timeout: 30 * time.Second, MaxMemory: 512 << 20, MaxRequests: 200, Parallel: 6},
		Plugins: []Plugin{{Name: "download"}},
	}
}
