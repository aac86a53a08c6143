// Package cookies stores cookies with the scoping of RFC 6265. A Set holds those of
// one registrable domain and can be saved; a Jar keeps Sets in memory.
package cookies

import (
	"context"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/publicsuffix"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Domain returns the registrable domain of a host in lower case, such as example.co.uk
// for www.example.co.uk. An address or a public suffix is its own domain.
func Domain(host string) string {
	host = strings.TrimSuffix(host, ".")
	if isAddress(host) {
		return host
	}
	if domain, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return domain
	}
	return host
}

func isAddress(host string) bool {
	if host == "" || host[len(host)-1] > '9' && !strings.Contains(host, ":") {
		return false // spares most names the cost of a parse error
	}
	_, err := netip.ParseAddr(host)
	return err == nil
}

// Jar is a fetcher.CookieJar in memory.
type Jar struct {
	mu   sync.RWMutex
	sets map[string]*Set
}

// NewJar returns an empty jar.
func NewJar() *Jar { return &Jar{sets: map[string]*Set{}} }

// Cookies returns what a request to u carries. It never fails.
func (j *Jar) Cookies(_ context.Context, u task.URL) ([]fetcher.Cookie, error) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return j.sets[Domain(u.Host)].For(u, time.Now()), nil
}

// SetCookies takes the Set-Cookie lines of a response from u. It never fails.
func (j *Jar) SetCookies(_ context.Context, u task.URL, lines []string) error {
	domain := Domain(u.Host)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.sets[domain] == nil {
		j.sets[domain] = &Set{}
	}
	j.sets[domain].Apply(u, lines, time.Now())
	return nil
}
