// Package testenv starts the real servers and programs that tests run against, all on loopback.
package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Patience is how long a test waits for something that must happen.
const Patience = 90 * time.Second

// Eventually waits until a condition that offers no event holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// FreePort returns an unused port from below the range that outgoing connections draw on,
// so that a server can be restarted on it.
func FreePort(t testing.TB) int {
	t.Helper()
	for range 1000 {
		port := 12000 + rand.IntN(20000)
		if listener, err := net.Listen("tcp", Address(port)); err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatal("no free port")
	return 0
}

// Address returns a loopback address.
func Address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// Output collects what a process writes. It can be read meanwhile.
type Output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// Process is a child that ends with its test, and can be killed and started again.
type Process struct {
	Path  string
	Args  []string
	Env   []string // added to the test's own
	Dir   string
	Stdin io.Reader

	Stdout, Stderr Output

	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs the program, for the first time or again.
func (p *Process) Start(t testing.TB) *Process {
	t.Helper()
	cmd, exited := exec.Command(p.Path, p.Args...), make(chan struct{})
	cmd.Env, cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), p.Env...), p.Dir, p.Stdin, &p.Stdout, &p.Stderr
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		t.Fatalf("cannot start %s (scripts/test installs what the tests need): %v", p.Path, err)
	}
	if p.t == nil {
		t.Cleanup(func() {
			p.Kill()
			if t.Failed() {
				log := p.Stderr.String()
				t.Logf("%s %v wrote:\n%s", p.Path, p.Args, log[max(0, len(log)-4000):])
			}
		})
	}
	p.t, p.cmd, p.exited = t, cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // Wait reports the status
	}()
	return p
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) {
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Errorf("signalling %s: %v", p.Path, err)
	}
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.exited
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit status.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s %v does not end", p.Path, p.Args)
	}
	return p.cmd.ProcessState.ExitCode()
}

// AwaitPort waits until the process accepts connections.
func (p *Process) AwaitPort(port int) {
	p.t.Helper()
	Eventually(p.t, fmt.Sprintf("%s listens on port %d", p.Path, port), func() bool {
		if p.Exited() {
			p.t.Fatalf("%s has ended:\n%s%s", p.Path, p.Stdout.String(), p.Stderr.String())
		}
		conn, err := net.Dial("tcp", Address(port))
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
}
