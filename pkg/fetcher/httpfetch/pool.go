package httpfetch

import (
	"container/list"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	maxIdleTime = 45 * time.Second
	justNow     = 2 * time.Second
)

// pool keeps connections for reuse, and closes the longest idle when there are too many.
type pool struct {
	maxIdle int

	mu sync.Mutex
	// open has the connections that can take a request: idle ones, and busy ones of HTTP/2.
	open    map[route][]*conn
	idle    list.List // of *conn, longest idle first
	sweeper *time.Timer
	closed  bool
}

// serverOf returns the address of the connection that take would try first.
func (p *pool) serverOf(key route) (server netip.Addr, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	open := p.open[key]
	if len(open) == 0 {
		return server, false
	}
	return open[len(open)-1].server, true
}

// take returns a working connection for a route, or nil. A zero server stands for any.
//
// A server may close an idle connection as a request is on its way, and then a request that is not
// repeatable would be lost. So such a request gets no connection of HTTP/1, and one of HTTP/2 only if
// that was in use just now.
func (p *pool) take(key route, server netip.Addr, repeatable bool) *conn {
	for {
		c, usable := p.claim(key, server, repeatable)
		if c == nil || usable && (c.http2 != nil || c.quiet()) {
			return c
		}
		c.close()
		if !repeatable {
			return nil
		}
	}
}

// claim returns a connection to use, or an idle one to close.
func (p *pool) claim(key route, server netip.Addr, repeatable bool) (c *conn, usable bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range slices.Backward(p.open[key]) {
		if server.IsValid() && c.server != server {
			continue
		}
		if c.users > 0 {
			if usable = c.http2.Reserve() == nil; !usable {
				continue
			}
		} else {
			idleFor := time.Since(c.idleSince)
			if c.http2 == nil {
				usable = repeatable && idleFor < c.idleLimit
			} else {
				usable = (repeatable || idleFor < justNow) && c.http2.Reserve() == nil
			}
			p.idle.Remove(c.idlePlace)
			if c.http2 == nil || !usable {
				p.unlist(c)
			}
		}
		c.users++
		return c, usable
	}
	return nil, false
}

// add takes a new connection that has one user. One of HTTP/2 is shared from the start.
func (p *pool) add(c *conn) {
	c.users = 1
	if c.http2 != nil && c.http2.Reserve() == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.list(c)
	}
}

// put ends one use of a connection. One that is not reusable closes when its last user is done.
func (p *pool) put(c *conn, reusable bool) {
	var surplus *conn
	p.mu.Lock()
	c.users--
	if c.retired = c.retired || !reusable || p.closed; c.retired {
		p.unlist(c)
		if c.users == 0 {
			surplus = c
		}
	} else if c.users == 0 {
		p.list(c)
		c.idleSince, c.idlePlace = time.Now(), p.idle.PushBack(c)
		if p.idle.Len() > p.maxIdle {
			surplus = p.evict()
		}
		if p.sweeper == nil {
			p.sweeper = time.AfterFunc(maxIdleTime, p.sweep)
		}
	}
	p.mu.Unlock()
	if surplus != nil {
		surplus.close()
	}
}

func (p *pool) sweep() {
	p.closeIdleBefore(time.Now().Add(-maxIdleTime))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sweeper = nil
	if p.idle.Len() > 0 {
		p.sweeper = time.AfterFunc(maxIdleTime/8, p.sweep)
	}
}

func (p *pool) closeIdle() { p.closeIdleBefore(time.Now().Add(time.Hour)) }

func (p *pool) closeIdleBefore(cutoff time.Time) {
	var old []*conn
	p.mu.Lock()
	for p.idle.Len() > 0 && !p.idle.Front().Value.(*conn).idleSince.After(cutoff) {
		old = append(old, p.evict())
	}
	p.mu.Unlock()
	for _, c := range old {
		c.close()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	if p.sweeper != nil {
		p.sweeper.Stop()
	}
	p.mu.Unlock()
	p.closeIdle()
}

// The methods below need the lock.

func (p *pool) evict() *conn {
	c := p.idle.Front().Value.(*conn)
	p.idle.Remove(c.idlePlace)
	p.unlist(c)
	return c
}

func (p *pool) list(c *conn) {
	if p.open == nil {
		p.open = map[route][]*conn{}
	}
	if !c.listed {
		p.open[c.key], c.listed = append(p.open[c.key], c), true
	}
}

func (p *pool) unlist(c *conn) {
	if !c.listed {
		return
	}
	c.listed = false
	if rest := slices.DeleteFunc(p.open[c.key], func(other *conn) bool { return other == c }); len(rest) > 0 {
		p.open[c.key] = rest
	} else {
		delete(p.open, c.key)
	}
}
