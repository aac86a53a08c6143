package httpfetch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/time/rate"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const brief = 100 * time.Millisecond

func stalling(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/":
		hello(w, r)
		return
	case "/body":
		w.(http.Flusher).Flush()
	case "/drip":
		for r.Context().Err() == nil {
			send(w, ".")
			w.(http.Flusher).Flush()
			time.Sleep(time.Millisecond)
		}
	}
	<-r.Context().Done()
}

func TestEachDeadlineEndsAFetchAndItsConnection(t *testing.T) {
	onEachProtocol(t, stalling, func(t *testing.T, c *client, o *origin) {
		for i, d := range []struct {
			path, setting string
			timeouts      fetcher.Timeouts
		}{{"/head", "header", fetcher.Timeouts{Header: brief}}, {"/body", "idle", fetcher.Timeouts{Idle: brief}}, {"/drip", "total", fetcher.Timeouts{Total: 3 * brief}}} {
			c.Timeouts = fetcher.Timeouts{}
			c.get(o.URL)
			c.Timeouts = d.timeouts
			contains(t, c.fails(&task.Task{URL: o.URL + d.path}, task.KindTimeout, maybeSent), "timeouts."+d.setting)
			equal(t, "connections", int(o.opened.Load()), i+1)
		}
	})
	c := newClient(t)
	c.Timeouts.Connect = brief
	contains(t, c.fails(&task.Task{URL: "https://" + listen(t, silent)}, task.KindTimeout, neverSent), "timeouts.connect")
}

func TestCancellingGivesTheContextsError(t *testing.T) {
	cancels := make(chan context.CancelFunc, 1)
	onEachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		(<-cancels)()
		<-r.Context().Done()
	}, func(t *testing.T, c *client, o *origin) {
		ctx, cancel := context.WithCancel(t.Context())
		cancels <- cancel
		_, err := c.Do(ctx, must(c.open(o.URL)).Fetch, &task.Task{URL: o.URL}, nil)
		equal(t, "error", err, context.Canceled)
	})
}

func TestARequestThatTheServerReadIsNotSentAgain(t *testing.T) {
	onEachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/abort" {
			panic(http.ErrAbortHandler)
		}
	}, func(t *testing.T, c *client, o *origin) {
		for _, method := range []string{"GET", "POST"} {
			c.get(o.URL)
			before := o.requests.Load()
			c.fails(&task.Task{URL: o.URL + "/abort", Method: method, Headers: task.Header{"Idempotency-Key": {"1"}}}, task.KindReset, maybeSent)
			equal(t, method+" requests", o.requests.Load()-before, 1)
		}
	})
}

// idleConn returns the one connection in the pool.
func (c *client) idleConn() *conn {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	return c.pool.leastWanted()
}

func waitUntil(condition func() bool) {
	for !condition() {
		time.Sleep(time.Millisecond)
	}
}

func TestAStaleConnectionCostsNothing(t *testing.T) {
	onEachProtocol(t, hello, func(t *testing.T, c *client, o *origin) {
		for _, method := range []string{"GET", "POST"} {
			c.get(o.URL)
			idle := c.idleConn()
			o.CloseClientConnections()
			waitUntil(func() bool { return idle.http2 == nil && !idle.quiet() || idle.http2 != nil && idle.http2.Err() != nil })
			equal(t, method, c.result(&task.Task{URL: o.URL, Method: method}).Status, 200)
		}
		equal(t, "requests", o.requests.Load(), 4)
	})
}

// Over a real network the server's goodbye can cross our request, after the pool has checked the connection.
func TestAGoodbyeThatCrossesTheRequestIsKnownAsStale(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells what was acknowledged")
	}
	c, o := newClient(t), serve(t, hello)
	c.get(o.URL)
	x := &exchange{
		siteFetcher: must(c.open(o.URL)).(*siteFetcher), result: &task.FetchResult{}, message: message{method: "GET"},
		Request: &fetcher.Request{URL: must(task.ParseURL(o.URL))},
	}
	x.conn = c.pool.take(c.idleConn().key, true, func(*conn) bool { return true })
	o.CloseClientConnections()
	waitUntil(func() bool { return !x.conn.quiet() })
	x.watchdog.start(t.Context(), time.Now(), &c.Timeouts)
	defer x.watchdog.stop()
	defer x.release()
	_, err := x.sendHTTP1()
	if setbackOf(err) != stale || !x.sent {
		t.Errorf("got %#v", err)
	}
}

