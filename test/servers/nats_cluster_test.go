package servers

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

func clusterFleet(t *testing.T) (*testenv.Fleet, []*testenv.NATS) {
	nodes := testenv.StartNATSCluster(t)
	fleet := testenv.StartFleetOn(t, nodes[0])
	fleet.Env = append(fleet.Env, "FETCHPOINT_NATS="+strings.Join([]string{nodes[0].URL(), nodes[1].URL(), nodes[2].URL()}, ","))
	return fleet, nodes
}

// streams returns each stream's state, once the cluster can tell it.
func streams(t *testing.T, js jetstream.JetStream, ready func(*jetstream.StreamInfo) bool) (all []*jetstream.StreamInfo) {
	t.Helper()
	testenv.Eventually(t, "the streams are ready", func() bool {
		lister := js.ListStreams(t.Context())
		all = nil
		for info := range lister.Info() {
			all = append(all, info)
		}
		return lister.Err() == nil && len(all) > 0 && !slices.ContainsFunc(all, func(info *jetstream.StreamInfo) bool { return !ready(info) })
	})
	return all
}

func hasThreeCopies(info *jetstream.StreamInfo) bool {
	return info.Config.Replicas == 3 && len(info.Cluster.Replicas) == 2 && info.Cluster.Replicas[0].Current && info.Cluster.Replicas[1].Current
}

func TestALaterReplicasFlagAddsCopies(t *testing.T) {
	t.Parallel()
	fleet, nodes := clusterFleet(t)
	fleet.Run(0, "status", "--replicas", "1")
	wantText(t, fleet.StartWorker().Stderr.String(), "--replicas 3")
	checkFetch(t, fleet, "before")

	fleet.Run(0, "status", "--replicas", "3")
	fleet.Run(3, "fetch", "--job", "after", testenv.StartWeb(t, 1, nil).Origins[0]+"/robots.txt") // a failure, for which the worker makes a stream
	if all := streams(t, jetStream(t, nodes[1].URL()), hasThreeCopies); len(all) < 7 {
		t.Errorf("only %d streams", len(all))
	}
	nodes[0].Kill()
	checkAllOK(t, 6, fleet.Run(0, "results", "--job", "before"))
}

func TestANodeThatIsDownIsNotTakenForAFullOne(t *testing.T) {
	t.Parallel()
	fleet, nodes := clusterFleet(t)
	fleet.Run(0, "add", "--replicas", "1", "--job", "j", list(t, testenv.StartWeb(t, 1, nil).URLs(2)))
	worker := fleet.StartWorker()
	fleet.Run(0, "results", "--job", "j", "--follow")
	var home *testenv.NATS
	for _, info := range streams(t, jetStream(t, nodes[0].URL()), func(info *jetstream.StreamInfo) bool { return info.Cluster.Leader != "" }) {
		for i, node := range nodes {
			if info.Config.Name == "FETCHPOINT_TASKS" && info.Cluster.Leader == fmt.Sprint("node", i) {
				home = node
			}
		}
	}
	home.Signal(os.Interrupt) // a node that says goodbye is known to be down at once
	home.Wait()
	testenv.Eventually(t, "the worker says why it waits", func() bool { return strings.Contains(worker.Stderr.String(), "waiting") })
	home.Restart(t)
	checkFetch(t, fleet, "k")
	if log := worker.Stderr.String(); strings.Contains(log, "no room") || strings.Contains(log, "remove a job") {
		t.Errorf("the worker advises making room:\n%s", log)
	}
}
