//go:build linux

package main

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/client"
)

const job = "bench"

// fleet is a new NATS and Redis, and their workers.
type fleet struct {
	*bench
	*client.Client
	nats, redis         process
	natsPort, redisPort string
	store               string
	workers             []process
}

// startFleet gives all sites the settings in defaults, a YAML map's inside.
func (b *bench) startFleet(defaults string) *fleet {
	f := &fleet{bench: b, natsPort: freePort(), redisPort: freePort(), store: must(os.MkdirTemp(b.dir, "store"))}
	f.redis = command("redis-server", "--bind", "127.0.0.1", "--port", f.redisPort, "--save", "", "--dir", f.store).start()
	f.startNATS()
	awaitPort(f.redisPort)
	f.Client = must(client.Connect(context.Background(), client.Config{URL: f.natsURL()}))
	apply := f.seeder("sites", "apply", "-")
	apply.Stdin = strings.NewReader("defaults: {" + defaults + "}")
	apply.run()
	return f
}

func (f *fleet) startNATS() {
	f.nats = command(f.path("nats-server"), "--addr", "127.0.0.1", "--port", f.natsPort, "--jetstream", "--store_dir", f.store)
	if f.syncing {
		f.nats.Args = append(f.nats.Args, "-c", "../deployments/nats/server.conf")
	}
	f.nats.Stderr, f.nats.Env = nil, append(f.nats.Env, "GOMEMLIMIT=750MiB", "GOGC=300") // as in the Compose file
	f.nats.start()
	awaitPort(f.natsPort)
}

func (f *fleet) natsURL() string { return "nats://127.0.0.1:" + f.natsPort }

func (f *fleet) seeder(args ...string) process {
	return command(f.path("seeder"), append(args, "--quiet", "--nats", f.natsURL())...)
}

func (f *fleet) startWorkers(n int, args ...string) {
	for range n {
		f.join(command(f.path("worker"), args...))
	}
}

func (f *fleet) join(worker process) {
	worker.Args = append(worker.Args, "--nats", f.natsURL(), "--redis", "redis://127.0.0.1:"+f.redisPort, "--allow-net", "loopback")
	worker.Env = append(worker.Env, "FETCHPOINT_LOG_LEVEL=warn")
	f.workers = append(f.workers, worker.start())
	await("the worker has joined", func() bool { return len(must(f.Workers(context.Background()))) == len(f.workers) })
}

// cost is the CPU time of a fleet's parts.
type cost struct{ seeder, workers, nats, redis time.Duration }

func (c cost) total() time.Duration { return c.seeder + c.workers + c.nats + c.redis }

func (c cost) minus(d cost) cost {
	return cost{c.seeder - d.seeder, c.workers - d.workers, c.nats - d.nats, c.redis - d.redis}
}

func (f *fleet) cost() cost {
	c := cost{nats: f.nats.cpu(), redis: f.redis.cpu()}
	for _, worker := range f.workers {
		c.workers += worker.cpu()
	}
	return c
}

// fetch queues a file of URLs, and returns the cost of storing all their results.
func (f *fleet) fetch(urls string, flags ...string) cost {
	defer f.profile(append(f.workers, f.nats, f.redis)...)()
	before := f.cost()
	seeder := f.seeder(append([]string{"add", "--job", job, urls}, flags...)...).run() + f.seeder("status", "--job", job, "--wait").run()
	spent := f.cost().minus(before)
	spent.seeder = seeder
	return spent
}

func (f *fleet) status() *client.JobStatus { return must(f.Status(context.Background(), job)).Jobs[0] }

func (f *fleet) stop() {
	f.Close()
	for _, p := range append(f.workers, f.nats, f.redis) {
		p.kill()
	}
	check(os.RemoveAll(f.store))
}
