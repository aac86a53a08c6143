package guard_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/guard"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestSpecialAddressesAreRefusedUntilTheSuggestedFlagIsGiven(t *testing.T) {
	for _, text := range strings.Fields(`127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1
		198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fc00::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1
		64:ff9b::808:808 64:ff9b:1::1 2002:a00:1:: 2001::1 2001:db8::1`) {
		addr := netip.MustParseAddr(text)
		refusal := (*guard.Guard)(nil).Check("host.test", addr)
		if refusal == nil || refusal.Kind != task.KindPrivateAddress || !refusal.Unsent {
			t.Fatalf("%s: got %+v", text, refusal)
		}
		_, entry, _ := strings.Cut(refusal.Message, "--allow-net ")
		if g, err := guard.New([]string{entry}); err != nil || g.Check("host.test", addr) != nil {
			t.Errorf("%s is still refused with %q: %v", text, entry, err)
		}
	}
	if (*guard.Guard)(nil).Check("", netip.Addr{}) == nil {
		t.Error("the zero address passed")
	}
}

func TestAllowingOpensNoMoreThanItNames(t *testing.T) {
	g, err := guard.New([]string{"10.1.2.3/16", "192.168.0.7", "::ffff:172.16.0.0/112", "64:ff9b::/96"})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		"8.8.8.8": true, "::ffff:8.8.8.8": true, "2606:4700::1": true, "10.1.200.1": true, "::ffff:10.1.0.1": true,
		"192.168.0.7": true, "172.16.9.9": true, "64:ff9b::808:808": true,
		"10.2.0.1": false, "192.168.0.8": false, "127.0.0.1": false, "64:ff9b::7f00:1": false,
	} {
		if got := g.Check(text, netip.MustParseAddr(text)) == nil; got != want {
			t.Errorf("%s: allowed is %v", text, got)
		}
	}
	if all, _ := guard.New([]string{"0.0.0.0/0", "::/0"}); g.Open() || !all.Open() {
		t.Error("only a guard that allows both families whole is open")
	}
}

func TestBadEntriesAreNamed(t *testing.T) {
	for _, entry := range []string{"", "localhost", "10.0.0.0/33", "10.0.0"} {
		if _, err := guard.New([]string{entry}); err == nil || !strings.Contains(err.Error(), `"`+entry+`"`) {
			t.Errorf("%q: got %v", entry, err)
		}
	}
}
