package fetcher

import (
	"slices"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Permits checks a URL against AllowedHosts and the HTTPS switch.
func (s *Settings) Permits(u task.URL) *task.Error {
	site := u.Site()
	matches := func(pattern string) bool {
		suffix, wild := strings.CutPrefix(pattern, "*")
		return pattern == site || wild && strings.HasSuffix(site, suffix)
	}
	switch {
	case u.Scheme == "https" && !s.HTTPS:
		return &task.Error{Kind: task.KindNotAllowed, Message: "the site's settings turn https off", Unsent: true}
	case len(s.AllowedHosts) > 0 && !slices.ContainsFunc(s.AllowedHosts, matches):
		return &task.Error{Kind: task.KindNotAllowed, Message: site + " is not in allowed_hosts", Unsent: true}
	}
	return nil
}

// Trusts reports whether a job may use the site's credentials. If not, its requests are Anonymous.
func (s *Settings) Trusts(job string) bool {
	return len(s.CredentialsFor) == 0 || slices.Contains(s.CredentialsFor, job)
}

// ProxyCanRead reports whether a request for u goes through a proxy of the task's own that can read it,
// and so forge its answer. Such a proxy is chosen by whoever made the task, and not by the site's operator.
func (s *Settings) ProxyCanRead(t *task.Task, u task.URL) bool {
	return t.Proxy != "" && (u.Scheme != "https" || s.TLS.SkipVerify)
}

// HasCredentials reports whether a task's request carries any credentials, its own or the site's.
func (s *Settings) HasCredentials(t *task.Task) bool {
	own := len(t.Cookies) > 0 || task.WithoutCredentials(t.URL) != t.URL || hasPrivateHeader(t.Headers)
	login := slices.ContainsFunc(s.Plugins, func(p Plugin) bool { return p.Name == "login" })
	return own || s.Trusts(t.Job) && (len(s.Cookies) > 0 || s.TLS.Cert != "" || login || hasPrivateHeader(s.Headers))
}

func hasPrivateHeader[V string | task.Strings](headers map[string]V) bool {
	for name := range headers {
		if !task.PublicHeader(name) && name != "Referer" { // which a crawl adds
			return true
		}
	}
	return false
}

const (
	defaultMaxSize ByteSize = 32 << 20
	// sitemapMaxSize has room for the 50 MiB that the protocol allows.
	sitemapMaxSize ByteSize = 64 << 20
)

// MaxSizeFor is the cap on the body of a task's answer.
func (s *Settings) MaxSizeFor(t *task.Task) ByteSize {
	if t.Sitemap && s.MaxSize == defaultMaxSize {
		return sitemapMaxSize
	}
	return s.MaxSize
}
