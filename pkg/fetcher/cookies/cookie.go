package cookies

import (
	"net/http"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	maxPairBytes = 4096
	maxPathBytes = 1024
	maxLifetime  = 400 * 24 * 60 * 60 // seconds, as in browsers
	longAgo      = 1
)

type flags byte

const (
	hostOnly flags = 1 << iota
	secure
	httpOnly
)

type cookie struct {
	name, value, domain, path string
	// expires is in Unix seconds, and zero for a cookie that lasts as long as its job.
	expires int64
	flags   flags
}

// parse reads a Set-Cookie line from u, and reports whether u may set that cookie.
func parse(u task.URL, line string, now time.Time) (cookie, bool) {
	// net/http refuses values that browsers keep, such as JSON, so it gets only the attributes.
	pair, rest, _ := strings.Cut(line, ";")
	name, value, named := strings.Cut(pair, "=")
	c := cookie{name: strings.Trim(name, " \t"), value: strings.Trim(value, " \t")}
	attributes, err := http.ParseSetCookie("a=b;" + rest)
	if err != nil || !named {
		return c, false
	}
	c.expires = expiry(attributes.MaxAge, expiresAttribute(rest), now.Unix())
	if c.path = attributes.Path; !strings.HasPrefix(c.path, "/") {
		c.path = u.Path()[:max(strings.LastIndexByte(u.Path(), '/'), 1)]
	}
	if attributes.Secure {
		c.flags |= secure
	}
	if attributes.HttpOnly {
		c.flags |= httpOnly
	}
	return c, c.scope(u.Site(), attributes.Domain) && c.wellFormed() && c.keepsPrefixRules() &&
		(!attributes.Secure || u.Scheme == "https")
}

// scope sets the domain, which must lie between the host and its registrable domain.
func (c *cookie) scope(host, attribute string) bool {
	if c.domain = strings.ToLower(strings.TrimPrefix(attribute, ".")); c.domain == "" {
		c.domain = host
		c.flags |= hostOnly
	}
	return within(host, c.domain) && within(c.domain, Domain(host))
}

func (c *cookie) wellFormed() bool {
	return len(c.name)+len(c.value) <= maxPairBytes && len(c.path) <= maxPathBytes && task.CheckCookie(c.name, c.value) == nil
}

func (c *cookie) keepsPrefixRules() bool {
	name := strings.ToLower(c.name)
	if strings.HasPrefix(name, "__host-") {
		return c.is(secure) && c.is(hostOnly) && c.path == "/"
	}
	return c.is(secure) || !strings.HasPrefix(name, "__secure-")
}

func expiry(maxAge int, date time.Time, now int64) int64 {
	switch {
	case maxAge < 0:
		return longAgo
	case maxAge > 0:
		return now + int64(min(maxAge, maxLifetime))
	case date.IsZero():
		return 0
	}
	return min(max(date.Unix(), longAgo), now+maxLifetime)
}

func (c *cookie) is(f flags) bool { return c.flags&f != 0 }

func (c *cookie) expired(now time.Time) bool { return c.expires != 0 && c.expires <= now.Unix() }

func (c *cookie) size() int { return len(c.name) + len(c.value) + len(c.domain) + len(c.path) }

func (c *cookie) appliesTo(u task.URL) bool {
	below, inPath := strings.CutPrefix(u.Path(), c.path)
	return inPath && (below == "" || below[0] == '/' || strings.HasSuffix(c.path, "/")) &&
		c.goesTo(u.Site()) && (u.Scheme == "https" || !c.is(secure))
}

func (c *cookie) goesTo(host string) bool {
	return host == c.domain || !c.is(hostOnly) && within(host, c.domain)
}

func (c *cookie) replaces(old cookie) bool {
	return old.name == c.name && old.domain == c.domain && old.path == c.path
}

// within reports whether host is domain or one of its subdomains.
func within(host, domain string) bool {
	labels, ok := strings.CutSuffix(host, domain)
	return ok && (labels == "" || strings.HasSuffix(labels, "."))
}
