package broker

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAttemptsShareATimeoutOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &conn{timeouts: sharedTimeouts{newest: map[<-chan struct{}]*sharedTimeout{}}}
		other, cancel := context.WithCancel(t.Context())
		first, second, apart := c.joinTimeout(t.Context()), c.joinTimeout(t.Context()), c.joinTimeout(other)
		time.Sleep(2 * timeoutSlack)
		later := c.joinTimeout(t.Context())
		equal(t, "shared at once", first == second, true)
		equal(t, "shared later", first == later, false)

		cancel()
		c.timeouts.leave(first)
		equal(t, "the other context's", apart.ctx.Err(), context.Canceled)
		equal(t, "one still in use", second.ctx.Err(), nil)
		for _, timeout := range []*sharedTimeout{second, apart, later} {
			c.timeouts.leave(timeout)
		}
		equal(t, "timeouts kept", len(c.timeouts.newest), 0)
	})
}
