package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/zeebo/xxh3"
)

// Root returns the folder of Fetchpoint's module.
var Root = sync.OnceValue(func() string {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/fetchpoint/fetchpoint").Output()
	if err != nil {
		panic(fmt.Sprint("cannot find the module: ", err))
	}
	return string(dir[:len(dir)-1])
})

var built sync.Map

// Build compiles a main package as this test was, with the race detector or without, and
// returns the program's path. Test packages share the result, which go build keeps up to date.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	once, _ := built.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(pkg) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build(pkg string) (string, error) {
	info, _ := debug.ReadBuildInfo()
	race := fmt.Sprint("-race=", slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
	dir := filepath.Join(Root(), "bin", "test", fmt.Sprintf("%08x", uint32(xxh3.HashString(pkg+race))))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	name := filepath.Base(pkg)
	if pkg == natsServer {
		name = "nats-server"
	}
	cmd := exec.Command("go", "build", race, "-buildvcs=false", "-ldflags=-w", "-o", filepath.Join(dir, name), pkg)
	cmd.Dir, cmd.Env = Root(), toolEnvironment
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return filepath.Join(dir, name), nil
}
