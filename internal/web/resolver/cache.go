package resolver

import (
	"net/netip"
	"strings"
	"time"
)

const (
	maxTTL     = time.Hour
	maxEntries = 50_000
	// maxCachedAddrs bounds an entry's size: an answer over TCP can hold thousands.
	maxCachedAddrs = 32
)

type entry struct {
	addrs   []netip.Addr
	expires time.Time
}

// cache keeps addresses for their TTL. When full, it drops any one entry.
type cache map[question]entry

func (c cache) get(q question, now time.Time) []netip.Addr {
	if e := c[q]; now.Before(e.expires) {
		return e.addrs
	}
	return nil
}

func (c cache) put(q question, addrs []netip.Addr, ttl time.Duration, now time.Time) {
	delete(c, q)
	if len(addrs) == 0 || len(addrs) > maxCachedAddrs || ttl <= 0 {
		return
	}
	if len(c) >= maxEntries {
		for victim := range c {
			delete(c, victim)
			break
		}
	}
	q.host = strings.Clone(q.host) // it may be part of a long URL
	c[q] = entry{addrs, now.Add(min(ttl, maxTTL))}
}
