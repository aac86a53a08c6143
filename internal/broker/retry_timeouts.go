package broker

import (
	"context"
	"sync"
	"time"
)

// timeoutSlack is by how much an attempt's timeout may be short.
const timeoutSlack = 100 * time.Millisecond

// sharedTimeout ends the attempts that began at about one time, under one context.
// A context and a timer for each would cost as much as the rest of a small publish.
type sharedTimeout struct {
	ctx    context.Context
	parent <-chan struct{}
	began  time.Time
	stop   func()
	users  int
}

// sharedTimeouts has the newest for each context that is in use.
type sharedTimeouts struct {
	mu     sync.Mutex
	newest map[<-chan struct{}]*sharedTimeout
}

// joinTimeout returns a timeout that the caller must leave.
func (c *conn) joinTimeout(ctx context.Context) *sharedTimeout {
	parent, now := ctx.Done(), time.Now()
	c.timeouts.mu.Lock()
	defer c.timeouts.mu.Unlock()
	t := c.timeouts.newest[parent]
	if t == nil || now.Sub(t.began) > timeoutSlack {
		ctx, cancel := context.WithCancel(ctx)
		timer := time.AfterFunc(attemptTimeout, func() { c.outwaitCongestion(ctx); cancel() })
		t = &sharedTimeout{ctx: ctx, parent: parent, began: now, stop: func() { timer.Stop(); cancel() }}
		c.timeouts.newest[parent] = t
	}
	t.users++
	return t
}

func (s *sharedTimeouts) leave(t *sharedTimeout) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.users--; t.users > 0 {
		return
	}
	t.stop()
	if s.newest[t.parent] == t {
		delete(s.newest, t.parent)
	}
}
