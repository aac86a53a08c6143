package deploy

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

func TestWatchingAWorkerThatIsShortOfMemory(t *testing.T) {
	t.Parallel()
	fleet := testenv.StartFleet(t)
	worker := with(fleet, "GOMEMLIMIT=2MiB").StartWorker()
	testenv.Eventually(t, "memory is short", func() bool { return metric(t, worker, "fetchpoint_memory_short") == 1 })
	checkFetch(t, fleet)

	checkRefused(t, workerOf(t, fleet, "--metrics", metricsAddress(worker)), "give --metrics another address")
	for _, args := range []string{"--metrics nowhere", "--metrics off --pprof", "--log-format xml", "--log-level loud", "health"} {
		workerOf(t, fleet, strings.Fields(args)...).Run(t, 2)
	}

	page := fleet.Seeder("ui", "--listen", "0").Start(t)
	testenv.Eventually(t, "the page has an address", func() bool { return strings.HasSuffix(page.Stdout.String(), "/\n") })
	for url, want := range map[string]string{
		strings.TrimSpace(page.Stdout.String()) + "status.json": `"slots":`,
		"http://" + metricsAddress(worker) + "/readyz":          "ready",
	} {
		if _, body := get(t, url, ""); !strings.HasPrefix(url, "http://127.0.0.1:") || !strings.Contains(body, want) {
			t.Errorf("%s answers %s", url, body)
		}
		if status, _ := get(t, url, "shop.example"); status != http.StatusForbidden {
			t.Errorf("%s answers a foreign host with %d", url, status)
		}
	}
	if page.Signal(syscall.SIGINT); page.Wait() != 0 {
		t.Error("the page did not stop cleanly")
	}
}

func TestACopyOfTheStoreIsABackup(t *testing.T) {
	t.Parallel()
	fleet, backup := testenv.StartFleet(t), t.TempDir()
	urls := testenv.StartWeb(t, 2, nil).URLs(2)
	fleet.Run(0, append([]string{"add", "--job", "j"}, urls...)...)
	copyStore := func(from, to string) {
		fleet.NATS.Signal(syscall.SIGINT)
		fleet.NATS.Wait()
		must(t, os.RemoveAll(to))
		must(t, os.CopyFS(to, os.DirFS(from)))
		fleet.NATS.Restart(t)
	}
	finish := func() {
		worker := fleet.StartWorker("--lease", "2s") // the wait after Redis is emptied
		checkResults(t, urls, fleet.Run(0, "results", "--job", "j", "--follow"))
		worker.Kill()
	}
	copyStore(fleet.NATS.Store, backup)
	finish()
	copyStore(backup, fleet.NATS.Store)
	fleet.Redis.Do(t, "FLUSHALL")
	finish()
}
