package deploy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.yaml.in/yaml/v3"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

func connect(t *testing.T, url string, options ...nats.Option) (*nats.Conn, jetstream.JetStream) {
	conn, err := nats.Connect(url, options...)
	must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	must(t, err)
	return conn, js
}

func TestThreeNodesKeepThreeCopies(t *testing.T) {
	t.Parallel()
	var peers, routes, urls []string
	for i := range 3 {
		peers = append(peers, testenv.Address(testenv.FreePort(t)))
		routes = append(routes, `"nats://route:word@`+peers[i]+`"`)
	}
	for i, peer := range peers {
		port, monitor := testenv.FreePort(t), testenv.FreePort(t)
		node := &testenv.Process{Path: testenv.NATSServer(t), Args: []string{"-c", projectPath("deployments/nats/cluster.conf"), "-a", "127.0.0.1", "-m", fmt.Sprint(monitor)}, Env: []string{
			fmt.Sprint("NATS_NAME=nats-", i), fmt.Sprintf("NATS_LISTEN=%q", testenv.Address(port)), fmt.Sprintf("NATS_CLUSTER_LISTEN=%q", peer),
			"NATS_STORE=" + t.TempDir(), "NATS_ROUTES=[" + strings.Join(routes, ",") + "]", "NATS_ROUTE_PASSWORD=word",
		}}
		node.Start(t).AwaitPort(port)
		checkSyncs(t, monitor)
		urls = append(urls, "nats://"+testenv.Address(port))
	}
	fleet := with(testenv.StartFleet(t), "FETCHPOINT_NATS="+strings.Join(urls, ","))
	testenv.Eventually(t, "the nodes have a leader", func() bool { return fleet.Seeder("status").Start(t).Wait() == 0 })
	fleet.StartWorker()
	checkFetch(t, fleet)

	_, js := connect(t, urls[0])
	for _, name := range []string{"FETCHPOINT_TASKS", "FETCHPOINT_RESULTS_j", "KV_FETCHPOINT_SITES"} {
		stream, err := js.Stream(t.Context(), name)
		must(t, err)
		if copies := stream.CachedInfo().Config.Replicas; copies != 3 {
			t.Errorf("%s has %d copies", name, copies)
		}
	}
}

// checkSyncs asks a server's monitoring port whether it syncs each write.
func checkSyncs(t *testing.T, port int) {
	t.Helper()
	if _, body := get(t, "http://"+testenv.Address(port)+"/jsz", ""); !strings.Contains(body, `"sync_always": true`) {
		t.Errorf("NATS does not sync its writes: %s", body)
	}
}

func TestTheKubernetesNATSSyncs(t *testing.T) {
	t.Parallel()
	var configMap struct{ Data map[string]string }
	must(t, yaml.Unmarshal([]byte(projectFile(t, "deployments/kubernetes/base/nats.yaml")), &configMap))
	monitor := testenv.FreePort(t)
	testenv.StartNATS(t, "-c", testenv.WriteFile(t, "server.conf", configMap.Data["server.conf"]), "-m", fmt.Sprint(monitor))
	checkSyncs(t, monitor)
}
