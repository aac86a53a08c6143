// Package workercmd is the worker's command line, for the stock worker and for one with your own plugins.
package workercmd

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchpoint/fetchpoint/internal/cli"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// Main runs a worker until it is signalled, and exits. config holds what flags cannot give,
// such as Points, Downloaders and ProxyProviders.
func Main(config worker.Config) { os.Exit(cli.Run(command(config))) }

func command(config worker.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Fetch a fleet's tasks",
		Long: `Fetch a fleet's tasks. Start or stop any number of workers at any time.

SIGTERM or Ctrl-C lets the fetches in flight finish, and a second one cuts them off. No task is lost either way.
Each flag has a variable: --allow-net is FETCHPOINT_ALLOW_NET.`,
		Example: `  worker --nats nats://127.0.0.1:4222 --redis redis://127.0.0.1:6379
  worker --allow-net 10.0.0.0/8 --fetches 1000 --max-bandwidth 50MB`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), config) },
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
		f.DurationVar(&config.Lease, "lease", ratelimit.DefaultLease, "how long a silent worker keeps its tokens; the same on all workers")
	})
	cli.FetchFlags(flags, &config)
	return cmd
}

func run(ctx context.Context, config worker.Config) error {
	config.NATS.URL = cmp.Or(config.NATS.URL, cli.DefaultNATS)
	config.Log = cmp.Or(config.Log, slog.New(slog.NewTextHandler(os.Stderr, nil)))
	w, err := worker.New(ctx, config)
	if _, misconfigured := errors.AsType[worker.ConfigError](err); misconfigured || errors.Is(err, ratelimit.ErrEvicting) {
		return cli.Usage(err)
	} else if err != nil {
		return err
	}
	go func() {
		<-cli.Impatient(ctx)
		w.Abort()
	}()
	config.Log.Info("worker started")
	return w.Run(ctx)
}
