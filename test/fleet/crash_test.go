package fleet

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker/workercmd"
)

// fragileVariable makes the test binary a worker that exits when it meets /poison.
const fragileVariable = "FLEET_TEST_FRAGILE_WORKER"

func runFragileWorker() {
	workercmd.Main(withPoint(&point{fetch: func(_ context.Context, t *task.Task, prev *task.FetchResult) (*task.FetchResult, error) {
		if strings.HasSuffix(t.URL, "/poison") {
			os.Exit(9)
		}
		return prev, nil
	}}))
}

func TestATaskThatKillsEveryWorkerEndsAsCrashed(t *testing.T) {
	f := newFleet(t, 3, nil)
	f.apply("defaults: {delay: 0, plugins: [mine, download]}")
	urls := f.URLs(4)
	f.add("j", append(gets(f.Origins[0]+"/poison"), gets(urls...)...)...)
	self, err := os.Executable()
	f.must(err)
	fragile := (&testenv.Process{Path: self, Args: []string{"--lease", "2s"}, Env: append(f.programs.Env, fragileVariable+"=1")}).Start(t)
	done, deaths := make(chan error, 1), 0
	go func() { done <- f.client.Wait(f.ctx, "j") }()
	testenv.Eventually(t, "the job is done", func() bool {
		if fragile.Exited() {
			equal(f, "exit status", fragile.Wait(), 9)
			deaths++
			fragile.Start(t)
		}
		return len(done) > 0
	})
	var others []*task.FetchResult
	for _, r := range f.results("j") {
		if strings.HasSuffix(r.URL, "/poison") {
			f.want("failed/crashed", r)
		} else {
			others = append(others, r)
		}
	}
	checkPages(t, urls, others)
	if deaths < 2 || deaths > 5 { // a lease that lapses on a busy machine counts as a death too
		t.Errorf("%d workers died", deaths)
	}
}
