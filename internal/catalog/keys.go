package catalog

import (
	"net/netip"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// A token key names a set of rate tokens, and the health that goes with them. It is a site's name,
// or one of these forms that no host has.
const (
	serverPrefix = "#"
	budgetPrefix = "@"
	proxyInfix   = " through a proxy of job "
)

// TokenKey names the tokens that every request to a site needs.
func (c *Catalog) TokenKey(site string) string {
	if settings, _ := c.Settings(site); settings.Budget != "" && site != task.NoSite {
		return budgetPrefix + settings.Budget
	}
	return site
}

// HealthKey names the tokens whose health the answer to a task's request for u may change. That is
// TokenKey, unless the task's own proxy could forge the answer. Then the job has a set of its own,
// which the request needs too, so that a forged pause or Crawl-delay holds up no other job.
func (c *Catalog) HealthKey(job string, t *task.Task, u task.URL) string {
	key := c.TokenKey(u.Site())
	if t.Proxy == "" {
		return key
	}
	if settings, _ := c.Settings(u.Site()); settings.ProxyCanRead(t, u) {
		return c.ProxyKey(job, u.Site())
	}
	return key
}

// ProxyKey is the HealthKey of a job's tasks whose own proxy could forge a site's answers.
func (c *Catalog) ProxyKey(job, site string) string { return c.TokenKey(site) + proxyInfix + job }

// ServerKey names the places at a server's address.
func ServerKey(address netip.Addr) string { return serverPrefix + address.String() }

// Shared reports whether a key is that of a budget, which several sites share.
func Shared(key string) bool { return strings.HasPrefix(key, budgetPrefix) }

// Policy returns the rules for the tokens named key, of which site is a user.
func (c *Catalog) Policy(key, site string) scheduler.Policy {
	if site == task.NoSite {
		return scheduler.Policy{Policy: ratelimit.Policy{Concurrency: 8}, Downloader: fetcher.HTTP}
	}
	if strings.HasPrefix(key, serverPrefix) {
		return scheduler.Policy{} // each request brings its own limit
	}
	settings, _ := c.Settings(site)
	p := scheduler.Policy{Downloader: settings.Downloader}
	p.Delay, p.Concurrency = settings.Pace()
	if strings.Contains(key, proxyInfix) {
		p.Delay = 0 // the site's own token keeps it
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	p.Paused, p.NotBefore = c.paused[key], c.throttled[key]
	if !Shared(key) { // in a budget, each task is looked at by itself
		p.Held = c.held[site]
	}
	return p
}
