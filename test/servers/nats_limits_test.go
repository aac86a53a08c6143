package servers

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func limitedFleet(t *testing.T, config string) *testenv.Fleet {
	return testenv.StartFleetOn(t, testenv.StartNATS(t, testenv.NATSConfig(t, config)...))
}

func account(limits string) string {
	return "accounts { app { users: [{user: app}], jetstream {" + limits + "} } }\nno_auth_user: app\n"
}

// exercise does all that needs a stream, a consumer or a batch, with two workers.
func exercise(t *testing.T, fleet *testenv.Fleet) (workers []*testenv.Process) {
	fleet.ApplySites(noDelay)
	workers = append(workers, fleet.StartWorker(), fleet.StartWorker())
	web := testenv.StartWeb(t, 130, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/large":
			fmt.Fprint(w, strings.Repeat("x", 2<<20))
		case "/gone":
			http.NotFound(w, r)
		default:
			fmt.Fprint(w, "fine")
		}
	})
	urls := append(web.URLs(2), web.Origins[0]+"/large")
	fleet.Run(0, "add", "--job", "j", list(t, append(urls, web.Origins[0]+"/gone")))
	fleet.Run(0, "add", "--job", "j", "-d", "a=b", web.Origins[0]+"/order")
	checkAllOK(t, len(urls)+1, fleet.Run(0, "results", "--job", "j", "--follow", "--outcome", "ok"))
	checkAllOK(t, len(urls)+1, fleet.Run(0, "results", "--job", "j", "--group", "g", "--outcome", "ok"))
	fleet.Run(0, "rm", "--job", "j")

	// A sitemap's entries on many sites are many parcels for one batch.
	sitemap := testenv.StartWeb(t, 1, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Join(web.URLs(1), "\n")) })
	checkAllOK(t, len(web.Origins)+1, fleet.Run(0, "fetch", "--job", "k", "--sitemap", sitemap.Origins[0]+"/sitemap.txt"))
	return workers
}

func TestAFleetWorksWithinLimits(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"of the server":  "jetstream { limits { max_request_batch: 10, max_ack_pending: 1000, batch { max_msgs: 100 } } }\nmax_payload: 512KB",
		"of an account":  account("max_bytes_required: true, max_file: 256MB, max_mem: 0, disk_max_stream_bytes: 20MB, max_streams: 8, max_ack_pending: 10"),
		"of bytes alone": account("max_bytes_required: true") + "jetstream { max_file_store: 1GB }",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			exercise(t, limitedFleet(t, config))
		})
	}
}

func TestWorkersPollWhenConsumersRunOut(t *testing.T) {
	t.Parallel()
	fleet := limitedFleet(t, account("max_consumers: 1"))
	first, second := fleet.StartWorker(), fleet.StartWorker()
	testenv.Eventually(t, "the second worker names the limit", func() bool { return strings.Contains(second.Stderr.String(), "max_consumers") })
	first.Kill()
	fleet.ApplySites("defaults: {headers: {X-Seen: later}}")
	web := testenv.StartWeb(t, 1, nil)
	fleet.Run(0, "add", "--job", "j", list(t, web.URLs(3)))
	checkAllOK(t, 3, fleet.Run(0, "results", "--job", "j", "--group", "g", "--follow"))
	if got := web.Pages()[2].Header.Get("X-Seen"); got != "later" {
		t.Errorf("the worker has missed a change of settings: %q", got)
	}
	checkAllOK(t, 3, fleet.Run(0, "results", "--job", "j", "--outcome", "ok,failed"))
	wantText(t, refusal(t, fleet.Seeder("results", "--job", "j", "--group", "another")), "max_consumers")
}

func TestTooFewStreamsAreRefusedAtTheStart(t *testing.T) {
	t.Parallel()
	tiny := limitedFleet(t, account("max_streams: 7"))
	wantText(t, refusal(t, workerOf(t, tiny)), "max_streams")

	fleet := limitedFleet(t, account("max_streams: 10"))
	fleet.Run(0, "add", "--job", "first", "http://127.0.0.1:1/")
	wantText(t, refusal(t, fleet.Seeder("add", "--job", "second", "http://127.0.0.1:1/")), "job second needs 4 more streams, and the account has 8 of the 10")
	fleet.Run(0, "rm", "--job", "first")
	fleet.Run(0, "add", "--job", "second", "http://127.0.0.1:1/")
}

func TestATaskOverMaxPayloadFailsAlone(t *testing.T) {
	t.Parallel()
	fleet, web := limitedFleet(t, "max_payload: 512KB"), testenv.StartWeb(t, 1, nil)
	fleet.StartWorker()
	tasks := fmt.Sprintf(`{"url":"%[1]s/a"}`+"\n"+`{"url":"%[1]s/big","body":"%[2]s"}`+"\n"+`{"url":"%[1]s/b"}`, web.Origins[0], strings.Repeat("x", 600<<10))
	results := testenv.Results(t, fleet.Run(3, "fetch", testenv.WriteFile(t, "tasks.jsonl", tasks)))
	if len(results) != 3 {
		t.Fatalf("%d results", len(results))
	}
	for _, r := range results {
		if strings.HasSuffix(r.URL, "/big") {
			wantText(t, fmt.Sprint(r.Outcome, r.Error), "max_payload")
		} else if r.Outcome != task.OK {
			t.Errorf("%s: %v", r.URL, r.Error)
		}
	}
}

func TestTheOldestNATSThatIsAllowed(t *testing.T) {
	t.Parallel()
	fleet := testenv.StartFleetOn(t, testenv.StartNATSAt(t, testenv.NATSRelease(t, "2.12.3"), t.TempDir()))
	exercise(t, fleet)
	trees := testenv.StartWeb(t, 4, serveTree)
	args := []string{"fetch", "--depth", "10"}
	for _, origin := range trees.Origins {
		args = append(args, origin+"/1")
	}
	checkAllOK(t, 4*treePages, fleet.Run(0, args...))
}