func TestConnectionsThatMustNotBeReused(t *testing.T) {
	for response, want := range map[string]int32{
		ok200 + "Content-Length: 2\r\n\r\nok":                                       1,
		ok200 + "Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n":            1,
		ok200 + "Content-Length: 2\r\nConnection: close\r\n\r\nok":                  2,
		ok200 + "Content-Length: 2\r\nKeep-Alive: timeout=1, max=5\r\n\r\nok":       2,
		ok200 + "Content-Length: 2\r\n\r\nok" + ok200 + "Content-Length: 0\r\n\r\n": 2,
		"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok":                            2,
	} {
		var opened atomic.Int32
		c, url := newClient(t), "http://"+listen(t, func(conn net.Conn) {
			opened.Add(1)
			for in := bufio.NewReader(conn); readRequest(in) != ""; {
				send(conn, response)
			}
		})
		equal(t, "texts", c.text(url)+c.text(url), "okok")
		equal(t, response, opened.Load(), want)
	}
}

func TestTheLastRequestOfASiteClosesItsConnection(t *testing.T) {
	c, o := newClient(t), serve(t, hello)
	url := o.as("site.test")
	for _, last := range []bool{false, true, false} {
		r := must(fetcher.NextRequest(&task.Task{URL: url}))
		r.Last = last
		must(must(c.open(url)).Fetch(t.Context(), r))
	}
	equal(t, "connections", o.opened.Load(), 2)
}

func TestOnlyAPageWaitsForRoom(t *testing.T) {
	for status, want := range map[int]bool{http.StatusOK: true, http.StatusTooManyRequests: false} {
		c, url := newClient(t), serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }).as("site.test")
		r, waited := must(fetcher.NextRequest(&task.Task{URL: url})), false
		r.AwaitRoom = func(context.Context) { waited = true }
		equal(t, "status", must(must(c.open(url)).Fetch(t.Context(), r)).Status, status)
		equal(t, "waited", waited, want)
	}
}

func TestIdleConnectionsAreBoundedAcrossSites(t *testing.T) {
	c, o := newClient(t, func(c *Config) { c.MaxIdle = 3 }), serve(t, hello)
	for _, site := range []int{1, 2, 3, 4, 4, 3, 2} {
		c.get(o.as(fmt.Sprintf("site%d.test", site)))
	}
	equal(t, "connections", o.opened.Load(), 4)
	c.get(o.as("site1.test"))
	equal(t, "connections once the oldest is needed again", o.opened.Load(), 5)
	equal(t, "routes", len(c.pool.open), 3)
}

func TestAConnectionThatWaitsForItsPageOutlastsSpareOnes(t *testing.T) {
	c, o := newClient(t, func(c *Config) { c.MaxIdle = 2 }), serve(t, hello)
	robots := func(url string) {
		request := &fetcher.Request{Task: &task.Task{URL: url}, URL: must(task.ParseURL(url)), KeepFirst: 100}
		must(must(c.open(url)).Fetch(t.Context(), request))
	}
	robots(o.as("waits.test"))
	for site := range 5 {
		c.get(o.as(fmt.Sprintf("site%d.test", site)))
	}
	c.get(o.as("waits.test"))
	equal(t, "connections", o.opened.Load(), 6)

	robots(o.as("abandoned.test"))
	oldest(&c.pool.wanted).idleSince = time.Now().Add(-2 * wantedBonus)
	c.get(o.as("another.test"))
	equal(t, "connections still held for a page", c.pool.wanted.Len(), 0)
}

func TestConcurrentFetchesGetTheirOwnPages(t *testing.T) {
	onEachProtocol(t, func(w http.ResponseWriter, r *http.Request) { send(w, r.URL.Path) }, func(t *testing.T, c *client, o *origin) {
		c.get(o.URL)
		var fetches sync.WaitGroup
		for i := range 8 {
			fetches.Go(func() {
				for j := range 20 {
					path := fmt.Sprintf("/%d/%d", i, j)
					equal(t, "page", must(must(c.do(&task.Task{URL: o.URL + path})).Page.Text()), path)
				}
			})
		}
		fetches.Wait()
		if opened := o.opened.Load(); opened > 8 || o.EnableHTTP2 && opened > 1 {
			t.Errorf("%d connections", opened)
		}
	})
}

