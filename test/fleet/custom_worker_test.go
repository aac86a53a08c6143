package fleet

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

func TestTheCustomWorkerExample(t *testing.T) {
	example, program := filepath.Join(testenv.Root(), "examples", "custom-worker"), filepath.Join(t.TempDir(), "worker")
	info, _ := debug.ReadBuildInfo()
	race := fmt.Sprint("-race=", slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})) // as this test, to share its build cache
	if output, err := exec.Command("go", "build", "-C", example, race, "-buildvcs=false", "-ldflags=-w", "-o", program).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	f := newFleet(t, 1, nil)
	f.programs.Env = append(f.programs.Env, "GATEWAY_URL="+f.startProxy("g"))
	f.programs.StartWorkerAt(program)
	f.programs.Run(0, "sites", "apply", filepath.Join(example, "sites.yaml"))
	r := f.fetch("prices", gets(f.Origins[0], "http://echo.example/hello")...)
	f.want("ok 200 x1", r...)
	equal(f, "the point's header", f.Pages()[0].Header.Get("X-Job"), "prices")
	equal(f, "proxies", f.vias(), "gg")
	equal(f, "the downloader's page", r[1].Downloader+": "+textOf(r[1]), "echo: GET /hello")

	seeder := testenv.Process{Path: program, Env: []string{"FETCHPOINT_NATS=", "XDG_CACHE_HOME=" + t.TempDir()}, Args: []string{
		"seeder", "fetch", "--job", "alone", "--allow-net", "loopback", "--sites", testenv.WriteFile(t, "sites.yaml", "defaults: {plugins: [stamp, download]}"), f.Origins[0],
	}}
	seeder.Run(t, 0)
	equal(f, "the point's header in an embedded fetch", f.Pages()[1].Header.Get("X-Job"), "alone")
}
