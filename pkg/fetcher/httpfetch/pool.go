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
	// wantedBonus is how much longer than a spare connection a wanted one may idle in a full pool.
	wantedBonus = 10 * time.Second
)

// pool keeps connections for reuse, and closes idle ones when there are too many.
type pool struct {
	maxIdle int

	mu sync.Mutex
	// open has the connections that can take a request: idle ones, and busy ones of HTTP/2.
	open map[route][]*conn
	// Idle connections, longest idle first. A spare one has served one page, which in a list of
	// domains is all that its site is asked for. It must not push out one that waits for its page.
	wanted, spare list.List
	sweeper       *time.Timer
	closed        bool
}

// serverOf returns the address of the connection that take would try first.
func (p *pool) serverOf(key route, suits func(*conn) bool) (server netip.Addr, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range slices.Backward(p.open[key]) {
		if suits(c) {
			return c.server, true
		}
	}
	return server, false
}

// take returns a working connection that suits, or nil.
//
// A server may close an idle connection as a request is on its way, and then a request that is not
// repeatable would be lost. So such a request gets no connection of HTTP/1, and one of HTTP/2 only if
// that was in use just now.
func (p *pool) take(key route, repeatable bool, suits func(*conn) bool) *conn {
	for {
		c, usable := p.claim(key, repeatable, suits)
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
func (p *pool) claim(key route, repeatable bool, suits func(*conn) bool) (c *conn, usable bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range slices.Backward(p.open[key]) {
		if !suits(c) {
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
			c.idleIn.Remove(c.idlePlace)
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
// leadsOn says that another use is likely to follow soon.
func (p *pool) put(c *conn, reusable, leadsOn bool) {
	var surplus *conn
	p.mu.Lock()
	c.users--
	if !leadsOn {
		c.pages++
	}
	if c.retired = c.retired || !reusable || p.closed; c.retired {
		p.unlist(c)
		if c.users == 0 {
			surplus = c
		}
	} else if c.users == 0 {
		p.list(c)
		c.idleIn = &p.wanted
		if c.pages == 1 && !leadsOn {
			c.idleIn = &p.spare
		}
		c.idleSince, c.idlePlace = time.Now(), c.idleIn.PushBack(c)
		if p.idle() > p.maxIdle {
			surplus = p.evict(p.leastWanted())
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
	if p.idle() > 0 {
		p.sweeper = time.AfterFunc(maxIdleTime/8, p.sweep)
	}
}

func (p *pool) closeIdle() { p.closeIdleBefore(time.Now().Add(time.Hour)) }

func (p *pool) closeIdleBefore(cutoff time.Time) {
	var old []*conn
	p.mu.Lock()
	for _, idle := range [...]*list.List{&p.wanted, &p.spare} {
		for idle.Len() > 0 && !oldest(idle).idleSince.After(cutoff) {
			old = append(old, p.evict(oldest(idle)))
		}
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

func (p *pool) idle() int { return p.wanted.Len() + p.spare.Len() }

func oldest(idle *list.List) *conn { return idle.Front().Value.(*conn) }

// leastWanted needs an idle connection.
func (p *pool) leastWanted() *conn {
	if p.spare.Len() == 0 || p.wanted.Len() > 0 && oldest(&p.spare).idleSince.Sub(oldest(&p.wanted).idleSince) > wantedBonus {
		return oldest(&p.wanted)
	}
	return oldest(&p.spare)
}

func (p *pool) evict(c *conn) *conn {
	c.idleIn.Remove(c.idlePlace)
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
