package script

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/internal/web/render/memory"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script/internal/sandbox"
)

const (
	childVariable = "FETCHPOINT_SCRIPT_CHILD"
	// A child that has grown by more than this between pages is replaced.
	maxGrowth = 128 << 20
)

func init() {
	if os.Getenv(childVariable) == "1" {
		go sandbox.Serve() // this goroutine is locked to its thread, which makes waking it slow
		select {}
	}
}

// process is the parent's end of one child.
type process struct {
	cmd *exec.Cmd
	// reports closes once the child has exited.
	reports    chan sandbox.Report
	stderr     firstLine
	firstUsage int64
	spoilt     bool

	mu     sync.Mutex
	orders *gob.Encoder
}

func executable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // still this program after an upgrade has replaced its file
	}
	return os.Executable()
}

func startProcess(ctx context.Context) (*process, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.Command(self), reports: make(chan sandbox.Report)}
	p.cmd.Args[0] = "fetchpoint-script"
	p.cmd.Env = []string{childVariable + "=1", "GOMAXPROCS=1", "GOGC=200", "TZ=UTC"}
	p.cmd.Stderr = &p.stderr
	stdin, err := p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("the script process did not start: %w", err)
	}
	p.orders = gob.NewEncoder(stdin)

	defer context.AfterFunc(ctx, p.kill)()
	output := bufio.NewReader(stdout)
	// Another package's init may have printed something first.
	for line := ""; err == nil && !strings.HasSuffix(line, sandbox.Greeting); {
		line, err = output.ReadString('\n')
	}
	go p.readReports(gob.NewDecoder(output))
	if err != nil {
		p.Close()
		return nil, p.death()
	}
	p.firstUsage = p.memoryUsed()
	return p, nil
}

func (p *process) readReports(decoder *gob.Decoder) {
	defer close(p.reports)
	for {
		var report sandbox.Report
		if decoder.Decode(&report) != nil {
			p.kill()
			_ = p.cmd.Wait() // the death method reads the exit status
			return
		}
		p.reports <- report
	}
}

// tell ignores a failure, which shows as the end of the reports.
func (p *process) tell(order sandbox.Order) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.orders.Encode(order)
}

func (p *process) kill() { _ = p.cmd.Process.Kill() }

// death says why the reports have ended.
func (p *process) death() error {
	if p.cmd.ProcessState.ExitCode() == sandbox.ExitOverBudget {
		return render.ErrOverBudget
	}
	return fmt.Errorf("the script process died (%s) %s", p.cmd.ProcessState, p.stderr.String())
}

func (p *process) memoryUsed() int64 { return memory.Used(p.cmd.Process.Pid) }

func (p *process) Usable() bool {
	select {
	case <-p.reports: // an idle child says nothing
		return false
	default:
		used := p.memoryUsed()
		dying := used == 0 && p.firstUsage > 0
		return !p.spoilt && !dying && used-p.firstUsage < maxGrowth
	}
}

func (p *process) Close() {
	p.kill()
	for range p.reports {
	}
}

// firstLine keeps the start of what is written to it.
type firstLine struct{ kept []byte }

func (f *firstLine) Write(data []byte) (int, error) {
	f.kept = append(f.kept, data[:min(len(data), 200-len(f.kept))]...)
	return len(data), nil
}

func (f *firstLine) String() string {
	line, _, _ := bytes.Cut(f.kept, []byte("\n"))
	return string(line)
}
