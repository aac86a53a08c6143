// Package proxy chooses the proxy that a request leaves by, and opens tunnels
// through HTTP, HTTPS and SOCKS5 proxies.
package proxy

import (
	"cmp"
	"context"
	"net"
	"net/url"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Provider lends proxies. It serves many requests at once. The address guard trusts its proxies.
type Provider interface {
	// Lend picks the proxy for one request: an http, https or socks5 URL, with
	// any credentials. With an error or a nil URL the request fails; it never goes direct.
	Lend(ctx context.Context, r Request) (*url.URL, error)
	// Return is called exactly once for each proxy lent, however the request ended.
	Return(r Request, proxy *url.URL, outcome Outcome)
}

// Rejecter is a Provider that is told when a site has banned a proxy, which shows only after Return.
type Rejecter interface {
	// Reject takes the proxy's Name.
	Reject(site fetcher.Site, name string)
}

// Request is what a proxy is wanted for. Task.State.LastProxy names the proxy of the previous try.
type Request struct {
	Site fetcher.Site
	Task *task.Task
}

// Outcome is what a request showed about its proxy.
type Outcome string

// The values of Outcome.
const (
	// Worked means that a response came, whatever its status.
	Worked Outcome = "worked"
	// Failed means that the proxy could not be reached, or refused its credentials.
	Failed Outcome = "failed"
	// Unanswered means that the proxy was reached, but no response came from the site.
	Unanswered Outcome = "unanswered"
	// Untried means that the request was refused or cancelled, and showed nothing.
	Untried Outcome = "untried"
)

// Parse reads a proxy's URL. Its error does not quote it.
func Parse(raw string) (*url.URL, error) {
	if err := task.CheckProxy(cmp.Or(raw, "none")); err != nil {
		return nil, err
	}
	return url.Parse(raw)
}

// Name returns a proxy's URL without credentials, as results show it.
func Name(proxy *url.URL) string { return proxy.Scheme + "://" + proxy.Host }

// Address returns the host and port to dial.
func Address(proxy *url.URL) string {
	port := proxy.Port()
	switch {
	case port != "":
	case proxy.Scheme == "http":
		port = "80"
	case proxy.Scheme == "https":
		port = "443"
	default:
		port = "1080"
	}
	return net.JoinHostPort(proxy.Hostname(), port)
}
