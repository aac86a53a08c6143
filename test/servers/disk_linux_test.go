package servers

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

// startLargeFiles serves so many bytes at every path.
func startLargeFiles(t *testing.T, sites, size int) *testenv.Web {
	body := make([]byte, size)
	rand.Read(body)
	return testenv.StartWeb(t, sites, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(body) // a client that has left is judged by its results
	})
}

func embeddedOn(t *testing.T, disk *testenv.Disk, args ...string) *testenv.Process {
	p := testenv.Seeder(t, disk.Dir, append([]string{"fetch", "--allow-net", "loopback", "--robots", "ignore", "--delay", "0s"}, args...)...)
	p.Env = append(p.Env, "TMPDIR="+disk.Dir)
	return p
}

func TestMoreBodiesThanTheDiskHoldsPassThrough(t *testing.T) {
	t.Parallel()
	urls := startLargeFiles(t, 10, 10<<20).URLs(2)
	out := filepath.Join(t.TempDir(), "out")
	embeddedOn(t, testenv.NewDisk(t, 100), "--format", "files", "-o", out, list(t, urls)).Run(t, 0)
	checkAllOK(t, len(urls), testenv.ReadFile(t, filepath.Join(out, "index.jsonl")))
}

func TestFreeingSpaceWakesAnEmbeddedRun(t *testing.T) {
	t.Parallel()
	disk, urls := testenv.NewDisk(t, 100), startLargeFiles(t, 1, 5<<20).URLs(10)
	ballast := filepath.Join(disk.Dir, "ballast")
	must(t, os.WriteFile(ballast, make([]byte, 50<<20), 0o600))
	seeder := embeddedOn(t, disk, "--job", "j", "--format", "msgpack", "-o", os.DevNull, list(t, urls))
	seeder.Start(t)
	testenv.Eventually(t, "the seeder asks for room", func() bool { return strings.Contains(seeder.Stderr.String(), "free some disk") })
	must(t, os.Remove(ballast))
	if status := seeder.Wait(); status != 0 {
		t.Errorf("status %d", status)
	}
	wantText(t, seeder.Stderr.String(), "10 ok")
}

func TestAStalledReaderSlowsAScratchRunDown(t *testing.T) {
	t.Parallel()
	const pages = 100
	disk, web := testenv.NewDisk(t, 40), startLargeFiles(t, 2, 700<<10)
	p := embeddedOn(t, disk, "--format", "msgpack", list(t, web.URLs(pages/2)))
	seeder := exec.CommandContext(t.Context(), p.Path, p.Args...)
	var log bytes.Buffer
	seeder.Env, seeder.Stderr = append(os.Environ(), p.Env...), &log
	out, err := seeder.StdoutPipe()
	must(t, err)
	must(t, seeder.Start())
	unchanged, last := 0, 0
	testenv.Eventually(t, "fetching has stopped", func() bool {
		if unchanged++; len(web.Pages()) != last {
			unchanged, last = 0, len(web.Pages())
		}
		return last > 10 && unchanged > 150
	})
	if last >= pages/2 {
		t.Errorf("%d pages were fetched with nobody reading", last)
	}
	_, err = io.Copy(io.Discard, out)
	must(t, err)
	if err := seeder.Wait(); err != nil || !strings.Contains(log.String(), fmt.Sprint(pages, " ok")) {
		t.Errorf("%v: %s", err, &log)
	}
}
