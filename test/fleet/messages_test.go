package fleet

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// publish stores messages on a task subject, as any application can.
func (f *fleet) publish(subject string, messages ...[]byte) {
	f.Helper()
	conn := f.connect()
	for _, message := range messages {
		reply, err := conn.RequestWithContext(f.ctx, f.nats.Namespace+".tasks."+subject, message)
		if f.must(err); bytes.Contains(reply.Data, []byte("error")) {
			f.Fatalf("publishing: %s", reply.Data)
		}
	}
}

// drained closes a job that publishing has made, and returns its results.
func (f *fleet) drained(job string) []*task.FetchResult {
	f.Helper()
	testenv.Eventually(f, "job "+job+" exists", func() bool { return f.client.CloseJob(f.ctx, job) == nil })
	return f.results(job)
}

func (f *fleet) encode(t task.Task) []byte {
	encoded, err := task.AppendTask(nil, &t)
	f.must(err)
	return encoded
}

func TestGarbledMessagesGetInvalidResults(t *testing.T) {
	f := newFleet(t, 1, nil)
	f.startWorker(worker.Config{})
	url, junk := f.Origins[0]+"/never", make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(junk)
	// swollen returns a task that just fills a message.
	swollen := func(with func(padding string) task.Task) []byte {
		spare := 1<<20 - len(f.encode(with(strings.Repeat("x", 70_000))))
		return f.encode(with(strings.Repeat("x", 70_000+spare)))
	}
	messages := [][]byte{
		{}, junk, []byte("hello"), []byte("{"), []byte("[]"), []byte(`{"url": 7}`), {0xdd, 0xff, 0xff, 0xff, 0xff}, {0xc0},
		[]byte(`{"url": "file:///etc/passwd"}`),
		bytes.Repeat([]byte{0x91}, 100_000), bytes.Repeat([]byte("["), 100_000),
		fmt.Appendf(nil, `{"v": 99, "url": %q}`, url),
		fmt.Appendf(nil, `{"url": %q, "headers": {"A": "b\r\nC: d"}}`, url),
		f.encode(task.Task{URL: url, State: task.State{Failures: math.MinInt}}),
		f.encode(task.Task{URL: url, State: task.State{Frontier: "a b"}}),
		f.encode(task.Task{URL: url, State: task.State{Redirects: []task.Redirect{{Location: "gopher://x"}}}}),
		f.encode(task.Task{State: task.State{Key: "a\r\nNats-Rollup: all"}}),
		swollen(func(x string) task.Task { return task.Task{URL: x} }),
		swollen(func(x string) task.Task { return task.Task{ID: x} }),
		swollen(func(x string) task.Task { return task.Task{State: task.State{Parent: x}} }),
		swollen(func(x string) task.Task { return task.Task{URL: url, State: task.State{Key: "k", Parent: x}} }),
		swollen(func(x string) task.Task { return task.Task{URL: url, State: task.State{Key: x}} }),
	}
	f.publish("j.site", messages...)
	results := f.drained("j")
	equal(f, "results", len(results), len(messages))
	f.want("invalid/invalid 0 x0", results...)
	equal(f, "requests", f.asked(0), nil)
	f.want("ok", f.get(f.Origins[0]))
}

func TestAForgedTaskThatFillsAMessageStillEnds(t *testing.T) {
	f := newFleet(t, 1, routes{"*": answer(500, "")})
	f.startWorker(worker.Config{})
	forged := task.Task{URL: f.Origins[0], Method: "PUT", Payload: task.Payload{Body: strings.Repeat("x", 1<<20-200)}, State: task.State{Key: "k"}}
	f.publish("j.site", f.encode(forged))
	f.want("failed/too_large", f.drained("j")...)
}

