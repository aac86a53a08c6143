package deploy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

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
		port := testenv.FreePort(t)
		node := &testenv.Process{Path: testenv.NATSServer(t), Args: []string{"-c", projectPath("deployments/nats/cluster.conf")}, Env: []string{
			fmt.Sprint("NATS_NAME=nats-", i), fmt.Sprintf("NATS_LISTEN=%q", testenv.Address(port)), fmt.Sprintf("NATS_CLUSTER_LISTEN=%q", peer),
			"NATS_STORE=" + t.TempDir(), "NATS_ROUTES=[" + strings.Join(routes, ",") + "]", "NATS_ROUTE_PASSWORD=word",
		}}
		node.Start(t).AwaitPort(port)
		urls = append(urls, "nats://"+testenv.Address(port))
	}
	fleet := with(testenv.StartFleet(t), "FETCHPOINT_NATS="+strings.Join(urls, ","))
	testenv.Eventually(t, "the nodes have a leader", func() bool { return fleet.Seeder("status", "--replicas", "3").Start(t).Wait() == 0 })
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
