package script_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/render/rendertest"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func newDownloader(t testing.TB) fetcher.Downloader {
	d := script.New(script.Config{HTTP: rendertest.HTTP(t), Processes: 1})
	t.Cleanup(func() { d.Close() })
	return d
}

func TestDownloader(t *testing.T) {
	d := newDownloader(t)
	rendertest.Suite(t, fetcher.Script, d)
	t.Run("memory hog", func(t *testing.T) { rendertest.MemoryHog(t, d) })
	t.Run("crash", func(t *testing.T) { rendertest.Crash(t, d) })

	children := rendertest.Descendants(t, os.Getpid())
	d.Close()
	rendertest.WantGone(t, children)
}

func TestKilledWorkerLeavesNoChild(t *testing.T) { rendertest.KilledWorker(t, newDownloader) }

func TestRefusesScreenshots(t *testing.T) {
	settings := fetcher.DefaultSettings()
	settings.Render.Screenshot = true
	_, err := newDownloader(t).Open(fetcher.Site{Name: "shop.example", Settings: &settings})
	if err == nil || task.AsError(err, "").Kind != task.KindSettings || !strings.Contains(err.Error(), "render.screenshot") {
		t.Errorf("got %v", err)
	}
}

func TestBundleMatchesItsSources(t *testing.T) {
	if _, err := os.Stat("dom/node_modules"); err != nil {
		t.Skip("the bundle's packages are not installed; scripts/test installs them")
	}
	if output, err := exec.Command("node", "dom/build.js", "--check").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
