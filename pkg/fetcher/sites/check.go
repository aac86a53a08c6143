package sites

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/fetchpoint/fetchpoint/internal/format/strictyaml"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The largest values that a setting may have.
const (
	maxConcurrency = 10_000
	maxCount       = 100_000
	maxRedirects   = 100
	maxDuration    = 365 * 24 * time.Hour
)

// checker keeps the first fault that it is told of, with the line where given has that setting.
type checker struct {
	given *yaml.Node
	fault error
}

func (c *checker) note(path string, err error) {
	if err != nil {
		c.noteAt(cmp.Or(strictyaml.Find(c.given, strings.SplitN(path, ".", 2)...), c.given), path, err)
	}
}

func (c *checker) noteAt(node *yaml.Node, path string, err error) {
	if err != nil && c.fault == nil {
		c.fault = strictyaml.Under(path, node, err)
	}
}

// checkLayer checks one entry of a file, which s holds on top of the default settings.
func checkLayer(pattern string, s *fetcher.Settings, given *yaml.Node, known Known) error {
	c := checker{given: given}
	c.references()
	c.values(s)
	c.request(s)
	if len(known.Downloaders) > 0 && strictyaml.Find(given, "downloader") != nil {
		c.note("downloader", oneOf("downloader", s.Downloader, known.Downloaders...))
	}
	for i, host := range s.AllowedHosts {
		var err error
		s.AllowedHosts[i], err = Pattern(host)
		c.note("allowed_hosts", err)
	}
	c.note("tls.key", require(s.TLS.Key == "" || s.TLS.Cert != "", "needs a cert"))
	if list := strictyaml.Find(given, "plugins"); list != nil {
		c.plugins(s.Plugins, strictyaml.Items(list), known.Plugins)
	}
	c.credentials(pattern, s)
	return c.fault
}

func (c *checker) values(s *fetcher.Settings) {
	c.note("delay", between(s.Delay, 0, maxDuration))
	c.note("concurrency", between(s.Concurrency, 1, maxConcurrency))
	c.note("server_concurrency", between(s.ServerConcurrency, 1, maxConcurrency))
	c.note("rate", between(s.Rate.Per, 0, maxDuration))
	c.note("robots", oneOf("value", s.Robots, fetcher.ObeyRobots, fetcher.IgnoreRobots))
	c.note("max_pause", between(s.MaxPause, 0, maxDuration))
	c.note("max_slowdown", between(s.MaxSlowdown, 0, maxDuration))
	c.note("give_up.unreachable", between(s.GiveUp.Unreachable, 0, maxDuration))
	c.note("give_up.throttled", between(s.GiveUp.Throttled, 0, maxDuration))
	c.note("budget", name(cmp.Or(s.Budget, "unset")))
	c.note("downloader", name(s.Downloader))
	for _, job := range s.CredentialsFor {
		c.note("credentials_for", name(job))
	}

	c.note("timeouts.connect", between(s.Timeouts.Connect, time.Millisecond, maxDuration))
	c.note("timeouts.header", between(s.Timeouts.Header, time.Millisecond, maxDuration))
	c.note("timeouts.idle", between(s.Timeouts.Idle, time.Millisecond, maxDuration))
	c.note("timeouts.total", between(s.Timeouts.Total, time.Millisecond, maxDuration))
	c.note("max_size", require(s.MaxSize > 0, "must be more than zero"))
	c.note("accept_status", require(len(s.AcceptStatus) > 0, "must list a status"))
	c.note("charset", charset(s.Charset))
	c.note("fallback_charset", charset(s.FallbackCharset))
	c.note("tls.min_version", oneOf("version", s.TLS.MinVersion, "1.0", "1.1", "1.2", "1.3"))
	c.note("redirects.max", between(s.Redirects.Max, 0, maxRedirects))

	c.note("retry.attempts", between(s.Retry.Attempts, 1, maxCount))
	c.note("retry.wait", between(s.Retry.Wait, 0, maxDuration))
	c.note("retry.max_wait", between(s.Retry.MaxWait, 0, maxDuration))
	for _, kind := range s.Retry.Kinds {
		c.note("retry.kinds", oneOf("kind", kind, task.Kinds...))
	}
	c.note("proxy.provider", name(cmp.Or(s.Proxy.Provider, "unset")))
	c.note("proxy.rest", between(s.Proxy.Rest, 0, maxDuration))

	c.note("extract", task.Extraction{Extract: s.Extract}.CheckExtraction())
	c.note("select", task.Extraction{Select: s.Select}.CheckExtraction())
	c.note("ignore", task.Extraction{Ignore: s.Ignore}.CheckExtraction())

	c.note("render.wait", oneOf("value", s.Render.Wait, fetcher.WaitLoad, fetcher.WaitIdle))
	for _, kind := range s.Render.Skip {
		c.note("render.skip", oneOf("resource", kind, "images", "fonts", "media"))
	}
	c.note("render.actions", task.CheckActions(s.Render.Actions))
	for _, cookie := range s.Render.Cookies {
		c.note("render.cookies", task.CheckCookie(cookie, ""))
	}
	c.note("render.timeout", between(s.Render.Timeout, time.Millisecond, maxDuration))
	c.note("render.max_memory", require(s.Render.MaxMemory > 0, "must be more than zero"))
	c.note("render.max_requests", between(s.Render.MaxRequests, 0, maxCount))
	c.note("render.parallel", between(s.Render.Parallel, 1, maxConcurrency))
}

