package seeder

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func controlStallsNoOtherJob(m *member) {
	web := m.web(2, nil)
	urls := web.URLs(5)
	mine := func() (pages int) {
		for _, visit := range web.Pages() {
			pages += strings.Count(visit.Target, "/p/")
		}
		return pages
	}
	otherJobGoesOn := func(site int) {
		m.Helper()
		must(m.client.Fetch(m.Context(), m.job+"-other", client.URLs(web.Origins[site]+"/other"), client.AddOptions{}, client.ReadOptions{},
			func(r *task.FetchResult) error { equal(m.user, "the other job", r.Outcome, task.OK); return nil }))
	}
	m.run(0, m.on("open"))
	m.run(0, m.on("pause"))
	m.run(0, "pause --site "+web.Origins[1])
	m.add(urls...)
	m.run(0, m.on("close"))
	otherJobGoesOn(0)
	equal(m.user, "pages of a paused job", mine(), 0)
	equal(m.user, "phase", m.status().Phase, client.Paused)

	m.run(0, m.on("resume"))
	m.await("one site is done", func() bool { return m.status().Done == 5 })
	m.await("status says why the other waits", func() bool {
		stdout, _ := m.run(0, m.on("status"))
		return regexp.MustCompile(web.Hosts[1]+` .* 5 .*the site is paused`).MatchString(stdout) && strings.Contains(stdout, "5 of 10")
	})
	m.run(0, m.on("cancel"))
	results := m.results(3, m.on("results --follow"))
	m.once(results, urls)
	equal(m.user, "pages of a paused site", mine(), 5)
	for _, r := range results[5:] {
		equal(m.user, "kind", r.Error.Kind, task.KindCancelled)
	}
	otherJobGoesOn(0)

	m.run(0, "resume --site "+web.Hosts[1])
	m.says(0, m.on("retry"), "queued 5 tasks again")
	m.once(m.results(0, m.on("results --follow")), urls)

	m.run(0, m.on("pause"))
	m.add(urls...)
	m.run(0, m.on("rm"))
	otherJobGoesOn(1)
	m.says(1, m.on("status"), "no such job")
	equal(m.user, "pages in all", mine(), 10)
}

func retrySupersedesFailures(m *member) {
	var mended atomic.Bool
	web := m.web(1, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/p/0" && !mended.Load() {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	urls := web.URLs(4)
	m.write("tasks.jsonl", append(urls[:3:3], fmt.Sprintf(`{"url":%q,"body":"order"}`, urls[3]))...)
	m.run(0, m.on("add tasks.jsonl"))
	stdout, _ := m.run(3, m.on("status --wait"))
	m.contains(stdout, "done", "4 of 4", "1 ok, 3 http_error", "FAILURE", urls[1], "WORKER")
	stdout, _ = m.run(0, m.on("status --json"))
	var status client.Status
	must(0, json.Unmarshal([]byte(stdout), &status))
	job := status.Jobs[0]
	equal(m.user, "status", fmt.Sprintln(job.Phase, job.Done, job.Left, job.Failures[0].Kind, job.Failures[0].Count), "done 4 0 status 3\n")
	equal(m.user, "workers", len(status.Workers), 3)

	watch := m.start(m.on("status --watch --json"))
	m.await("it reports twice", func() bool { return lines(watch.Stdout.String()) >= 2 })
	watch.Signal(os.Interrupt)
	m.end(watch, 0)

	mended.Store(true)
	m.says(0, m.on("retry"), "queued 0 tasks", "--kind status")
	m.says(2, m.on("retry --kind timout"), "timeout")
	m.says(0, m.on("retry --kind status"), "queued 2 tasks", "--resend")
	equal(m.user, "ok", count(m.results(3, m.on("results --follow")), task.OK), 3)
	m.says(0, m.on("retry --kind status --resend"), "queued 1 task")
	m.run(0, m.on("status --wait"))
	m.once(m.results(0, m.on("results")), urls)
	equal(m.user, "total", m.status().Total, 4)
}

func applyChangesOnlyWhatItNames(m *member) {
	m.write("a.yaml", "sites:", "  a.example: {delay: 3s}", "  b.example: {concurrency: 4}")
	m.write("b.yaml", "sites:", "  a.example: {delay: 5s}")
	m.write("bad.yaml", "sites:", "  a.example: {delay: 9s}", "  c.example: {delay: soon}")
	m.write("urls.txt", "https://a.example/1", "https://a.example/2")
	m.run(0, "sites apply a.yaml")
	difference, _ := m.run(0, "sites apply b.yaml")
	m.contains(difference, "a.example", "3s", "5s")
	equal(m.user, "b.example is in the difference", strings.Contains(difference, "b.example"), false)
	m.says(0, "sites apply b.yaml", "nothing changes")
	m.says(2, "sites apply bad.yaml", "bad.yaml:3")
	m.says(0, "add --dry-run urls.txt", "a.example: 5s")
	shown, _ := m.run(0, "sites show b.example")
	m.contains(shown, "concurrency: 4")
	m.run(0, "sites rm b.example")
	shown, _ = m.run(0, "sites show")
	m.contains(shown, "a.example")
	equal(m.user, "b.example is stored", strings.Contains(shown, "b.example"), false)
}
