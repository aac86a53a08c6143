package faults

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	tasksStream = "FETCHPOINT_TASKS"
	quickDelay  = 30 * time.Millisecond
)

// scene is a fleet for one planned fault, with one job.
type scene struct {
	*testenv.Fleet
	t   *testing.T
	web *testenv.Web
}

// newScene starts the servers. Its sites have quickDelay.
func newScene(t *testing.T, web *testenv.Web, natsArgs ...string) *scene {
	s := &scene{Fleet: testenv.StartFleet(t), t: t, web: web}
	if len(natsArgs) > 0 {
		s.restartNATS(natsArgs...)
	}
	s.ApplySites("defaults:\n  delay: " + quickDelay.String())
	return s
}

// restartNATS kills the server, and starts it with further arguments.
func (s *scene) restartNATS(args ...string) {
	s.NATS.Kill()
	s.NATS.Args = append(s.NATS.Args, args...)
	s.NATS.Restart(s.t)
}

func (s *scene) startWorker(args ...string) *testenv.Process {
	worker := s.StartWorker(append(args, "--lease", "2s")...)
	s.t.Cleanup(func() { checkOwnLog(s.t, worker) })
	return worker
}

func (s *scene) adder(urls []string) *testenv.Process {
	return s.Seeder("add", "--job", "j", testenv.WriteFile(s.t, "urls.txt", strings.Join(urls, "\n")))
}

func (s *scene) add(urls []string) { s.adder(urls).Run(s.t, 0) }

// awaitPages waits until the sites have been asked for some more pages.
func (s *scene) awaitPages(more int) {
	want := len(s.web.Pages()) + more
	testenv.Eventually(s.t, "pages are fetched", func() bool { return len(s.web.Pages()) >= want })
}

func (s *scene) awaitMessage(from *testenv.Process, text string) {
	s.t.Helper()
	testenv.Eventually(s.t, "a program says "+text, func() bool {
		exited := from.Exited()
		said := strings.Contains(from.Stderr.String(), text)
		if exited && !said {
			s.t.Fatalf("%v has ended without saying %q", from.Args, text)
		}
		return said
	})
}

// checkDone waits for the job, and asserts that each URL has one good result and that no request came too soon.
func (s *scene) checkDone(urls []string) {
	s.t.Helper()
	results := testenv.Results(s.t, s.Run(0, "results", "--job", "j", "--follow"))
	good := map[string]bool{}
	for _, r := range results {
		good[r.URL] = r.Outcome == task.OK
	}
	missing := 0
	for _, url := range urls {
		if !good[url] {
			missing++
		}
	}
	if early := s.web.TooSoon(quickDelay); missing > 0 || len(results) != len(urls) || len(early) > 0 {
		s.t.Errorf("%d results for %d URLs, of which %d have no good one; %d requests came too soon", len(results), len(urls), missing, len(early))
	}
}

func (s *scene) jetStream() jetstream.JetStream {
	conn, err := nats.Connect(s.NATS.URL())
	must(s.t, err)
	s.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	must(s.t, err)
	return js
}

// changeStream does what an operator would with `nats stream edit`.
func (s *scene) changeStream(name string, change func(*jetstream.StreamConfig)) {
	js := s.jetStream()
	stream, err := js.Stream(s.t.Context(), name)
	must(s.t, err)
	config := stream.CachedInfo().Config
	change(&config)
	_, err = js.UpdateStream(s.t.Context(), config)
	must(s.t, err)
}