// request checks what goes into a request. It runs again once secrets are filled in.
func (c *checker) request(s *fetcher.Settings) {
	c.note("user_agent", require(strings.TrimSpace(s.UserAgent) != "", "cannot be empty"))
	c.note("user_agent", task.CheckHeader("User-Agent", s.UserAgent))
	for _, header := range slices.Sorted(maps.Keys(s.Headers)) {
		c.noteEntry("headers", header, task.CheckHeader(header, s.Headers[header]))
	}
	for _, cookie := range slices.Sorted(maps.Keys(s.Cookies)) {
		c.noteEntry("cookies", cookie, task.CheckCookie(cookie, s.Cookies[cookie]))
	}
	for _, proxy := range s.Proxy.URLs {
		c.note("proxy.urls", require(proxy != "", "has an empty entry"))
		if !reference.MatchString(proxy) {
			c.note("proxy.urls", task.CheckProxy(proxy))
		}
	}
}

func (c *checker) noteEntry(mapping, key string, err error) {
	if err != nil && c.fault == nil {
		c.noteAt(cmp.Or(strictyaml.Find(c.given, mapping, key), c.given), mapping, err)
	}
}

func (c *checker) plugins(chain []fetcher.Plugin, nodes []*yaml.Node, known PluginChecker) {
	for i, plugin := range chain {
		c.noteAt(nodes[i], "plugins", name(plugin.Name))
		if known != nil && c.fault == nil {
			c.noteAt(nodes[i], "plugins."+plugin.Name, known.Check(plugin.Name, plugin.Options))
		}
	}
	c.note("plugins", require(hasPlugin(chain, "download"), "the list replaces the whole chain, so it must include download"))
}

func hasPlugin(chain []fetcher.Plugin, name string) bool {
	return slices.ContainsFunc(chain, func(p fetcher.Plugin) bool { return p.Name == name })
}

func require(ok bool, message string) error {
	if ok {
		return nil
	}
	return errors.New(message)
}

func between[T int | time.Duration](value, low, high T) error {
	switch {
	case value < low:
		return fmt.Errorf("must be at least %v", low)
	case value > high:
		return fmt.Errorf("must be at most %v", high)
	}
	return nil
}

func oneOf[T ~string](what string, value T, choices ...T) error {
	if slices.Contains(choices, value) {
		return nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return strictyaml.Unknown(what, string(value), names)
}

func name(text string) error {
	return require(task.ValidName(text), "a name is "+task.NameRule)
}

func charset(label string) error {
	if _, err := htmlindex.Get(cmp.Or(label, "utf-8")); err != nil {
		return fmt.Errorf("unknown charset %.40q", label)
	}
	return nil
}
