package httpfetch

import (
	"context"
	"net/netip"
	"time"
)

// optionalLookupTime bounds a look-up that the request can do without. Some networks resolve names only at the proxy.
const optionalLookupTime = 2 * time.Second

// notAdmittedError carries the error of Request.AdmitServer out to Fetch.
type notAdmittedError struct{ error }

// admitted reports whether the request may go to a server without asking.
func (x *exchange) admitted(server netip.Addr) bool {
	return x.AdmitServer == nil || server == x.server
}

// admit waits until the request may go to a server. The caller must hold no connection.
func (x *exchange) admit(server netip.Addr) error {
	if x.admitted(server) {
		return nil
	}
	if err := x.watchdog.ctx.Err(); err != nil {
		return err
	}
	var err error
	waited := x.watchdog.suspend(func() { err = x.AdmitServer(x.watchdog.ctx, server) })
	if err != nil {
		return notAdmittedError{err}
	}
	x.server, x.began = server, x.began.Add(waited)
	x.result.FetchedAt = x.began.UTC()
	return nil
}

// pooled returns an open connection whose server has admitted the request, or nil.
func (x *exchange) pooled(key route) (*conn, error) {
	needsHTTP1, mayShare := key.needsHTTP1(), x.mayShare(key)
	suits := func(c *conn) bool { return (c.http2 == nil || !needsHTTP1) && (mayShare || !x.sharing(c)) }
	if x.via != nil || x.AdmitServer == nil {
		return x.pool.take(key, x.Task.Repeatable(), suits), nil
	}
	server, found := x.pool.serverOf(key, suits)
	if !found {
		return nil, nil
	}
	if err := x.admit(server); err != nil {
		return nil, err
	}
	return x.pool.take(key, x.Task.Repeatable(), func(c *conn) bool { return c.server == server && suits(c) }), nil
}

// admitTargetOfProxy resolves the target here, since neither the guard nor AdmitServer can see
// what the proxy dials. The proxy may pick any of the addresses, so all must pass the guard.
func (x *exchange) admitTargetOfProxy() error {
	if x.config.Guard.Open() {
		if server, found := x.guessServer(); found {
			return x.admit(server)
		}
		return nil
	}
	x.watchdog.arm(connectDeadline, x.settings.Timeouts.Connect)
	addrs, err := x.resolve(x.URL.Host)
	if err != nil {
		return err
	}
	for _, addr := range addrs {
		if refusal := x.config.Guard.Check(x.URL.Host, addr); refusal != nil {
			return refusal
		}
	}
	return x.admit(addrs[0].Unmap())
}

// guessServer returns the target's first address, if AdmitServer wants it and it can be found soon.
func (x *exchange) guessServer() (server netip.Addr, found bool) {
	if x.AdmitServer == nil {
		return server, false
	}
	if literal, err := netip.ParseAddr(x.URL.Host); err == nil {
		return literal.Unmap(), true
	}
	ctx, cancel := context.WithTimeout(x.watchdog.ctx, optionalLookupTime)
	defer cancel()
	took := x.watchdog.suspend(func() {
		if addrs, err := x.config.Resolver.LookupNetIP(ctx, "ip", x.URL.Host); err == nil && len(addrs) > 0 {
			server = addrs[0].Unmap()
		}
	})
	x.result.Timing.DNS += float64(took.Microseconds()) / 1000
	return server, server.IsValid()
}
