package resolver

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/fetchpoint/fetchpoint/internal/testenv/nameserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOnlyANameServersDenialIsDefinite(t *testing.T) {
	for _, reach := range []ipv6Reach{noIPv6, publicIPv6} {
		r := newResolver(reach, serve(t, byPrefix))
		for host, want := range map[string]string{
			"fine.test": "127.0.0.4", "gone.test": "denied", "empty.test": "denied", "broken.test": "failed",
			"never.asked.onion": "failed", "not a name": "failed",
		} {
			equal(t, host, look(t, r, host), want)
		}
		equal(t, "a silent name", look(t, r, "silent.test", brief), "failed")
	}
}

func TestADenialAfterASearchDomainFailedIsNotDefinite(t *testing.T) {
	message := func(name string, code dnsmessage.RCode) []byte {
		m := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name)}}}
		m.RCode = code
		packed, _ := m.Pack()
		return packed
	}
	for retried, want := range map[string]bool{"wiki.": false, "wiki.corp.test.": true} {
		var heard transcript
		heard.add(message("wiki.corp.test.", 0), message("wiki.corp.test.", dnsmessage.RCodeServerFailure))
		heard.add(message(retried, 0), message(retried, dnsmessage.RCodeNameError))
		equal(t, retried, heard.summary().conclusive, want)
	}
}

func TestNoFailureIsCached(t *testing.T) {
	for want, failure := range map[string]reply{"denied": nameserver.NoSuchName, "failed": nameserver.Failure} {
		var mended atomic.Bool
		r := newResolver(noIPv6, serve(t, func(q query) reply {
			if mended.Load() || q.Name == "" {
				return only4
			}
			return failure
		}))
		equal(t, "at first", look(t, r, "a.test"), want)
		mended.Store(true)
		equal(t, "at once afterwards", look(t, r, "a.test"), "127.0.0.4")
	}
}

