//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type process struct{ *exec.Cmd }

func command(path string, args ...string) process {
	cmd := exec.Command(path, args...)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Env = os.Environ()
	return process{cmd}
}

// role is this program in one of its other parts.
func role(name string, args ...string) process {
	p := command(must(os.Executable()), args...)
	p.Env = append(p.Env, roleVariable+"="+name)
	return p
}

func (p process) start() process {
	check(p.Start())
	return p
}

// run returns the CPU time of a program that must succeed.
func (p process) run() time.Duration { return p.start().wait() }

func (p process) wait() time.Duration {
	if err := p.Wait(); err != nil {
		check(fmt.Errorf("%v: %w", p.Args, err))
	}
	return p.ProcessState.UserTime() + p.ProcessState.SystemTime()
}

// runToFailures is run for a seeder whose exit status says that some tasks have failed.
func (p process) runToFailures() {
	if err := p.Run(); p.ProcessState.ExitCode() != 3 {
		check(err)
	}
}

func (p process) kill() {
	_ = p.Process.Kill() // it may have ended
	_ = p.Wait()
}

// cpu returns the time that a running process's threads have used, in user and kernel code.
func (p process) cpu() (total time.Duration) {
	for _, file := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.Process.Pid))) {
		var nanoseconds int64
		if data, err := os.ReadFile(file); err == nil {
			must(fmt.Sscan(string(data), &nanoseconds))
		}
		total += time.Duration(nanoseconds)
	}
	// Threads that have ended count only here, to the nearest tick.
	stat := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Process.Pid))))
	fields := strings.Fields(stat[strings.LastIndex(stat, ")"):])
	return max(total, time.Duration(must(strconv.Atoi(fields[12]))+must(strconv.Atoi(fields[13])))*10*time.Millisecond)
}

// peakMB returns the most memory that the process has had resident, or zero once it has ended.
func (p process) peakMB() float64 {
	var kilobytes float64
	_, _ = fmt.Sscanf(procField(fmt.Sprintf("/proc/%d/status", p.Process.Pid), "VmHWM"), "VmHWM: %f", &kilobytes)
	return kilobytes * 1024 / 1e6
}

func procField(path, name string) string {
	data, _ := os.ReadFile(path) // the process may have ended
	for line := range strings.Lines(string(data)) {
		if strings.HasPrefix(line, name) {
			return strings.TrimSpace(line)
		}
	}
	return ""
}

func freePort() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func await(what string, holds func() bool) {
	for deadline := time.Now().Add(10 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("gave up waiting until " + what)
		}
	}
}

func awaitPort(port string) {
	await("port "+port+" is open", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
}
