package servers

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

func startSentinel(t *testing.T, program string, master *testenv.Redis, config string) *testenv.Redis {
	sentinel := &testenv.Redis{Port: testenv.FreePort(t)}
	config = fmt.Sprintf("bind 127.0.0.1\nport %d\nsentinel monitor main 127.0.0.1 %d 1\n%s\n", sentinel.Port, master.Port, config)
	sentinel.Path, sentinel.Args = program, []string{testenv.WriteFile(t, "sentinel.conf", config), "--sentinel"}
	sentinel.Restart(t)
	return sentinel
}

func checkWorksWith(t *testing.T, args ...string) {
	t.Helper()
	fleet := testenv.StartFleet(t)
	fleet.Redis.Kill()
	fleet.StartWorker(args...)
	checkFetch(t, fleet, "j")
}

func TestValkeyWithASentinel(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("valkey-server"); err != nil {
		t.Skip(err)
	}
	sentinel := startSentinel(t, "valkey-server", testenv.StartRedisAt(t, "valkey-server"), "")
	checkWorksWith(t, "--redis", sentinel.URL()+"?master_name=main")
	wantText(t, refusal(t, workerOf(t, testenv.StartFleet(t), "--redis", sentinel.URL())), "add ?master_name")
}

func TestTheUserOfASentinelURLIsTheMasters(t *testing.T) {
	t.Parallel()
	const user = "user default off\nuser app on >word ~* &* +@all"
	for name, c := range map[string]struct{ sentinel, userinfo, query string }{
		"an open Sentinel":  {"", "app:word", ""},
		"the same user":     {user, "app:word", ""},
		"a user of its own": {"user default off\nuser watcher on >other ~* &* +@all", "watcher:other", "&username=app&password=word"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			master := testenv.StartRedis(t, "--aclfile", testenv.WriteFile(t, "users.acl", user))
			sentinel := startSentinel(t, "redis-server", master, "sentinel auth-user main app\nsentinel auth-pass main word\n"+c.sentinel)
			checkWorksWith(t, "--redis", "redis://"+c.userinfo+"@"+testenv.Address(sentinel.Port)+"?master_name=main"+c.query)
		})
	}
}

func TestEachNodeBehindASentinelHasItsOwnCertificate(t *testing.T) {
	t.Parallel()
	masterCert, masterKey := testenv.SelfSigned(t, "127.0.0.2")
	sentinelCert, sentinelKey := testenv.SelfSigned(t, "127.0.0.1")
	both := testenv.WriteFile(t, "ca.pem", testenv.ReadFile(t, masterCert)+testenv.ReadFile(t, sentinelCert))
	masterPort, sentinelPort := testenv.FreePort(t), testenv.FreePort(t)
	master := testenv.StartRedis(t, "--bind", "127.0.0.1", "127.0.0.2", "--tls-port", strconv.Itoa(masterPort),
		"--tls-cert-file", masterCert, "--tls-key-file", masterKey, "--tls-auth-clients", "no", "--tls-ca-cert-file", both)
	startSentinel(t, "redis-server", master, fmt.Sprintf(
		"sentinel monitor secure 127.0.0.2 %d 1\ntls-port %d\ntls-cert-file %s\ntls-key-file %s\ntls-ca-cert-file %s\ntls-auth-clients no\ntls-replication yes",
		masterPort, sentinelPort, sentinelCert, sentinelKey, both))
	url := "rediss://" + testenv.Address(sentinelPort) + "?master_name=secure"
	checkWorksWith(t, "--redis", url, "--redis-ca", both)
	wantText(t, refusal(t, workerOf(t, testenv.StartFleet(t), "--redis", url, "--redis-ca", sentinelCert)), "certificate")
}

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	var nodes [2]*testenv.Redis
	var buses [2]string
	for i := range nodes {
		buses[i] = strconv.Itoa(testenv.FreePort(t))
		nodes[i] = testenv.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", buses[i])
	}
	nodes[1].Do(t, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	nodes[0].Do(t, "CLUSTER", "MEET", "127.0.0.1", strconv.Itoa(nodes[1].Port), buses[1])
	for _, node := range nodes {
		testenv.Eventually(t, "the cluster has formed", func() bool { return strings.Contains(node.Do(t, "CLUSTER", "INFO").String(), "cluster_state:ok") })
	}
	fleet := testenv.StartFleet(t)
	fleet.StartWorker("--redis", nodes[0].URL(), "--lease", "2s") // the node that has none of the keys
	checkFetch(t, fleet, "before")

	// The keys move to the other node.
	keys, err := nodes[1].Do(t, "KEYS", "*").StringSlice()
	must(t, err)
	slot, from, to := fmt.Sprint(nodes[1].Do(t, "CLUSTER", "KEYSLOT", keys[0]).Val()), nodes[1], nodes[0]
	idOf := func(node *testenv.Redis) string { return fmt.Sprint(node.Do(t, "CLUSTER", "MYID").Val()) }
	to.Do(t, "CLUSTER", "SETSLOT", slot, "IMPORTING", idOf(from))
	from.Do(t, "CLUSTER", "SETSLOT", slot, "MIGRATING", idOf(to))
	for len(keys) > 0 {
		from.Do(t, append([]string{"MIGRATE", "127.0.0.1", strconv.Itoa(to.Port), "", "0", "5000", "REPLACE", "KEYS"}, keys...)...)
		keys, err = from.Do(t, "KEYS", "*").StringSlice()
		must(t, err)
	}
	for _, node := range nodes {
		node.Do(t, "CLUSTER", "SETSLOT", slot, "NODE", idOf(to))
	}
	checkFetch(t, fleet, "after")
}

func TestProtectedModeIsExplainedInRedissWords(t *testing.T) {
	t.Parallel()
	fleet := testenv.StartFleet(t)
	// Redis 7.0 takes any other address than 127.0.0.1 for another host's.
	fromAfar := func() (net.Conn, error) {
		return (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 9)}}).Dial("tcp", testenv.Address(fleet.Redis.Port))
	}
	probe, err := fromAfar()
	must(t, err)
	fmt.Fprint(probe, "QUIT\r\n")
	if answer, _ := io.ReadAll(probe); probe.Close() != nil || strings.HasPrefix(string(answer), "+OK") {
		t.Skip("this Redis takes all of loopback for its own host")
	}
	relay := testenv.StartRelayTo(t, fromAfar)
	wantText(t, refusal(t, workerOf(t, fleet, "--redis", testenv.Address(relay.Port))), "running in protected mode")
}
