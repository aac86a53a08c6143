package resolver

import (
	"errors"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/fetchpoint/fetchpoint/internal/testenv/nameserver"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
)

type (
	query = nameserver.Query
	reply = nameserver.Reply
)

const brief = 20 * time.Millisecond

var (
	v4, v6 = netip.MustParseAddr("127.0.0.4"), netip.MustParseAddr("2001:db8::6")
	only4  = reply{Addrs: []netip.Addr{v4}, TTL: 300}
	dual   = reply{Addrs: []netip.Addr{v4, v6}, TTL: 300}
)

// server is a name server that keeps its queries.
type server struct {
	*nameserver.Server
	mu      sync.Mutex
	queries []query
}

func serve(t testing.TB, answer func(query) reply) *server {
	s := new(server)
	var err error
	s.Server, err = nameserver.Start("127.0.0.1:0", func(q query) reply {
		s.mu.Lock()
		s.queries = append(s.queries, q)
		s.mu.Unlock()
		return answer(q)
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func always(r reply) func(query) reply { return func(query) reply { return r } }

// byPrefix answers as a well name server does, for names that say what is wrong with them.
func byPrefix(q query) reply {
	switch {
	case strings.HasPrefix(q.Name, "silent"):
		return nameserver.Silence
	case strings.HasPrefix(q.Name, "broken"):
		return nameserver.Failure
	case strings.HasPrefix(q.Name, "gone"):
		return nameserver.NoSuchName
	case strings.HasPrefix(q.Name, "empty"):
		return reply{}
	}
	return only4
}

// asked returns the queries of a type for names with a prefix.
func (s *server) asked(prefix string, kind dnsmessage.Type) (queries []query) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.queries {
		if strings.HasPrefix(q.Name, prefix) && q.Type == kind {
			queries = append(queries, q)
		}
	}
	return queries
}

// newResolver's waits never end, and it does not ask overloaded servers again, unless a test says so.
func newResolver(reach ipv6Reach, servers ...*server) *Resolver {
	var config Config
	for _, s := range servers {
		config.Servers = append(config.Servers, s.Addr)
	}
	r := New(config)
	r.ipv6 = func() ipv6Reach { return reach }
	r.timing = timing{
		resend: time.Hour, nextServer: time.Hour, otherFamily: time.Hour, slow: time.Hour, check: time.Hour, recovery: time.Hour, queue: time.Hour,
	}
	return r
}

// look returns a host's addresses or the verdict on it. The final dot keeps the machine's search domains out.
func look(t testing.TB, r *Resolver, host string, patience ...time.Duration) string {
	answer, err := r.Lookup(t.Context(), Request{Host: host + ".", Patience: append(patience, 0)[0]})
	cause, _ := errors.AsType[*net.DNSError](err)
	switch {
	case errors.Is(err, fetcher.ErrOverloaded):
		return "overloaded"
	case cause != nil && cause.IsNotFound:
		return "denied"
	case cause != nil:
		return "failed"
	case err != nil:
		return err.Error()
	}
	var addrs []string
	for _, addr := range answer.Addrs {
		addrs = append(addrs, addr.String())
	}
	return strings.Join(addrs, " ")
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *Resolver) locked(read func() int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return read()
}

// waiters counts the callers that wait for any look-up.
func (r *Resolver) waiters() int {
	return r.locked(func() (n int) {
		for _, f := range r.flights {
			n += f.waiters
		}
		return n
	})
}
