package testenv

import (
	"fmt"
	"strings"
	"testing"
)

// StartNATSCluster starts three servers. They do not tell clients of each other, so a client
// that is given relays stays behind them.
func StartNATSCluster(t testing.TB, args ...string) []*NATS {
	t.Helper()
	return StartNATSClusterAt(t, []string{t.TempDir(), t.TempDir(), t.TempDir()}, args...)
}

// StartNATSClusterAt starts a node for each data folder.
func StartNATSClusterAt(t testing.TB, stores []string, args ...string) []*NATS {
	t.Helper()
	var routes []string
	for range stores {
		routes = append(routes, "nats://"+Address(FreePort(t)))
	}
	var nodes []*NATS
	for i, route := range routes {
		nodes = append(nodes, StartNATSAt(t, NATSServer(t), stores[i], append([]string{"--name", fmt.Sprint("node", i), "--cluster_name", "test",
			"--cluster", route, "--routes", strings.Join(routes, ","), "--no_advertise"}, args...)...))
	}
	return nodes
}
