package servers

import (
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/internal/testenv/nameserver"
)

func TestAPodsSearchDomainsCostNoQueries(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can give a program its own resolv.conf")
	}
	var mu sync.Mutex
	asked := map[string]bool{}
	server, err := nameserver.Start("127.0.0.1:0", func(q nameserver.Query) nameserver.Reply {
		mu.Lock()
		defer mu.Unlock()
		if asked[q.Name] = true; q.Name == "www.shop.example" || q.Name == "web.staging.svc.cluster.local" {
			return nameserver.Reply{Addrs: []netip.Addr{netip.MustParseAddr("127.0.1.1")}, TTL: 60}
		}
		return nameserver.NoSuchName
	})
	must(t, err)
	defer server.Close()
	web := testenv.StartWeb(t, 1, nil)
	at := func(host string) string { return strings.Replace(web.Origins[0], web.Hosts[0], host, 1) }
	seeder := testenv.Seeder(t, t.TempDir(), "fetch", "--allow-net", "loopback", "--dns", server.Addr.String(), at("www.shop.example"), at("web.staging"))
	config := testenv.WriteFile(t, "resolv.conf", "nameserver 127.0.0.1\nsearch own.svc.cluster.local svc.cluster.local cluster.local\noptions ndots:5\n")
	seeder.Path, seeder.Args = "unshare", append([]string{"--mount", "sh", "-c", `mount --bind "$0" /etc/resolv.conf && exec "$@"`, config, seeder.Path}, seeder.Args...)
	checkAllOK(t, 2, seeder.Run(t, 0))
	mu.Lock()
	defer mu.Unlock()
	for name := range asked {
		if strings.HasPrefix(name, "www.shop.example.") {
			t.Errorf("the name server was asked for %s", name)
		}
	}
}