func TestTasksOfABadJobNameAreAnsweredInAJobOfTheirOwn(t *testing.T) {
	f := newFleet(t, 1, nil)
	f.startWorker(worker.Config{})
	names := []string{"a/b", "näme", "a$b", strings.Repeat("j", 65)}
	for _, name := range names {
		f.publish(name+".site", f.encode(task.Task{URL: f.Origins[0]}))
	}
	results := f.drained(broker.StrayJob)
	equal(f, "results", len(results), len(names))
	f.want("invalid/invalid", results...)
	equal(f, "requests", f.asked(0), nil)
}

func TestTheURLAndNotTheSubjectDecidesTheSite(t *testing.T) {
	f := newFleet(t, 2, nil)
	f.apply("defaults: {delay: 100ms}")
	f.startWorkers(2, worker.Config{})
	urls := f.URLs(4)
	for i, url := range urls[:3] {
		f.publish(fmt.Sprint("j.elsewhere", i), fmt.Appendf(nil, `{"url": %q}`, url))
	}
	f.publish("j", f.encode(task.Task{URL: urls[3], Job: "other"}))
	f.publish("j.mixed", fmt.Appendf(nil, `[{"url": %q}, {"url": %q}, {"url": %q}, {"url": %q}]`, urls[4], urls[5], urls[6], urls[7]))
	checkPages(t, urls, f.drained("j"))
	f.wantPolite(100 * time.Millisecond)
}

func TestNoTaskWaitsForAnotherInItsMessage(t *testing.T) {
	f := newFleet(t, 3, nil)
	f.must(f.client.PauseSite(f.ctx, f.Hosts[2]))
	f.startWorker(worker.Config{})
	firsts := []string{
		`7`,
		fmt.Sprintf(`{"url": "%s/never", "not_before": "2999-01-01T00:00:00Z"}`, f.Origins[0]),
		fmt.Sprintf(`{"url": "%s/never", "downloader": "missing"}`, f.Origins[0]),
		fmt.Sprintf(`{"url": "%s/never"}`, f.Origins[2]),
	}
	for i, first := range firsts {
		f.publish("j.mixed", fmt.Appendf(nil, `[%s, {"url": "%s/p/%d"}, {"url": "%s/p/%[3]d"}]`, first, f.Origins[0], i, f.Origins[1]))
	}
	f.awaitVisits("/p", 2*len(firsts))
	equal(f, "early requests", len(f.visitsTo("/never")), 0)
	equal(f, "repeats", f.Repeats(), 0)
}

func TestAForgedRedirectIsStillGuardedAndCarriesNoCredentials(t *testing.T) {
	f := newFleet(t, 3, nil)
	f.apply("sites: {%s: {headers: {X-Api-Key: sesame}}}", f.Hosts[0])
	f.startWorker(worker.Config{AllowNets: f.Hosts[:2]})
	for site, job := range map[int]string{1: "open", 2: "closed"} {
		f.publish(job+".site", f.encode(task.Task{URL: f.Origins[0], State: task.State{Redirects: []task.Redirect{{Location: f.Origins[site] + "/p"}}}}))
	}
	f.want("ok", f.drained("open")...)
	f.want("blocked/private_address", f.drained("closed")...)
	equal(f, "key sent", f.visitsTo("/p")[0].Header.Get("X-Api-Key"), "")
	equal(f, "requests past the guard", f.asked(2), nil)
}

// A subscriber keeps NATS from saying that a stream does not exist yet.
func TestAPlainSubscriberDoesNotHoldAJobUp(t *testing.T) {
	f := newFleet(t, 1, routes{"/gone": http.NotFound})
	conn := f.connect()
	_, err := conn.Subscribe(f.nats.Namespace+".>", func(*nats.Msg) {})
	f.must(err)
	f.must(conn.Flush())
	f.startWorker(worker.Config{})
	f.add("j", gets(f.Origins[0]+"/gone")...)
	f.results("j")
	if failures := f.status().Jobs[0].Failures; len(failures) != 1 || failures[0].Count != 1 {
		t.Errorf("the job's failures are %v", failures)
	}
}
