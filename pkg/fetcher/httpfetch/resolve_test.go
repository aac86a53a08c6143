package httpfetch

import (
	"errors"
	"net/netip"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv/nameserver"
	"github.com/fetchpoint/fetchpoint/internal/web/resolver"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func askingServer(t *testing.T, answer func(nameserver.Query) nameserver.Reply) *client {
	server := must(nameserver.Start("127.0.0.1:0", answer))
	t.Cleanup(func() { server.Close() })
	return newClient(t, func(c *Config) { c.Resolver = resolver.New(resolver.Config{Servers: []netip.AddrPort{server.Addr}}) })
}

func TestAFailedLookupBlamesTheNameOnlyIfOthersResolve(t *testing.T) {
	replies := map[string]nameserver.Reply{"gone.test": nameserver.NoSuchName, "broken.test": nameserver.Failure, "silent.test": nameserver.Silence}
	for host := range replies {
		c := askingServer(t, func(q nameserver.Query) nameserver.Reply { return replies[q.Name] })
		if host == "silent.test" {
			c.Timeouts.Connect = 5 * brief
		}
		_, err := c.do(&task.Task{URL: "http://" + host + "./"})
		cause := task.AsError(err, "")
		equal(t, host, *cause, task.Error{Kind: task.KindDNS, Message: cause.Message, Unsent: true, Definite: host == "gone.test"})
	}
	_, err := askingServer(t, func(nameserver.Query) nameserver.Reply { return nameserver.Failure }).do(&task.Task{URL: "http://a.test./"})
	equal(t, "overloaded", errors.Is(err, fetcher.ErrOverloaded), true)
}

func TestTheGuardSeesTheIPv6AddressesOfAProxiedHost(t *testing.T) {
	c := askingServer(t, func(nameserver.Query) nameserver.Reply {
		return nameserver.Reply{Addrs: []netip.Addr{localhost, netip.MustParseAddr("2001:db8::1")}}
	})
	c.fails(&task.Task{URL: "http://a.test./", Proxy: "http://" + refusingAddress(t)}, task.KindPrivateAddress, neverSent)
}
