package httpfetch

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/guard"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// admitting fetches a task, and returns the addresses that AdmitServer heard.
func (c *client) admitting(t *task.Task, answer func() error) (heard string, result *task.FetchResult, err error) {
	var addresses []netip.Addr
	result, err = must(c.open(t.URL)).Fetch(c.t.Context(), &fetcher.Request{
		Task: t, URL: must(task.ParseURL(t.URL)),
		AdmitServer: func(_ context.Context, address netip.Addr) error {
			addresses = append(addresses, address)
			return answer()
		},
	})
	c.t.Cleanup(result.Close)
	return fmt.Sprint(addresses), result, err
}

func agree() error { return nil }

func resolvingTo(addresses ...string) func(*Config) {
	return func(config *Config) {
		config.Resolver = resolverFunc(func(context.Context, string) (addrs []netip.Addr, _ error) {
			for _, address := range addresses {
				addrs = append(addrs, netip.MustParseAddr(address))
			}
			return addrs, nil
		})
	}
}

func TestAServerIsAdmittedBeforeItIsUsed(t *testing.T) {
	onEachProtocol(t, hello, func(t *testing.T, c *client, o *origin) {
		full := errors.New("full")
		for round := range int32(2) { // with no connection, and with one
			_, result, err := c.admitting(&task.Task{URL: o.URL}, func() error { return full })
			equal(t, "error", err, full)
			equal(t, "result", result, nil)
			equal(t, "connections", o.opened.Load(), round)
			equal(t, "requests", o.requests.Load(), round)

			heard, _, err := c.admitting(&task.Task{URL: o.URL}, func() error {
				equal(t, "idle during the wait", c.pool.idle(), int(round))
				return nil
			})
			equal(t, "error", err, nil)
			equal(t, "heard", heard, "[127.0.0.1]")
		}
		equal(t, "connections", o.opened.Load(), 1)
	})
}

func TestTheWinnerOfARaceIsAdmittedToo(t *testing.T) {
	c, o := newClient(t, resolvingTo("::1", "127.0.0.1")), serve(t, hello)
	heard, _, err := c.admitting(&task.Task{URL: o.as("a.test"), Method: "POST"}, agree)
	equal(t, "error", err, nil)
	equal(t, "heard", heard, "[::1 127.0.0.1]")
	equal(t, "requests", o.requests.Load(), 1)
}

func TestBehindAProxyTheTargetIsAdmitted(t *testing.T) {
	via := serve(t, hello)
	open := func(config *Config) { config.Guard = must(guard.New([]string{"0.0.0.0/0", "::/0"})) }
	for _, test := range []struct {
		c    *client
		want string
	}{
		{newClient(t, resolvingTo("127.0.0.9", "127.0.0.8")), "[127.0.0.9]"},
		{newClient(t, resolvingTo("127.0.0.9"), open), "[127.0.0.9]"},
		{newClient(t, resolvingTo(), open), "[]"},
	} {
		for range 2 {
			heard, _, err := test.c.admitting(&task.Task{URL: "http://a.test/", Proxy: via.URL}, agree)
			equal(t, "error", err, nil)
			equal(t, "heard", heard, test.want)
		}
	}
}

func TestTheWaitForAServerCountsAgainstNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		x := &exchange{began: start, result: &task.FetchResult{}, Request: &fetcher.Request{
			AdmitServer: func(context.Context, netip.Addr) error {
				time.Sleep(time.Hour)
				return nil
			},
		}}
		x.watchdog.start(t.Context(), start, &fetcher.Timeouts{Total: time.Minute})
		defer x.watchdog.stop()
		x.watchdog.arm(connectDeadline, 10*time.Second)
		time.Sleep(time.Second)
		equal(t, "error", x.admit(localhost), nil)
		equal(t, "fetched at", x.result.FetchedAt.Sub(start), time.Hour)
		<-x.watchdog.ctx.Done()
		equal(t, "time taken", millisecondsSince(x.began), 10_000)
	})
}
