package render

import (
	"container/list"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
)

const (
	cacheBytes  = 64 << 20
	maxLifetime = time.Hour
)

// cacheKey covers the site, the job, and all of a request but its Referer and the jar's cookies.
type cacheKey [sha256.Size]byte

func keyFor(site uint64, r *fetcher.Request, withJar bool) (key cacheKey, cacheable bool) {
	t := r.Task
	if t.Verb() != http.MethodGet || t.Headers.Get("Cache-Control") != "" {
		return key, false
	}
	headers := t.Headers.Clone()
	headers.Del("Referer")
	// fmt prints maps in the order of their keys.
	return sha256.Sum256(fmt.Appendf(nil, "%d %t %t %q %q %q", site, withJar, r.Anonymous,
		[]string{t.Job, t.URL, t.Proxy, r.URL.User, r.URL.Password}, headers, t.Cookies)), true
}

// lifetime is how much longer a response stays fresh, by the rules of RFC 9111 for a private cache.
func lifetime(response *Response, now time.Time) time.Duration {
	header := response.Header
	if response.Status != http.StatusOK {
		return 0
	}
	for _, name := range Tokens(header, "Vary") {
		if name == "*" || name == "cookie" || name == "referer" {
			return 0
		}
	}
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		date = now
	}
	var fresh time.Duration
	if header.Get("Expires") != "" {
		if expires, err := http.ParseTime(header.Get("Expires")); err == nil {
			fresh = expires.Sub(date)
		}
	} else if modified, err := http.ParseTime(header.Get("Last-Modified")); err == nil {
		fresh = date.Sub(modified) / 10
	}
	for _, directive := range Tokens(header, "Cache-Control") {
		switch name, value, _ := strings.Cut(directive, "="); name {
		case "no-store", "no-cache":
			return 0
		case "max-age":
			fresh = seconds(value)
		}
	}
	return min(max(fresh, 0)-seconds(header.Get("Age")), maxLifetime)
}

func seconds(text string) time.Duration {
	count, _ := strconv.ParseUint(strings.Trim(text, `"`), 10, 32) // zero if malformed, the largest if too large
	return time.Duration(count) * time.Second
}

// cache keeps the most recently used responses, up to a number of bytes.
type cache struct {
	limit int

	mu      sync.Mutex
	size    int
	entries map[cacheKey]*list.Element
	recent  list.List
}

type cacheEntry struct {
	key      cacheKey
	response *Response
	size     int
	expires  time.Time
}

func newCache(limit int) *cache { return &cache{limit: limit, entries: map[cacheKey]*list.Element{}} }

func (c *cache) get(key cacheKey) *Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[key]
	if element == nil {
		return nil
	}
	entry := element.Value.(*cacheEntry)
	if !time.Now().Before(entry.expires) {
		c.remove(element)
		return nil
	}
	c.recent.MoveToFront(element)
	return entry.response
}

func (c *cache) put(key cacheKey, response *Response) {
	const overhead = 512
	now := time.Now()
	entry := &cacheEntry{key: key, response: response, size: cap(response.Body) + overhead, expires: now.Add(lifetime(response, now))}
	for name, values := range response.Header {
		for _, value := range values {
			entry.size += len(name) + len(value)
		}
	}
	if !entry.expires.After(now) || entry.size > c.limit/4 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[key]; old != nil {
		c.remove(old)
	}
	c.entries[key] = c.recent.PushFront(entry)
	for c.size += entry.size; c.size > c.limit; {
		c.remove(c.recent.Back())
	}
}

func (c *cache) remove(element *list.Element) {
	entry := c.recent.Remove(element).(*cacheEntry)
	delete(c.entries, entry.key)
	c.size -= entry.size
}
