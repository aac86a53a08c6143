package httpfetch

import (
	"errors"
	"iter"
	"net/netip"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/proxy"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func (x *exchange) route() route {
	key := route{address: x.URL.Address(), guarded: x.via == nil || x.Task.Proxy != ""}
	if x.URL.Scheme == "https" {
		key.tls = x.tls.named
		if x.anonymous {
			key.tls = x.tls.anonymous
		}
	}
	if x.via != nil {
		key.proxy = x.via.String()
	}
	return key
}

// connect opens a connection to the origin, or to the proxy that will forward the request.
// That needs a deep stack, which a goroutine would keep for as long as it then waits. So it runs as a coroutine.
func (x *exchange) connect(key route) (*conn, error) {
	run, stop := iter.Pull2(func(yield func(*conn, error) bool) { yield(x.openConn(key)) })
	defer stop()
	c, err, _ := run()
	return c, err
}

func (x *exchange) openConn(key route) (_ *conn, err error) {
	c := &conn{key: key, idleLimit: maxIdleTime}
	defer func() {
		if err != nil && c.socket != nil {
			c.close()
		}
	}()
	if x.via != nil {
		err = x.reachThroughProxy(c)
	} else if c.socket, err = x.dialOrigin(key.address); err == nil {
		c.stream, c.server = c.socket, remoteAddress(c.socket).Addr()
	}
	if err != nil {
		return nil, err
	}
	if key.tls != nil {
		c.tls = key.tls.newLayer(x.URL.Host, c.server, x.mayShare(key))
		protocol, err := x.handshake(c, c.tls, !key.needsHTTP1())
		if err != nil {
			return nil, err
		}
		if protocol == "h2" {
			if err := x.startHTTP2(c); err != nil {
				return nil, unsent(broken(err, task.KindReset, "as HTTP/2 began"), task.KindReset)
			}
		}
	}
	x.pool.add(c)
	return c, nil
}

func (x *exchange) reachThroughProxy(c *conn) (err error) {
	x.viaOutcome = proxy.Failed
	if c.socket, err = x.dialProxy(proxy.Address(x.via), c.key.guarded); err != nil {
		if errors.Is(err, fetcher.ErrOverloaded) || task.AsError(err, "").Kind == task.KindPrivateAddress {
			x.viaOutcome = proxy.Untried
			return err
		}
		return x.proxyError(err)
	}
	c.stream = c.socket
	if x.via.Scheme == "https" {
		layer := x.tls.toProxy.newLayer(x.via.Hostname(), netip.Addr{}, false)
		if _, err := x.handshake(c, layer, false); err != nil {
			return x.proxyError(err)
		}
	}
	x.viaOutcome = proxy.Unanswered
	if x.forwarded() {
		return nil
	}
	began := time.Now()
	err = proxy.Tunnel(x.watchdog.ctx, c.stream, x.via, c.key.address)
	x.result.Timing.Connect += millisecondsSince(began)
	if errors.Is(err, proxy.ErrCredentials) {
		x.viaOutcome = proxy.Failed
	}
	if err != nil {
		return x.proxyError(err)
	}
	return nil
}

func (x *exchange) proxyError(err error) *task.Error {
	return &task.Error{Kind: task.KindProxy, Message: "proxy " + x.result.Proxy + ": " + task.AsError(err, "").Message, Unsent: !x.sent}
}
