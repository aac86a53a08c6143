package proxy

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Environment is the proxies that the variables http_proxy, https_proxy, all_proxy and no_proxy
// name, read as curl reads them. So loopback is no exception, unless no_proxy lists it.
// A nil *Environment has no proxy.
type Environment struct {
	http, https *url.URL
	noProxy     string
	domains     []string
	networks    []netip.Prefix
}

// FromEnvironment reads the variables through getenv, such as os.Getenv. It returns nil if they
// send nothing through a proxy. An error names the variable, but does not quote it.
func FromEnvironment(getenv func(name string) string) (*Environment, error) {
	e := &Environment{noProxy: cmp.Or(getenv("no_proxy"), getenv("NO_PROXY"))}
	if strings.TrimSpace(e.noProxy) == "*" {
		return nil, nil
	}
	var err error
	// HTTP_PROXY is not read, as under CGI a request's Proxy header sets it.
	if e.http, err = firstProxy(getenv, "http_proxy", "all_proxy", "ALL_PROXY"); err != nil {
		return nil, err
	}
	if e.https, err = firstProxy(getenv, "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"); err != nil {
		return nil, err
	}
	if e.http == nil && e.https == nil {
		return nil, nil
	}
	for _, entry := range strings.FieldsFunc(e.noProxy, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		e.exempt(entry)
	}
	return e, nil
}

func firstProxy(getenv func(string) string, names ...string) (*url.URL, error) {
	for _, name := range names {
		value := strings.TrimSpace(getenv(name))
		if value == "" {
			continue
		}
		if !strings.Contains(value, "://") {
			value = "http://" + value
		}
		proxy, err := Parse(value)
		if err != nil {
			return nil, fmt.Errorf("the variable %s: %w", name, err)
		}
		if proxy.Port() == "" && proxy.Scheme == "http" {
			proxy.Host = net.JoinHostPort(proxy.Hostname(), "1080") // curl's default
		}
		if _, port, _ := net.SplitHostPort(Address(proxy)); !validPort(port) {
			return nil, fmt.Errorf("the variable %s: a proxy's port is from 1 to 65535", name)
		}
		return proxy, nil
	}
	return nil, nil
}

func validPort(digits string) bool {
	port, err := strconv.ParseUint(digits, 10, 16)
	return err == nil && port > 0
}

// exempt takes one entry of no_proxy. One of no known form matches nothing, since other programs have other forms.
func (e *Environment) exempt(entry string) {
	if network, err := netip.ParsePrefix(entry); err == nil {
		e.networks = append(e.networks, network)
	} else if addr, err := netip.ParseAddr(strings.Trim(entry, "[]")); err == nil {
		e.networks = append(e.networks, netip.PrefixFrom(addr, addr.BitLen()))
	} else if domain := strings.Trim(entry, "."); domain != "" {
		e.domains = append(e.domains, strings.ToLower(domain))
	}
}

// For returns the proxy for a URL, which must not be changed, or nil to go direct.
func (e *Environment) For(u task.URL) *url.URL {
	switch {
	case e == nil || e.exempts(u.Site()):
		return nil
	case u.Scheme == "https":
		return e.https
	}
	return e.http
}

// exempts looks nothing up: a network matches only a host that is written as an address.
func (e *Environment) exempts(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return slices.ContainsFunc(e.networks, func(network netip.Prefix) bool { return network.Contains(addr) })
	}
	return slices.ContainsFunc(e.domains, func(domain string) bool {
		labels, within := strings.CutSuffix(host, domain)
		return within && (labels == "" || strings.HasSuffix(labels, "."))
	})
}

// String describes the proxies without their credentials.
func (e *Environment) String() string {
	route := func(proxy *url.URL) string {
		if proxy == nil {
			return "direct"
		}
		return "through " + Name(proxy)
	}
	text := "http " + route(e.http) + ", https " + route(e.https)
	if e.noProxy != "" {
		text += ", except for " + e.noProxy
	}
	return text
}
