package seeder

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// packedFleet has a working set of 100 parcels, and a job with a large, slow site before 200 small ones.
func packedFleet(t *testing.T) (fleet *testenv.Fleet, web *testenv.Web, total int) {
	fleet, web = testenv.StartFleet(t), testenv.StartWeb(t, 201, nil)
	fleet.ApplySites("defaults: {delay: 0s, robots: ignore}\nsites: {" + web.Hosts[0] + ": {delay: 1h}}")
	testenv.SetWorkingSet(t, fleet.NATS.URL(), 100)
	var urls []string
	for i := range 3000 {
		urls = append(urls, fmt.Sprint(web.Origins[0], "/large/", i))
	}
	urls = append(urls, web.URLs(2)[2:]...)
	c, err := client.Connect(t.Context(), client.Config{URL: fleet.NATS.URL()})
	if err == nil {
		defer c.Close()
		_, err = c.Add(t.Context(), "j", client.URLs(urls...), client.AddOptions{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return fleet, web, len(urls)
}

func taskSubjects(t *testing.T, fleet *testenv.Fleet) string {
	conn, err := nats.Connect(fleet.NATS.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	js, _ := jetstream.New(conn) // it fails only for a bad option
	stream, err := js.Stream(t.Context(), "FETCHPOINT_TASKS")
	if err != nil {
		t.Fatal(err)
	}
	info, err := stream.Info(t.Context(), jetstream.WithSubjectFilter(">"))
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(info.State.Subjects)
}

func jobState(t *testing.T, fleet *testenv.Fleet) *client.JobStatus {
	var status client.Status
	if err := json.Unmarshal([]byte(fleet.Run(0, "status", "--job", "j", "--json")), &status); err != nil {
		t.Fatal(err)
	}
	return status.Jobs[0]
}

func TestAPackedListIsCountedFetchedAndCancelled(t *testing.T) {
	t.Parallel()
	fleet, web, total := packedFleet(t)
	if subjects := taskSubjects(t, fleet); !strings.Contains(subjects, "fetchpoint.tasks.j.Backlog1:") {
		t.Fatalf("the list is not packed: %s", subjects)
	}
	if state := jobState(t, fleet); state.Left != int64(total) || state.Phase != client.Running {
		t.Errorf("before any worker: %+v", state)
	}
	fleet.StartWorker()
	testenv.Eventually(t, "the small sites are done behind the large one", func() bool { return jobState(t, fleet).Done == 401 })
	fleet.Run(0, "cancel", "--job", "j")
	outcomes := map[task.Outcome]int{}
	for _, r := range testenv.Results(t, fleet.Run(3, "results", "--job", "j", "--follow")) {
		outcomes[r.Outcome]++
	}
	if outcomes[task.OK] != 401 || outcomes[task.Failed] != total-401 || web.Repeats() != 0 {
		t.Errorf("outcomes %v, and %d repeats", outcomes, web.Repeats())
	}
	if subjects := taskSubjects(t, fleet); strings.Contains(subjects, ".tasks.") || strings.Contains(subjects, ".frontier.") {
		t.Errorf("left behind: %s", subjects)
	}
}

func TestAPackedListIsRemoved(t *testing.T) {
	t.Parallel()
	fleet, _, _ := packedFleet(t)
	fleet.Run(0, "rm", "--job", "j")
	if subjects := taskSubjects(t, fleet); subjects != "map[]" {
		t.Errorf("left behind: %s", subjects)
	}
}
