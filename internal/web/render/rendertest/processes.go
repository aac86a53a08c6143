package rendertest

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Descendants returns the processes below pid, each before its own children.
func Descendants(t testing.TB, pid int) []*process.Process {
	all, err := process.Processes()
	must(t, err)
	children := map[int32][]*process.Process{}
	for _, p := range all {
		if parent, err := p.Ppid(); err == nil {
			children[parent] = append(children[parent], p)
		}
	}
	found := children[int32(pid)]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].Pid]...)
	}
	return found
}

func running(p *process.Process) bool {
	status, err := p.Status()
	return err == nil && !slices.Contains(status, process.Zombie)
}

// WantGone waits for processes to end.
func WantGone(t testing.TB, processes []*process.Process) {
	t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for _, p := range processes {
		for running(p) && time.Now().Before(deadline) {
			time.Sleep(20 * time.Millisecond)
		}
		if running(p) {
			t.Errorf("process %d lives on", p.Pid)
			_ = p.Kill()
		}
	}
}

// stuckPage calls reached from a script that then runs forever.
func stuckPage(t *testing.T, reached func()) string {
	site := NewSite(t)
	site.HandleFunc("/reached", func(http.ResponseWriter, *http.Request) { reached() })
	return site.Serve("/stuck", Script(`const x = new XMLHttpRequest(); x.open('GET', '/reached', false); x.send(); for (;;);`))
}

// Crash kills the one child of this process in mid-page, and then its idle successor.
// It expects to lose that page alone.
func Crash(t *testing.T, d fetcher.Downloader) {
	killChild := func() []*process.Process {
		family := Descendants(t, os.Getpid())
		if err := family[0].Kill(); err != nil {
			t.Error(err)
		}
		return family
	}
	NewClient(t, d, Done).WantFailure(stuckPage(t, func() { killChild() }), task.KindRender, "died")
	WantWorking(t, d)
	WantGone(t, killChild())
	WantWorking(t, d)
}

// KilledWorker runs the calling test again in a process that it kills in mid-page,
// and expects all of that process's descendants to end.
func KilledWorker(t *testing.T, newDownloader func(testing.TB) fetcher.Downloader) {
	const role, ready = "FETCHPOINT_TEST_WORKER", "in mid-page"
	if os.Getenv(role) != "" {
		NewClient(t, newDownloader(t), Done).Get(stuckPage(t, func() { fmt.Println(ready) }))
		return
	}
	// A browser's socket goes here too, and the path of a test's own folder is too long for one.
	scratch, err := os.MkdirTemp("", "killed")
	must(t, err)
	defer os.RemoveAll(scratch)
	worker := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	worker.Env = append(os.Environ(), role+"=1", "TMPDIR="+scratch)
	output, err := worker.StdoutPipe()
	must(t, err)
	must(t, worker.Start())
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != ready+"\n" {
		t.Fatalf("the worker said %q", line)
	}
	family := Descendants(t, worker.Process.Pid)
	if len(family) == 0 {
		t.Error("the worker has no children")
	}
	must(t, worker.Process.Kill())
	_ = worker.Wait() // which reports the kill
	WantGone(t, family)
}