func TestTheGuardRefusesEverySpellingOfLoopback(t *testing.T) {
	c, o := newClient(t, func(c *Config) { c.Guard = nil }), serve(t, hello)
	for _, host := range []string{"127.0.0.1", "127.1", "0177.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "innocent.test"} {
		contains(t, c.fails(&task.Task{URL: o.as(host)}, task.KindPrivateAddress, neverSent), "--allow-net loopback")
	}
	newClient(t).get(o.URL) // accepted after any connection of the others would have been
	equal(t, "connections", o.opened.Load(), 1)
}

func TestFailuresToConnect(t *testing.T) {
	newClient(t).fails(&task.Task{URL: "http://" + refusingAddress(t)}, task.KindConnect, neverSent)
	failing := func(err error) *client {
		return newClient(t, func(c *Config) {
			c.Resolver = resolverFunc(func(context.Context, string) ([]netip.Addr, error) { return nil, err })
		})
	}
	contains(t, failing(&net.DNSError{Err: "no such host"}).fails(&task.Task{URL: "http://a.test"}, task.KindDNS, neverSent), "a.test: no such host")
	for _, cause := range []error{&net.DNSError{Err: "socket: " + syscall.EMFILE.Error()}, &net.OpError{Err: os.NewSyscallError("socket", syscall.EMFILE)}} {
		_, err := failing(cause).do(&task.Task{URL: "http://a.test"})
		equal(t, "overloaded", errors.Is(err, fetcher.ErrOverloaded), true)
	}
}

func TestTheNextAddressIsTried(t *testing.T) {
	dead, live := netip.MustParseAddrPort(refusingAddress(t)), netip.MustParseAddrPort(listen(t, silent))
	for _, targets := range [][]netip.AddrPort{{dead, dead, live}, {live, dead}} {
		socket := must(race(t.Context(), targets))
		equal(t, "peer", socket.RemoteAddr().String(), live.String())
		socket.Close()
	}
	_, err := race(t.Context(), []netip.AddrPort{dead, dead})
	if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Source != nil {
		t.Errorf("got %v, want a failure with no local port bound beforehand", err)
	}
}

func TestDNSAnswersLastForTheirTTL(t *testing.T) {
	var queries atomic.Int32
	nameServer := listen(t, func(conn net.Conn) {
		packet := make([]byte, 1024)
		n, _ := conn.Read(packet)
		var m dnsmessage.Message
		if n < 2 || m.Unpack(packet[2:n]) != nil {
			return
		}
		queries.Add(1)
		header := dnsmessage.ResourceHeader{Name: m.Questions[0].Name, Class: dnsmessage.ClassINET, TTL: 3600}
		if strings.HasPrefix(header.Name.String(), "brief") {
			header.TTL = 1
		}
		m.Response, m.Answers = true, []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: localhost.As4()}}}
		answer := must(m.Pack())
		_, _ = conn.Write(append([]byte{0, byte(len(answer))}, answer...))
	})
	resolver := CachingResolver(&net.Resolver{Dial: func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", nameServer) }})
	lookUp := func(host string) { equal(t, host, must(resolver.LookupNetIP(t.Context(), "ip4", host))[0], localhost) }
	lookUp("lasting.test.")
	waitUntil(func() bool {
		lookUp("brief.test.")
		return queries.Load() == 3
	})
	lookUp("lasting.test.")
	equal(t, "queries", queries.Load(), 3)
}

func TestBandwidthIsChargedAndWaitedFor(t *testing.T) {
	url := replying(t, ok200+"\r\n"+strings.Repeat("a", 1000))
	roomy := rate.NewLimiter(1e-9, 5000)
	newClient(t, func(c *Config) { c.Bandwidth = roomy }).get(url)
	equal(t, "tokens left", int(roomy.Tokens()), 4000)

	// With the tokens gone, a fetch outlasts its site's deadline and ends only when its caller gives up.
	c := newClient(t, func(c *Config) { c.Bandwidth = rate.NewLimiter(1e-3, 10) })
	c.Timeouts.Idle = 5 * brief
	ctx, cancel := context.WithTimeout(t.Context(), 7*brief)
	defer cancel()
	_, err := c.Do(ctx, must(c.open(url)).Fetch, &task.Task{URL: url}, nil)
	equal(t, "error", err, context.DeadlineExceeded)
}