func TestAddressesLastForTheShortestTTL(t *testing.T) {
	for _, c := range []struct {
		reply reply
		want  time.Duration
	}{
		{only4, 300 * time.Second},
		{reply{Addrs: only4.Addrs, TTL: 300, Alias: "cdn.test", AliasTTL: 100}, 100 * time.Second},
		{reply{Addrs: only4.Addrs, TTL: 86400}, time.Hour},
		{reply{Addrs: only4.Addrs, TTL: 1 << 31}, 0},
		{reply{Addrs: only4.Addrs}, 0},
	} {
		s := serve(t, always(c.reply))
		r := newResolver(noIPv6, s)
		before := time.Now()
		equal(t, "addresses", look(t, r, "a.test"), "127.0.0.4")
		q := question{host: "a.test."}
		equal(t, "kept past its TTL", r.cache.get(q, time.Now().Add(c.want)), nil)
		if c.want > 0 {
			equal(t, "kept within its TTL", r.cache.get(q, before.Add(c.want-1)), only4.Addrs)
			equal(t, "cached addresses", look(t, r, "a.test"), "127.0.0.4")
			equal(t, "queries", len(s.asked("a.test", dnsmessage.TypeA)), 1)
		}
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	c, now := cache{}, time.Now()
	c.put(question{}, make([]netip.Addr, maxCachedAddrs+1), time.Hour, now)
	equal(t, "huge entries", len(c), 0)
	for i := range maxEntries + 100 {
		c.put(question{host: fmt.Sprint(i)}, only4.Addrs, time.Hour, now)
	}
	equal(t, "entries", len(c), maxEntries)
}

func TestASilentFamilyCostsTheOtherLittle(t *testing.T) {
	for silent, want := range map[dnsmessage.Type]string{dnsmessage.TypeAAAA: "127.0.0.4", dnsmessage.TypeA: "2001:db8::6"} {
		r := newResolver(publicIPv6, serve(t, func(q query) reply {
			if q.Type == silent {
				return nameserver.Silence
			}
			return dual
		}))
		r.timing.otherFamily = brief
		equal(t, "addresses", look(t, r, "a.test"), want)
		equal(t, "cached", r.locked(func() int { return len(r.cache) }) == 1, silent == dnsmessage.TypeAAAA)
	}
}

func TestADenialOfAAAAAloneIsNotBelieved(t *testing.T) {
	for want, answer := range map[string]reply{"127.0.0.4": only4, "failed": nameserver.Failure} {
		r := newResolver(publicIPv6, serve(t, func(q query) reply {
			if q.Type == dnsmessage.TypeA {
				return answer
			}
			return nameserver.NoSuchName
		}))
		equal(t, "answer", look(t, r, "a.test"), want)
	}
}

func TestIPv6IsAskedForWhenItCanMatter(t *testing.T) {
	s := serve(t, always(dual))
	r := newResolver(noIPv6, s)
	equal(t, "with no IPv6", look(t, r, "a.test"), "127.0.0.4")
	equal(t, "AAAA queries", len(s.asked("", dnsmessage.TypeAAAA)), 0)
	answer, _ := r.Lookup(t.Context(), Request{Host: "a.test.", BothFamilies: true})
	equal(t, "for a proxy", answer.Addrs, dual.Addrs)
	equal(t, "with a private address", look(t, newResolver(privateIPv6, s), "a.test"), "127.0.0.4 2001:db8::6")
	equal(t, "with a public address", look(t, newResolver(publicIPv6, s), "a.test"), "2001:db8::6 127.0.0.4")
	only6 := serve(t, always(reply{Addrs: []netip.Addr{v6}}))
	equal(t, "a name with no IPv4", look(t, newResolver(noIPv6, only6), "a.test"), "2001:db8::6")

	for own, want := range map[string]ipv6Reach{"192.0.2.1 ::1 fe80::1": noIPv6, "fd00::1": privateIPv6, "2001:db8::1 fd00::1": publicIPv6} {
		var addrs []net.Addr
		for _, text := range strings.Fields(own) {
			ip := netip.MustParseAddr(text)
			addrs = append(addrs, &net.IPNet{IP: ip.AsSlice(), Mask: net.CIDRMask(8, ip.BitLen())})
		}
		equal(t, own, reachOf(addrs), want)
	}
}

func TestTheHostsFileComesFirst(t *testing.T) {
	s := serve(t, always(nameserver.NoSuchName))
	answer, err := newResolver(noIPv6, s).Lookup(t.Context(), Request{Host: "localhost"})
	if !slices.Contains(answer.Addrs, netip.MustParseAddr("127.0.0.1")) {
		t.Errorf("got %v, %v", answer.Addrs, err)
	}
}

func TestALongAnswerComesOverTCP(t *testing.T) {
	long := reply{TTL: 300}
	for addr := v4; len(long.Addrs) < 200; addr = addr.Next() {
		long.Addrs = append(long.Addrs, addr)
	}
	found := newResolver(noIPv6, serve(t, always(long))).askFamilies(t.Context(), question{host: "a.test."})
	equal(t, "addresses", len(found.addrs), 200)
	equal(t, "TTL", found.ttl, 300*time.Second)
}

func TestALostQueryIsSentAgain(t *testing.T) {
	var queries atomic.Int32
	s := serve(t, func(query) reply {
		if queries.Add(1) == 1 {
			return nameserver.Silence
		}
		return only4
	})
	r := newResolver(noIPv6, s)
	r.timing.resend = brief
	equal(t, "addresses", look(t, r, "a.test"), "127.0.0.4")
	sent := s.asked("a.test", dnsmessage.TypeA)
	equal(t, "the second query", sent[1], sent[0])
}

func TestEachQueryHasItsOwnPortAndID(t *testing.T) {
	s := serve(t, byPrefix)
	r := newResolver(noIPv6, s)
	for i := range 40 {
		look(t, r, fmt.Sprint("n", i, ".test"))
	}
	ports, steps := map[uint16]bool{}, map[uint16]bool{}
	var last uint16
	for _, q := range s.asked("n", dnsmessage.TypeA) {
		ports[q.From.Port()], steps[q.ID-last], last = true, true, q.ID
	}
	if len(ports) < 30 || len(steps) < 30 {
		t.Errorf("40 queries had %d ports, and %d steps between ids", len(ports), len(steps))
	}
}

func TestTheServerThatAnswersIsAskedFirst(t *testing.T) {
	broken, well := serve(t, always(nameserver.Failure)), serve(t, byPrefix)
	r := newResolver(noIPv6, broken, well)
	equal(t, "the first name", look(t, r, "a.test"), "127.0.0.4")
	equal(t, "the second name", look(t, r, "b.test"), "127.0.0.4")
	equal(t, "queries to the broken server", len(broken.asked("b.test", dnsmessage.TypeA)), 0)

	r = newResolver(noIPv6, serve(t, always(nameserver.Silence)), well)
	r.timing.nextServer = brief
	equal(t, "past a silent server", look(t, r, "a.test"), "127.0.0.4")
}

func TestParseServers(t *testing.T) {
	servers, err := ParseServers([]string{"192.0.2.1", " 192.0.2.1:5353", "::1", "[::1]", "[::1]:54"})
	equal(t, "servers", fmt.Sprint(servers, err), "[192.0.2.1:53 192.0.2.1:5353 [::1]:53 [::1]:53 [::1]:54] <nil>")
	for _, bad := range []string{"", "dns.test", "192.0.2.1:0", "192.0.2.1:70000", "udp://192.0.2.1"} {
		if _, err := ParseServers([]string{bad}); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func BenchmarkLookup(b *testing.B) {
	r := newResolver(noIPv6, serve(b, always(reply{Addrs: only4.Addrs})))
	b.ReportAllocs()
	for b.Loop() {
		equal(b, "addresses", look(b, r, "a.test"), "127.0.0.4")
	}
}
