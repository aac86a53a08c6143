package faults

import (
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

// A job's streams are made on first use, which must not need every node.
func TestAJobCanStartWhileANodeIsLost(t *testing.T) {
	t.Parallel()
	nodes := testenv.StartNATSCluster(t)
	s := &scene{Fleet: testenv.StartFleet(t), t: t, web: testenv.StartWeb(t, 2, nil)}
	s.NATS.Kill()
	s.Env = append(s.Env, "FETCHPOINT_REPLICAS=3", "FETCHPOINT_NATS="+strings.Join([]string{nodes[0].URL(), nodes[1].URL(), nodes[2].URL()}, ","))
	s.startWorker()
	nodes[0].Kill()
	urls := s.web.URLs(3)
	s.add(urls)
	s.checkDone(urls)
}
