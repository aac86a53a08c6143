package cookies

import (
	"slices"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The bounds of a Set. Past either, cookies go: first those that come in a series, and the oldest first.
const (
	MaxCookies = 180
	MaxBytes   = 128 << 10
)

// Set is the cookies of one registrable domain. The zero Set is empty. Many goroutines
// may read a Set that none changes, and a copy is not touched by changes to the original.
type Set struct {
	cookies []cookie // oldest first
}

// Len counts the cookies, some of which may have expired.
func (s *Set) Len() int { return len(s.cookies) }

// For returns what a request to u carries: longer paths first, then older cookies. A nil Set is empty.
func (s *Set) For(u task.URL, now time.Time) []fetcher.Cookie {
	if s == nil {
		return nil
	}
	var matches []*cookie
	for i := range s.cookies {
		if c := &s.cookies[i]; !c.expired(now) && c.appliesTo(u) {
			matches = append(matches, c)
		}
	}
	slices.SortStableFunc(matches, func(a, b *cookie) int { return len(b.path) - len(a.path) })
	var sent []fetcher.Cookie
	for _, c := range matches {
		sent = append(sent, fetcher.Cookie{Name: c.name, Value: c.value, HTTPOnly: c.is(httpOnly)})
	}
	return sent
}

// Apply takes the Set-Cookie lines of a response from u, skips those that a browser would,
// and reports whether the set needs saving. Many sites renew a cookie on every page, so a
// renewal that adds less than a tenth to its remaining life is ignored.
func (s *Set) Apply(u task.URL, lines []string, now time.Time) (changed bool) {
	before := slices.DeleteFunc(slices.Clone(s.cookies), func(c cookie) bool { return c.expired(now) })
	s.cookies = slices.Clone(before)
	var received []cookie
	for _, line := range lines[max(len(lines)-2*MaxCookies, 0):] { // bounds the work on a hostile response
		if c, ok := parse(u, strings.Clone(line), now); ok { // a line may be a slice of a whole response head
			s.put(c, u, now)
			received = append(received, c)
		}
	}
	if slices.Equal(before, s.cookies) {
		return false
	}
	s.trim(u.Site(), before, received)
	return true
}

func (s *Set) put(c cookie, from task.URL, now time.Time) {
	at := slices.IndexFunc(s.cookies, c.replaces)
	switch {
	case at < 0 && c.expired(now):
	case at < 0:
		s.cookies = append(s.cookies, c)
	case s.cookies[at].is(secure) && from.Scheme != "https":
	case c.expired(now):
		s.cookies = slices.Delete(s.cookies, at, at+1)
	case !slightRenewal(s.cookies[at], c, now):
		s.cookies[at] = c
	}
}

func slightRenewal(old, c cookie, now time.Time) bool {
	gain := c.expires - old.expires
	return old.value == c.value && old.flags == c.flags && gain >= 0 && gain < (old.expires-now.Unix())/10
}

func (s *Set) size() (bytes int) {
	for i := range s.cookies {
		bytes += s.cookies[i].size()
	}
	return bytes
}
