package servers

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// orders returns a file of GETs and POSTs, and their number.
func orders(t *testing.T, web *testenv.Web) (string, int) {
	var lines []string
	for i, url := range web.URLs(30) {
		lines = append(lines, fmt.Sprintf(`{"url":%q,"method":%q}`, url, []string{http.MethodGet, http.MethodPost}[i%2]))
	}
	return testenv.WriteFile(t, "tasks.jsonl", strings.Join(lines, "\n")), len(lines)
}

func awaitPages(t *testing.T, web *testenv.Web, count int) {
	testenv.Eventually(t, "pages are fetched", func() bool { return len(web.Pages()) >= count })
}

// checkOrders wants one result for each task, and no POST sent twice.
func checkOrders(t *testing.T, web *testenv.Web, count int, lines string) {
	t.Helper()
	results, answered, posted := testenv.Results(t, lines), map[string]bool{}, map[string]bool{}
	for _, r := range results {
		if answered[r.URL] = true; r.Outcome != task.OK && r.Error.Kind != task.KindInterrupted {
			t.Errorf("%s: %v", r.URL, r.Error)
		}
	}
	if len(results) != count || len(answered) != count {
		t.Errorf("%d results for %d of %d tasks", len(results), len(answered), count)
	}
	for _, visit := range web.Pages() {
		if url := visit.Host + visit.Target; posted[url] {
			t.Errorf("%s was posted twice", url)
		} else {
			posted[url] = visit.Method == http.MethodPost
		}
	}
}

// The control: without the shipped setting, the test's power cut does take accepted tasks back.
func TestAPowerCutLosesWhatNATSHasNotSynced(t *testing.T) {
	t.Parallel()
	disk := testenv.NewDisk(t, 200)
	fleet := testenv.StartFleetOn(t, testenv.StartNATSAt(t, testenv.NATSServer(t), disk.Dir))
	fleet.Run(0, "add", "--job", "j", "http://127.0.0.1:1/")
	fleet.NATS.Kill()
	disk.CutPower()
	fleet.NATS.Restart(t)
	if status := fleet.Seeder("status", "--job", "j", "--json"); status.Start(t).Wait() == 0 && strings.Contains(status.Stdout.String(), `"total":1`) {
		t.Errorf("nothing was lost: %s", &status.Stdout)
	}
}

func TestAFleetAndItsReaderOutlastPowerCuts(t *testing.T) {
	t.Parallel()
	disk, web := testenv.NewDisk(t, 200), testenv.StartWeb(t, 20, nil)
	fleet := testenv.StartFleetOn(t, testenv.StartNATSAt(t, testenv.NATSServer(t), disk.Dir, "-c", filepath.Join(testenv.Root(), "deployments/nats/server.conf")))
	readersDisk := testenv.NewDisk(t, 50)
	out := filepath.Join(readersDisk.Dir, "results.jsonl")
	fleet.ApplySites("defaults: {delay: 20ms}")
	input, count := orders(t, web)
	fleet.Run(0, "add", "--job", "j", "--keep", "acked", input)
	reader := fleet.Seeder("results", "--job", "j", "--group", "g", "--follow", "-o", out)
	for _, pages := range []int{0, count / 4, count / 2} {
		worker := fleet.StartWorker("--lease", "2s")
		reader.Start(t)
		awaitPages(t, web, pages)
		for _, p := range []*testenv.Process{&fleet.NATS.Process, &fleet.Redis.Process, worker, reader} {
			p.Kill()
		}
		disk.CutPower()
		readersDisk.CutPower()
		fleet.NATS.Restart(t)
		fleet.Redis.Restart(t)
	}
	fleet.StartWorker("--lease", "2s")
	reader.Start(t).Wait()
	readersDisk.CutPower()
	// A group may see a result again, if NATS has lost the acknowledgement.
	var distinct strings.Builder
	seen := map[string]bool{}
	for line := range strings.Lines(testenv.ReadFile(t, out)) {
		if url := testenv.Results(t, line)[0].URL; !seen[url] {
			seen[url] = true
			distinct.WriteString(line)
		}
	}
	checkOrders(t, web, count, distinct.String())
}

func TestAnEmbeddedJobOutlastsPowerCuts(t *testing.T) {
	t.Parallel()
	disk, outputDisk, web := testenv.NewDisk(t, 200), testenv.NewDisk(t, 50), testenv.StartWeb(t, 10, nil)
	input, count := orders(t, web)
	out := filepath.Join(outputDisk.Dir, "pages")
	seeder := embeddedOn(t, disk, "--job", "j", "--delay", "100ms", "--format", "files", "-o", out, input)
	for _, pages := range []int{count / 10, count * 2 / 3} {
		seeder.Start(t)
		awaitPages(t, web, pages)
		seeder.Kill()
		disk.CutPower()
		outputDisk.CutPower()
	}
	seeder.Start(t).Wait()
	outputDisk.CutPower()
	index := testenv.ReadFile(t, filepath.Join(out, "index.jsonl"))
	checkOrders(t, web, count, index)
	for _, file := range regexp.MustCompile(`"file":"([^"]+)"`).FindAllStringSubmatch(index, -1) {
		wantText(t, testenv.ReadFile(t, filepath.Join(out, file[1])), "</html>")
	}
}
