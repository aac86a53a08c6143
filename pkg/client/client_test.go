package client_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/command/embedded"
	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// rig is a client of an embedded server, and a plain connection to that.
type rig struct {
	*testing.T
	*client.Client
	ctx      context.Context
	server   *embedded.Server
	jet      jetstream.JetStream
	warnings testenv.Output
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, server: must(embedded.Start(t.TempDir(), embedded.Scratch))}
	t.Cleanup(func() { r.ok(r.server.Stop()) })
	r.Client = must(client.Connect(ctx, client.Config{InProcess: r.server, Log: slog.New(slog.NewTextHandler(&r.warnings, nil))}))
	t.Cleanup(r.Close)
	nc := must(nats.Connect("", nats.InProcessServer(r.server)))
	t.Cleanup(nc.Close)
	r.jet = must(jetstream.New(nc))
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) tasks() jetstream.Stream { return must(r.jet.Stream(r.ctx, "FETCHPOINT_TASKS")) }

func (r *rig) job() *client.JobStatus { return must(r.Status(r.ctx, "j")).Jobs[0] }

// tree is a point that finds two pages under /root and under each of those, down to a depth.
type tree struct{ depth int }

func (p tree) Fetch(ctx context.Context, t *task.Task, page *task.FetchResult) (*task.FetchResult, error) {
	_, path, inTree := strings.Cut(t.URL, "/root")
	if !inTree || strings.Count(path, "/") >= p.depth {
		return page, nil
	}
	return page, plugins.RuntimeOf(ctx).Discover(ctx, []*task.Task{{URL: t.URL + "/a"}, {URL: t.URL + "/b"}})
}

func (r *rig) startWorker() {
	settings := fetcher.DefaultSettings()
	settings.Delay, settings.Plugins = 0, []fetcher.Plugin{{Name: plugins.Download}, {Name: "tree"}}
	w := must(worker.New(r.ctx, worker.Config{
		NATS: worker.NATS{InProcess: r.server}, Embedded: new(worker.Embedded),
		AllowNets: []string{"loopback"}, Log: slog.New(slog.DiscardHandler), Defaults: &settings,
		Points: map[string]plugins.Factory{
			"tree": func(fetcher.Site, fetcher.Options) (plugins.FetchPoint, error) { return tree{depth: 2}, nil },
		},
	}))
	stopped := make(chan error, 1)
	go func() { stopped <- w.Run(r.ctx) }()
	r.Cleanup(func() { r.ok(<-stopped) })
}

// fetch returns the paths of the results, sorted.
func (r *rig) fetch(path string) string {
	var paths []string
	must(r.Fetch(r.ctx, "j", client.URLs(shop+path), client.AddOptions{}, client.ReadOptions{}, func(result *task.FetchResult) error {
		paths = append(paths, strings.TrimPrefix(result.URL, shop))
		return nil
	}))
	slices.Sort(paths)
	return strings.Join(paths, " ")
}

func TestFetchWaitsForTheTasksThatAPointDiscovers(t *testing.T) {
	r := newRig(t)
	r.startWorker()
	if got := r.fetch("/root"); got != "/root /root/a /root/a/a /root/a/b /root/b /root/b/a /root/b/b" {
		t.Errorf("got the results of %s", got)
	}
	// A run that finds nothing does not wait for the job's other tasks.
	r.ok(r.Publish(r.ctx, "j", task.Task{URL: shop + "/later", NotBefore: time.Now().Add(time.Hour)}))
	if got := r.fetch("/plain"); got != "/plain" {
		t.Errorf("got the results of %s", got)
	}
}

func TestPublishLeavesHalfOfTheTaskStreamToWorkers(t *testing.T) {
	r := newRig(t)
	config := r.tasks().CachedInfo().Config
	config.MaxMsgs = 10
	must(r.jet.UpdateStream(r.ctx, config))
	var tasks []task.Task
	for i := range 8 {
		tasks = append(tasks, task.Task{URL: shop, Priority: i}) // a parcel each
	}
	published := make(chan error, 1)
	go func() { published <- r.Publish(r.ctx, "j", tasks...) }()
	testenv.Eventually(t, "Publish waits or returns", func() bool {
		return len(published) > 0 || strings.Contains(r.warnings.String(), "no room")
	})
	if stored := r.tasks().CachedInfo().State.Msgs; stored != 6 {
		t.Fatalf("%d parcels are stored", stored)
	}
	r.startWorker()
	r.ok(<-published)
	r.ok(r.CloseJob(r.ctx, "j"))
	r.ok(r.Wait(r.ctx, "j"))
	if done := r.job().Done; done != 8 {
		t.Errorf("%d tasks are done", done)
	}
}

