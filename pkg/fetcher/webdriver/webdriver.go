// Package webdriver is the downloader that renders pages in a Chrome behind a W3C
// WebDriver endpoint, such as chromedriver or Selenium Grid.
package webdriver

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
)

// Config sets up the downloader.
type Config struct {
	// HTTP makes every request. The caller closes it.
	HTTP fetcher.Downloader
	// Endpoint is the WebDriver URL, such as http://127.0.0.1:9515. It may hold credentials.
	Endpoint string
	// Sessions is how many pages are rendered at once, each in a new session. The default is 1.
	Sessions int
	// ProxyListen is where the browser's traffic comes back to us: 127.0.0.1:0 by default, which
	// suits only an endpoint on this machine. Each session takes a port, counting up from the one given.
	ProxyListen string
	// ProxyAdvertise is the host, or host and first port, by which the browser reaches ProxyListen.
	ProxyAdvertise string
}

// Downloader is a fetcher.Downloader with a Capacity.
type Downloader struct {
	*render.Downloader
	client *http.Client
}

// New checks the configuration. It first calls the endpoint when a page needs it.
func New(config Config) (*Downloader, error) {
	g, err := newGrid(config)
	if err != nil {
		return nil, err
	}
	return &Downloader{client: g.client, Downloader: render.New(render.Config{
		Name: fetcher.WebDriver, HTTP: config.HTTP, Capacity: max(config.Sessions, 1),
		Start: g.startSession, Unsupported: unsupported,
	})}, nil
}

// Close ends the running sessions. It leaves the HTTP downloader open.
func (d *Downloader) Close() error {
	defer d.client.CloseIdleConnections()
	return d.Downloader.Close()
}

func unsupported(settings *fetcher.Render) string {
	switch {
	case len(settings.Skip) > 0:
		return "render.skip"
	case settings.MaxMemory != fetcher.DefaultSettings().Render.MaxMemory:
		return "render.max_memory"
	}
	return ""
}

// grid is an endpoint, and the way back from its browsers.
type grid struct {
	client            *http.Client
	endpoint          *url.URL
	local             bool
	listen, advertise hostPort
}

// hostPort is the first of a run of ports. Port zero means whichever is bound.
type hostPort struct {
	host string
	port int
}

func (a hostPort) portFor(slot, bound int) int {
	if a.port == 0 {
		return bound
	}
	return a.port + slot
}

func parseHostPort(text string) (hostPort, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return hostPort{host: strings.Trim(text, "[]")}, nil // a host alone
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return hostPort{}, fmt.Errorf("the WebDriver proxy address %q has no valid port", text)
	}
	return hostPort{host, int(number)}, nil
}

func newGrid(config Config) (*grid, error) {
	endpoint, err := url.Parse(config.Endpoint)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("the WebDriver endpoint must be an http or https URL")
	}
	g := &grid{client: &http.Client{Transport: &http.Transport{}}, endpoint: endpoint}
	address, _ := netip.ParseAddr(endpoint.Hostname())
	g.local = address.IsLoopback() || endpoint.Hostname() == "localhost"
	if !g.local && config.ProxyListen == "" {
		return nil, errors.New("a WebDriver endpoint on another machine needs a proxy address to listen on that its browsers can reach")
	}
	if g.listen, err = parseHostPort(cmp.Or(config.ProxyListen, "127.0.0.1:0")); err != nil {
		return nil, err
	}
	if g.advertise, err = parseHostPort(config.ProxyAdvertise); err != nil {
		return nil, err
	}
	g.advertise.host = cmp.Or(g.advertise.host, g.listen.host)
	if address, _ := netip.ParseAddr(g.advertise.host); g.advertise.host == "" || address.IsUnspecified() {
		return nil, errors.New("a WebDriver proxy that listens on every address needs a host to advertise")
	}
	if g.advertise.port != 0 && g.listen.port == 0 {
		return nil, errors.New("a WebDriver proxy that advertises a port must listen on a fixed one")
	}
	return g, nil
}
