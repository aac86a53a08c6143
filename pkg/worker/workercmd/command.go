// Package workercmd is the worker's command line, for the stock worker and for one with your own plugins.
package workercmd

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchpoint/fetchpoint/internal/base/version"
	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/headroom"
	"github.com/fetchpoint/fetchpoint/internal/command/localhttp"
	"github.com/fetchpoint/fetchpoint/internal/command/monitor"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// Main runs a worker until it is signalled, and exits. config holds what flags cannot give,
// such as Points, Downloaders and ProxyProviders.
func Main(config worker.Config) { os.Exit(cli.Run(command(config))) }

func command(config worker.Config) *cobra.Command {
	var watch watchFlags
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Fetch a fleet's tasks",
		Long: `Fetch a fleet's tasks. Start or stop any number of workers at any time.

SIGTERM or Ctrl-C lets the fetches in flight finish, and a second one cuts them off. No task is lost either way.
Each flag has a variable: --allow-net is FETCHPOINT_ALLOW_NET.`,
		Example: `  worker --nats nats://127.0.0.1:4222 --redis redis://127.0.0.1:6379
  worker --allow-net 10.0.0.0/8 --fetches 1000 --max-bandwidth 50MB`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), config, watch) },

		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	cli.NATSFlags(flags, &config.NATS)
	cli.WithVariables(flags, func(f *pflag.FlagSet) {
		f.StringVar(&config.Redis.URL, "redis", "redis://127.0.0.1:6379", "`URL` of Redis; rediss:// for TLS, ?master_name=NAME for a Sentinel")
		f.StringVar(&config.Redis.CA, "redis-ca", "", "PEM `FILE` that verifies Redis's certificate")
		f.StringVar(&config.Redis.Cert, "redis-cert", "", "PEM `FILE` of a client certificate for Redis")
		f.StringVar(&config.Redis.Key, "redis-key", "", "PEM `FILE` of that certificate's key")
		f.DurationVar(&config.Grace, "grace", worker.DefaultGrace, "how long fetches may go on after SIGTERM")
		f.DurationVar(&config.Lease, "lease", worker.DefaultLease, "how long a silent worker keeps its tokens; the same on all workers")
	})
	cli.FetchFlags(flags, &config)
	cli.WithVariables(flags, watch.define)
	cmd.AddCommand(healthCommand())
	return cmd
}

func run(ctx context.Context, config worker.Config, watch watchFlags) error {
	log, err := watch.logger()
	if err != nil {
		return cli.Usage(err)
	}
	config.NATS.URL, config.Log = cmp.Or(config.NATS.URL, cli.DefaultNATS), cmp.Or(config.Log, log)
	listener, err := watch.listen()
	if err != nil {
		return err
	}

	// Watching outlasts ctx, which ends as the drain begins.
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	results := monitor.NewResults()
	addHooks(&config, results, headroom.Watch(watching, config.Log))
	cli.RelaxCollector(cli.WorkerMemory)
	w, err := worker.New(ctx, config)
	if _, misconfigured := errors.AsType[worker.ConfigError](err); misconfigured {
		return cli.Usage(err)
	} else if err != nil {
		return err
	}
	go func() {
		<-cli.Impatient(ctx)
		w.Abort()
	}()
	address := off
	if listener != nil {
		address = listener.Addr().String()
		handler := monitor.Handler(monitor.Config{
			Worker: w, Results: results, Crowded: config.Crowded, Fleet: config.NATS.Namespace, Profiles: watch.profiles,
		})
		go func() {
			if err := localhttp.Serve(watching, listener, handler); err != nil {
				config.Log.Error("metrics are no longer served", "error", err)
			}
		}()
	}
	config.Log.Info("worker started", "version", version.String(), "metrics", address)
	if err := w.Run(ctx); err != nil {
		return err
	}
	config.Log.Info("worker stopped", "results", w.Stats().Results)
	return nil
}

// addHooks adds the metrics and the memory limit to whatever hooks the program has set.
func addHooks(config *worker.Config, results *monitor.Results, memory *headroom.Gauge) {
	stored, crowded := config.Stored, config.Crowded
	config.Stored = func(r *task.FetchResult) {
		results.Count(r)
		if stored != nil {
			stored(r)
		}
	}
	config.Crowded = func() bool { return memory.Crowded() || crowded != nil && crowded() }
}
