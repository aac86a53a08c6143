package testenv

import (
	"fmt"
	"strings"
	"testing"
)

// StartNATSCluster starts three servers. They do not tell clients of each other, so a client
// that is given relays stays behind them.
func StartNATSCluster(t testing.TB) []*NATS {
	t.Helper()
	var routes []string
	for range 3 {
		routes = append(routes, "nats://"+Address(FreePort(t)))
	}
	var nodes []*NATS
	for i, route := range routes {
		nodes = append(nodes, StartNATS(t, "--name", fmt.Sprint("node", i), "--cluster_name", "test",
			"--cluster", route, "--routes", strings.Join(routes, ","), "--no_advertise"))
	}
	return nodes
}