func TestStatusDoesNotCountLateDuplicates(t *testing.T) {
	r := newRig(t)
	must(r.Add(r.ctx, "j", client.URLs(shop+"/a", shop+"/b"), client.AddOptions{}))
	config := must(r.jet.Stream(r.ctx, "FETCHPOINT_RESULTS_j")).CachedInfo().Config
	config.Duplicates = 100 * time.Millisecond
	must(r.jet.UpdateStream(r.ctx, config))
	b := must(broker.Connect(r.ctx, broker.Config{InProcess: r.server}, broker.Forever))
	defer b.Close()
	for i, key := range []string{"a", "b", "a"} {
		result := &task.FetchResult{Job: "j", Key: key, Outcome: task.OK}
		if i == 2 {
			result.Fail(task.Errorf(task.KindStatus, "no"))
		}
		testenv.Eventually(t, "the result is stored", func() bool {
			return must(b.Results.Store(r.ctx, "site", result, func() broker.Failure { return broker.Failure{} }))
		})
	}
	if job := r.job(); job.Left != 1 || job.Done != 2 {
		t.Errorf("while it runs: %+v", job)
	}
	r.ok(r.tasks().Purge(r.ctx))
	r.ok(b.Results.RemoveDuplicates(r.ctx, must(b.Jobs.Get(r.ctx, "j"))))
	job := r.job()
	if job.Phase != client.Done || job.Done != 2 || job.Total != 2 || job.Expired != 0 || job.Outcomes[task.OK] != 2 || job.Unsuccessful() != 0 {
		t.Errorf("at its end: %+v", job)
	}
}

func TestStatusCountsWhatWasPublishedToAJobThatIsNowClosed(t *testing.T) {
	r := newRig(t)
	r.startWorker()
	must(r.Add(r.ctx, "j", client.URLs(shop), client.AddOptions{}))
	r.ok(r.Publish(r.ctx, "j", task.Task{URL: shop}, task.Task{URL: shop}, task.Task{URL: shop, NotBefore: time.Now().Add(time.Hour)}))
	r.ok(r.CloseJob(r.ctx, "j"))
	testenv.Eventually(t, "three are done", func() bool { return r.job().Done == 3 })
}

func TestALullStoresWhatWasReadAndAnInterruptedAddResumes(t *testing.T) {
	r := newRig(t)
	options, urls := client.AddOptions{Input: "list"}, []string{shop + "/a", shop + "/b", shop + "/c"}
	firstTwo, unblock := client.URLs(urls[:2]...), make(chan struct{})
	defer close(unblock)
	blocking := client.SourceFunc(func() (*task.Task, error) {
		next, err := firstTwo.Next()
		if err != nil {
			<-unblock
		}
		return next, err
	})
	ctx, interrupt := context.WithCancel(r.ctx)
	defer interrupt()
	ended := make(chan error, 1)
	go func() {
		_, err := r.Add(ctx, "j", blocking, options)
		ended <- err
	}()
	testenv.Eventually(t, "two tasks are queued", func() bool {
		status, err := r.Status(r.ctx, "j")
		return err == nil && status.Jobs[0].Total == 2
	})
	interrupt()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Fatalf("Add returned %v", err)
	}

	var resumed int64
	options.Resumed = func(queued int64) { resumed = queued }
	added := must(r.Add(r.ctx, "j", client.URLs(urls...), options))
	r.startWorker()
	r.ok(r.Wait(r.ctx, "j"))
	if done := r.job().Done; resumed != 2 || added.Tasks != 3 || done != 3 {
		t.Errorf("resumed after %d tasks, added %d, fetched %d", resumed, added.Tasks, done)
	}
}
