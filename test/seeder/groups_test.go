package seeder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func (m *member) jetStream() jetstream.JetStream {
	conn := must(nats.Connect(m.fleet.NATS.URL()))
	m.Cleanup(conn.Close)
	return must(jetstream.New(conn))
}

// publish does what an application in any language can.
func (m *member) publish(js jetstream.JetStream, site, url string) {
	must(js.Publish(m.Context(), "fetchpoint.tasks."+m.job+"."+site, fmt.Appendf(nil, `{"url":%q}`, url)))
}

func anOpenJobOutlastsLulls(m *member) {
	web, js := m.web(1, nil), m.jetStream()
	urls := web.URLs(3)
	follow := m.start(m.on("results --follow"))
	for i, url := range urls {
		m.publish(js, web.Hosts[0], url)
		m.await("the job is idle", func() bool { return lines(follow.Stdout.String()) == i+1 && m.status().Phase == client.Open })
	}
	equal(m.user, "it has ended", follow.Exited(), false)
	m.run(0, m.on("close"))
	stdout, _ := m.end(follow, 0)
	m.once(testenv.Results(m, stdout), urls)
}

func TestAJobCanBeClosedBeforeAnyWorkerHasSeenIt(t *testing.T) {
	m := join(t, startFleet(t), "early")
	web := m.web(1, nil)
	m.publish(m.jetStream(), web.Hosts[0], web.Origins[0]+"/")
	m.run(0, m.on("close"))
	stdout, _ := m.run(0, "status")
	m.contains(stdout, "early", "0 of 1", "no worker is running")
	m.fleet.StartWorker()
	m.once(m.results(0, m.on("results --follow")), []string{web.Origins[0] + "/"})
}

func aKilledMemberLosesNothing(m *member) {
	urls := m.web(2, serveBytes(20_000)).URLs(100)
	m.add(urls...)
	m.awaitDone(len(urls))
	// This member's output is never read, so it holds results that it cannot write.
	stuck := m.shell("mkfifo stuck; exec 3<>stuck; exec seeder " + m.on("results --follow --group g >stuck")).Start(m)
	js := m.jetStream()
	m.await("it holds more than a pipe does", func() bool {
		group, err := js.Consumer(m.Context(), "FETCHPOINT_RESULTS_"+m.job, "g")
		return err == nil && group.CachedInfo().NumAckPending > 10
	})
	stuck.Kill()
	command := m.on("results --follow --group g --no-body")
	first, second := m.start(command), m.start(command)
	a, _ := m.end(first, 0)
	b, _ := m.end(second, 0)
	if got := slices.Compact(urlsOf(testenv.Results(m, a+b))); len(got) != len(urls) {
		m.Errorf("the other members got %d of %d results", len(got), len(urls))
	}
	equal(m.user, "results after the end", len(m.results(0, command)), 0)
	m.once(m.results(0, m.on("results --group other --no-body")), urls)
}

func aGroupResumesItsFile(m *member) {
	g := newGate(10, testenv.ServePage)
	urls := m.web(1, g.serve).URLs(30)
	m.add(urls...)
	command := m.on("results --follow --group g -o out.jsonl")
	reader := m.start(command)
	m.await("ten are written", func() bool { return lines(m.read("out.jsonl")) == 10 })
	reader.Kill()
	m.spoil("out.jsonl")
	g.open()
	m.run(0, command)
	m.run(0, command)
	m.once(testenv.Results(m, m.read("out.jsonl")), urls)
	m.write("notes.jsonl", "{}")
	m.says(2, m.on("results --group g -o notes.jsonl"), "holds other data")
}

func resultsExpireByAge(m *member) {
	m.write("urls.txt", m.web(1, nil).URLs(5)...)
	m.run(0, m.on("add --keep 7d urls.txt"))
	equal(m.user, "results kept", len(m.results(0, m.on("results --follow"))), 5)
	m.run(0, m.on("open --keep 1s"))
	m.await("they expire", func() bool { return m.status().Expired == 5 })
	stdout, stderr := m.run(0, m.on("results"))
	equal(m.user, "results", stdout, "")
	m.contains(stderr, "5 results had expired")
}

func aSteadyLoadTakesFlatDisk(m *member) {
	const waves, pages = 3, 20
	urls := m.web(1, serveBytes(200_000)).URLs(pages)
	m.run(0, m.on("open --keep acked"))
	lagging := func() (read int) {
		must(0, m.client.Read(m.Context(), m.job, client.ReadOptions{Group: "slow"}, func(*task.FetchResult) error { read++; return nil }))
		return read
	}
	lagging()
	prompt := m.start(m.on("results --follow --group prompt --no-body"))
	for wave := 1; wave <= waves; wave++ {
		m.add(urls...)
		m.await("one group has the wave", func() bool { return lines(prompt.Stdout.String()) >= wave*pages })
		equal(m.user, "results kept for the other", lagging(), pages)
		m.await("the wave has left the disk", func() bool {
			return m.status().Expired == int64(wave*pages) && diskUse(m.fleet.NATS.Store, "RESULTS_"+m.job) < 500_000
		})
	}
	m.run(0, m.on("close"))
	m.end(prompt, 0)
}

func TestAFailedHandlerLeavesTheRestToItsGroup(t *testing.T) {
	m := join(t, startFleet(t), "handler")
	m.fleet.StartWorker()
	urls := m.web(1, nil).URLs(6)
	m.add(urls...)
	must(0, m.client.Wait(t.Context(), m.job))
	var handled []*task.FetchResult
	read := func(room int) error {
		return m.client.Read(context.Background(), m.job, client.ReadOptions{Group: "g"}, func(r *task.FetchResult) error {
			if len(handled) == room {
				return errors.New("no room")
			}
			handled = append(handled, r)
			return nil
		})
	}
	if err := read(2); err == nil || !strings.Contains(err.Error(), "no room") {
		t.Errorf("the handler's error became %v", err)
	}
	must(0, read(100))
	m.once(handled, urls)
}
