//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// bench is the settings of a run, and what its scenarios share.
type bench struct {
	// syncing gives NATS the shipped configuration.
	syncing            bool
	rounds             int
	scale              float64
	seed               uint64
	withScrapy         bool
	robots             bool
	corpus             string
	otherURLs, otherCA string
	withPeers          bool
	profiles           string

	dir      string
	origin   *origin
	scenario string
}

func (b *bench) setUp() {
	b.dir = must(os.MkdirTemp("", "fetchpoint-bench-"))
	for name, pkg := range map[string]string{
		"seeder": "./cmd/seeder", "worker": "./cmd/worker", "nats-server": "github.com/nats-io/nats-server/v2",
	} {
		build := exec.Command("go", "build", "-C", "..", "-o", b.path(name), pkg)
		build.Stderr = os.Stderr
		check(build.Run())
	}
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy", "no_proxy"} {
		check(errors.Join(os.Unsetenv(name), os.Unsetenv(strings.ToUpper(name))))
	}
	b.origin = startOrigin(b.corpus, b.path("ca.pem"))
	if b.otherCA == "" {
		b.otherCA = b.path("ca.pem")
	}
	check(os.Setenv("SSL_CERT_FILE", b.otherCA))
	check(os.Setenv("XDG_CACHE_HOME", b.dir))
	_, model, _ := strings.Cut(procField("/proc/cpuinfo", "model name"), ": ")
	fmt.Printf("%d cores, %s, %s; medians of %d\n", runtime.NumCPU(), model, runtime.Version(), b.rounds)
}

func (b *bench) tearDown() { check(os.RemoveAll(b.dir)) }

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) sized(n int) int { return max(int(float64(n)*b.scale), 1) }

// repeat returns the median of a measurement.
func (b *bench) repeat(measure func() float64) float64 {
	values := make([]float64, b.rounds)
	for i := range values {
		values[i] = measure()
	}
	return median(values)
}

func (b *bench) robotsMode() string {
	if b.robots {
		return "obey"
	}
	return "ignore"
}
