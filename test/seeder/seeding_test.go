package seeder

import (
	"fmt"
	"os"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
)

func followStartsFirst(m *member) {
	follow := m.start(m.on("results --follow"))
	m.await("it waits", func() bool { return strings.Contains(follow.Stderr.String(), "waiting for job") })
	web := m.web(3, nil)
	urls := web.URLs(10)
	m.write("urls.txt", urls...)
	m.says(0, m.on("add urls.txt"), "queued 30 tasks")
	stdout, _ := m.end(follow, 0)
	m.once(testenv.Results(m, stdout), urls)
	m.once(m.results(0, m.on("results --outcome ok --site "+web.Hosts[0])), urls[:10])
	m.says(1, "results --job nowhere", "no such job")
}

// pipeInto starts a command whose input stays open after some lines.
func (m *member) pipeInto(command string, lines []string) (*testenv.Process, *os.File) {
	p := m.seeder(strings.Fields(command)...)
	read, write, err := os.Pipe()
	must(0, err)
	m.Cleanup(func() { write.Close() })
	p.Stdin = read
	p.Start(m)
	read.Close()
	must(fmt.Fprintln(write, strings.Join(lines, "\n")))
	return p, write
}

func anInterruptedAddOfAPipe(m *member) {
	web := m.web(3, nil)
	urls := web.URLs(10)
	add, _ := m.pipeInto(m.on("add -"), urls[:12])
	m.awaitDone(12)
	equal(m.user, "phase", m.status().Phase, client.Seeding)
	add.Signal(os.Interrupt)
	_, stderr := m.end(add, 1)
	m.contains(stderr, "incomplete, with 12 tasks queued")
	m.says(1, m.on("status --wait"), "incomplete")

	other, input := m.pipeInto(m.on("add -"), append(urls[:1:1], urls[15:]...))
	input.Close()
	_, stderr = m.end(other, 1)
	m.contains(stderr, "input differs")

	add, input = m.pipeInto(m.on("add -"), urls)
	input.Close()
	_, stderr = m.end(add, 0)
	m.contains(stderr, "had queued 12 tasks", "queued 30 tasks")
	m.once(m.results(0, m.on("results --follow")), urls)
	equal(m.user, "repeats", web.Repeats(), 0)
}

// The pipe after the file keeps the command running until it is killed.
func anInterruptedAddOfAFile(m *member) {
	web := m.web(4, nil)
	urls := web.URLs(50)
	m.write("first.txt", urls[:120]...)
	m.write("last.txt", urls[121:]...)
	command := m.on("add first.txt - last.txt")
	add, _ := m.pipeInto(command, nil)
	m.await("some are done", func() bool { return m.status().Done > 0 })
	add.Kill()

	add, input := m.pipeInto(command, urls[120:121])
	input.Close()
	_, stderr := m.end(add, 0)
	m.contains(stderr, "resuming", "queued 200 tasks")
	m.once(m.results(0, m.on("results --follow")), urls)
	equal(m.user, "repeats", web.Repeats(), 0)
	equal(m.user, "total", m.status().Total, 200)
}

func interruptedResultsResume(m *member) {
	g := newGate(10, testenv.ServePage)
	urls := m.web(1, g.serve).URLs(30)
	m.add(urls...)
	command := m.on("results --follow -o out.jsonl")
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		reader := m.start(command)
		m.await("ten are written", func() bool { return lines(m.read("out.jsonl")) == 10 && !strings.HasSuffix(m.read("out.jsonl"), "cut") })
		reader.Signal(signal)
		reader.Wait()
		m.spoil("out.jsonl")
	}
	g.open()
	m.run(0, command)
	m.once(testenv.Results(m, m.read("out.jsonl")), urls)
}

// spoil ends a file in half a result.
func (m *member) spoil(name string) {
	m.shell(`printf '{"url":"cut' >>`+name).Run(m, 0)
}

func fetchThroughTheFleet(m *member) {
	web := m.web(2, nil)
	urls := web.URLs(3)
	m.write("urls.txt", urls...)
	for _, command := range []string{m.on("fetch urls.txt"), m.on("fetch urls.txt"), "fetch urls.txt"} {
		m.once(m.results(0, command), urls)
	}
	equal(m.user, "pages fetched", len(web.Pages()), 18)
	for _, job := range must(m.client.Status(m.Context(), "")).Jobs {
		equal(m.user, job.Name+" is left behind", strings.HasPrefix(job.Name, "fetch-"), false)
	}
	m.says(2, "fetch --delay 1s urls.txt", "sites apply")
}

func cancelStopsAnAdd(m *member) {
	add, _ := m.pipeInto(m.on("add -"), m.web(1, nil).URLs(2))
	m.awaitDone(2)
	m.run(0, m.on("cancel"))
	_, stderr := m.end(add, 1)
	m.contains(stderr, "cancelled")
	equal(m.user, "it offers to resume", strings.Contains(stderr, "same command"), false)
	equal(m.user, "phase", m.status().Phase, client.Cancelled)
}
