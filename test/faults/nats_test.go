package faults

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const noRoom = "NATS has no room"

// Every task here needs room for a successor before its own parcel can go.
func TestAFullTaskStreamHoldsTheSeederBack(t *testing.T) {
	t.Parallel()
	var web *testenv.Web
	ready := make(chan struct{})
	web = testenv.StartWeb(t, 61, func(w http.ResponseWriter, r *http.Request) {
		if <-ready; r.URL.Path == "/p/0" {
			http.Redirect(w, r, web.Origins[60]+"/from/"+r.Host, http.StatusFound)
		} else {
			testenv.ServePage(w, r)
		}
	})
	close(ready)
	s, urls := newScene(t, web), web.URLs(1)[:60]
	s.changeStream(tasksStream, func(c *jetstream.StreamConfig) { c.MaxMsgs = 40 })
	again := s.interruptWhenFull(urls)
	s.startWorker()
	again.Run(t, 0)
	s.checkDone(urls)
}

// interruptWhenFull stops a seeder that has run out of room, and asserts that it claims no more than is stored.
// It returns the seeder, to be run again.
func (s *scene) interruptWhenFull(urls []string) *testenv.Process {
	adder := s.adder(urls).Start(s.t)
	s.awaitMessage(adder, noRoom)
	if adder.Signal(os.Interrupt); adder.Wait() == 0 {
		s.t.Error("the seeder reported success")
	}
	claimed := 0
	if match := regexp.MustCompile(`with ([\d,]+) tasks? queued`).FindStringSubmatch(adder.Stderr.String()); match != nil {
		claimed, _ = strconv.Atoi(strings.ReplaceAll(match[1], ",", ""))
	}
	if stored := s.storedTasks(); claimed > stored || stored >= len(urls) {
		s.t.Errorf("of %d tasks the seeder says that %d are queued, and %d are", len(urls), claimed, stored)
	}
	return adder
}

func (s *scene) storedTasks() (tasks int) {
	b := connect(s.t, s.NATS.URL())
	state, err := b.Queue.State(s.t.Context())
	must(s.t, err)
	for seq := state.FirstSeq; seq <= state.LastSeq && seq > 0; seq++ {
		m, err := b.Queue.Read(s.t.Context(), seq)
		if must(s.t, err); m != nil && strings.HasPrefix(m.Subject, "fetchpoint.tasks.") {
			tasks += len(task.SplitParcel(m.Data))
		}
	}
	return tasks
}

func TestAFullResultStreamHoldsTheWorkersBack(t *testing.T) {
	t.Parallel()
	s := newScene(t, testenv.StartWeb(t, 3, nil))
	urls := s.web.URLs(10)
	s.add(urls)
	s.changeStream("FETCHPOINT_RESULTS_j", func(c *jetstream.StreamConfig) { c.MaxMsgs = 5 })
	s.awaitMessage(s.startWorker(), noRoom)
	if stored := len(testenv.Results(t, s.Run(0, "results", "--job", "j"))); stored != 5 {
		t.Errorf("%d results are stored", stored)
	}
	s.changeStream("FETCHPOINT_RESULTS_j", func(c *jetstream.StreamConfig) { c.MaxMsgs = -1 })
	s.checkDone(urls)
}

// At this limit NATS stores the first part of an atomic batch, and does not answer.
func TestAFullStoreHoldsEveryoneBack(t *testing.T) {
	t.Parallel()
	limit := func(size string) string { return "jetstream { max_file_store: " + size + " }" }
	config := testenv.WriteFile(t, "nats.conf", limit("100KB"))
	s := newScene(t, testenv.StartWeb(t, 30, nil), "--config", config)
	var urls []string
	for _, url := range s.web.URLs(2) {
		urls = append(urls, url+"?"+strings.Repeat("x", 4000))
	}
	worker := s.startWorker()
	again := s.interruptWhenFull(urls)
	s.awaitMessage(worker, noRoom)
	must(t, os.WriteFile(config, []byte(limit("100MB")), 0o600))
	s.restartNATS()
	again.Run(t, 0)
	s.checkDone(urls)
}

// syncNATS returns a function that restarts NATS without what it has written since.
func (s *scene) syncNATS() (cutPower func()) {
	disk := filepath.Join(s.t.TempDir(), "disk")
	whileDown := func(to, from string) {
		s.NATS.Kill()
		must(s.t, os.RemoveAll(to))
		must(s.t, os.CopyFS(to, os.DirFS(from)))
		s.NATS.Restart(s.t)
	}
	whileDown(disk, s.NATS.Store)
	return func() { whileDown(s.NATS.Store, disk) }
}

// A power cut takes the task stream back, and its sequences are then used again for other parcels.
func TestNATSThatHasLostItsLastWrites(t *testing.T) {
	t.Parallel()
	s := newScene(t, testenv.StartWeb(t, 6, nil))
	all := s.web.URLs(40)
	kept, unsynced, later := all[:40], []string{all[40], all[80], all[120]}, all[121:]
	s.add(kept)
	cutPower := s.syncNATS()

	s.ApplySites("defaults:\n  delay: 1h\n")
	s.add(unsynced)
	worker := s.startWorker()
	testenv.Eventually(t, "all four sites are scheduled", func() bool { return len(s.web.Visits()) == 4 })
	worker.Kill()
	cutPower()

	s.add(later)
	s.awaitMessage(s.startWorker(), "lost its last writes")
	s.checkDone(append(kept[:40:40], later...))
}

// Deletes are lost too, which brings back parcels that the schedule has finished with.
func TestParcelsThatComeBackAreAudited(t *testing.T) {
	t.Parallel()
	s := newScene(t, testenv.StartWeb(t, 3, nil))
	urls := s.web.URLs(3)
	s.add(urls)
	cutPower := s.syncNATS()
	s.startWorker()
	s.checkDone(urls)

	cutPower()
	if s.checkDone(urls); s.web.Repeats() < len(urls) {
		t.Errorf("%d of the %d lost results were fetched again", s.web.Repeats(), len(urls))
	}
}

func TestStreamsOfANewerFormatAreRefused(t *testing.T) {
	t.Parallel()
	s := newScene(t, nil)
	s.changeStream(tasksStream, func(c *jetstream.StreamConfig) {
		c.Metadata["fetchpoint.format"] = fmt.Sprint(broker.FormatVersion + 1)
	})
	worker := &testenv.Process{Path: testenv.Build(t, "./cmd/worker"), Env: s.Env}
	for _, program := range []*testenv.Process{worker, s.adder([]string{"http://127.0.0.1:1/"})} {
		if s.awaitMessage(program.Start(t), "upgrade it"); program.Wait() == 0 {
			t.Errorf("%s reported success", program.Path)
		}
	}
}

// One batch takes longer to send than a call to NATS usually may.
func TestASeederOnASlowLinkGetsThrough(t *testing.T) {
	t.Parallel()
	s := newScene(t, testenv.StartWeb(t, 1, nil))
	relay := testenv.StartRelay(t, s.NATS.Port)
	relay.Limit(1 << 20)
	c, err := client.Connect(t.Context(), client.Config{URL: "nats://" + testenv.Address(relay.Port)})
	must(t, err)
	defer c.Close()
	urls := slices.Repeat([]string{s.web.Origins[0] + "/" + strings.Repeat("x", 4000)}, 2000)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	_, err = c.Add(ctx, "j", client.URLs(urls...), client.AddOptions{})
	if must(t, err); s.storedTasks() != len(urls) {
		t.Errorf("%d of %d tasks are stored", s.storedTasks(), len(urls))
	}
}
