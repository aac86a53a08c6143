//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// profile samples some processes with Linux's perf until stop is called, if the run asks for that.
// perf sees the kernel's share too, which Go's profiler shows only as system calls.
func (b *bench) profile(processes ...process) (stop func()) {
	if b.profiles == "" {
		return func() {}
	}
	var ids []string
	for _, p := range processes {
		ids = append(ids, strconv.Itoa(p.Process.Pid))
	}
	output := filepath.Join(b.profiles, b.scenario+".data")
	perf := command("perf", "record", "--quiet", "-e", "cpu-clock", "-F", "999", "-g", "-o", output, "-p", strings.Join(ids, ",")).start()
	return func() {
		_ = perf.Process.Signal(os.Interrupt) // it ends by itself with its processes
		_ = perf.Wait()
	}
}

// runProfiled is run for one of Fetchpoint's programs.
func (b *bench) runProfiled(p process) time.Duration {
	defer b.profile(p.start())()
	return p.wait()
}
