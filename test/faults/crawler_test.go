//go:build linux

package faults

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

// crawler runs one crawl after another beside the main job. It removes each when it is done, and every second one before that.
type crawler struct {
	*rig
	env     []string
	stop    context.CancelFunc
	stopped chan struct{}
	crawls  []crawl
}

func (r *rig) startCrawler(env []string) *crawler {
	ctx, stop := context.WithCancel(r.t.Context())
	c := &crawler{rig: r, env: env, stop: stop, stopped: make(chan struct{})}
	go func() {
		defer close(c.stopped)
		for number := 0; ctx.Err() == nil; number++ {
			c.crawls = append(c.crawls, c.run(number))
		}
	}()
	r.t.Cleanup(func() { <-c.stopped })
	return c
}

func (c *crawler) run(number int) crawl {
	name := fmt.Sprint("crawl-", number)
	root := c.origin.treeRoot(number)
	record := crawl{job: name, cutShort: number%2 == 1}
	c.insist("add", "--job", name, "--depth", "9", root)
	if record.cutShort {
		time.Sleep(time.Duration(number%7) * siteDelay)
	} else {
		record.results = testenv.Results(c.t, c.insist("results", "--job", name, "--follow"))
	}
	c.insist("rm", "--job", name)
	return record
}

// insist runs the seeder again while it cannot reach NATS, as a user would, and returns its output.
func (c *crawler) insist(args ...string) string {
	for c.t.Context().Err() == nil {
		seeder := exec.CommandContext(c.t.Context(), testenv.Build(c.t, "./cmd/seeder"), args...)
		var log strings.Builder
		seeder.Env, seeder.Stderr = append(os.Environ(), c.env...), &log
		output, _ := seeder.Output() // the status tells
		if status := seeder.ProcessState.ExitCode(); status == 0 || status == 3 || strings.Contains(log.String(), "no such job") {
			return string(output)
		}
		if !strings.Contains(log.String(), "cannot reach NATS") {
			c.t.Logf("seeder %v: %s", args, &log)
		}
		time.Sleep(time.Second / 2)
	}
	return ""
}

// finish waits for the crawl in progress, and notes the jobs that have come back.
func (c *crawler) finish() []crawl {
	c.stop()
	select {
	case <-c.stopped:
	case <-time.After(testenv.Patience):
		c.t.Fatal("a crawl does not end")
	}
	jobs, err := c.observer.Jobs.List(c.t.Context())
	must(c.t, err)
	for i := range c.crawls {
		c.crawls[i].remains = slices.ContainsFunc(jobs, func(j *broker.Job) bool { return j.Name == c.crawls[i].job })
	}
	return c.crawls
}
