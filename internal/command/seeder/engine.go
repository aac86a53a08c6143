package seeder

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/embedded"
	"github.com/fetchpoint/fetchpoint/internal/command/settings"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// engine is the worker that a command runs in this process when it has no fleet, and the flags for that.
type engine struct {
	worker      worker.Config
	sitesFile   string
	delay       time.Duration
	concurrency int
	robots      string
	flags       []string
}

func (e *engine) define(cmd *cobra.Command, base worker.Config) {
	e.worker = base
	flags, defaults := cmd.Flags(), fetcher.DefaultSettings()
	flags.StringVar(&e.sitesFile, "sites", "", "YAML `FILE` of site settings")
	flags.DurationVar(&e.delay, "delay", defaults.Delay, "wait between a site's answer and the next request to it")
	flags.IntVar(&e.concurrency, "concurrency", defaults.Concurrency, "requests to one site at once")
	flags.StringVar(&e.robots, "robots", string(defaults.Robots), "`obey` or ignore robots.txt")
	e.flags = append(cli.FetchFlags(flags, &e.worker), "sites", "delay", "concurrency", "robots")
}

// refuseFlags is for a command that has a fleet after all.
func (e *engine) refuseFlags(cmd *cobra.Command) error {
	for _, name := range e.flags {
		if cmd.Flags().Changed(name) {
			return cli.Usagef("--%s is for an embedded %s; a fleet has the workers' flags and `seeder sites apply`", name, cmd.Name())
		}
	}
	return nil
}

// readSites reads --sites, and puts the flags and any downloader over its defaults.
func (e *engine) readSites(cmd *cobra.Command, downloader string) (err error) {
	own := slices.AppendSeq(slices.Collect(maps.Keys(e.worker.Points)), maps.Keys(e.worker.Downloaders))
	file, known := &sites.File{}, settings.Known(nil, own)
	if e.sitesFile != "" {
		if file, err = readSites(e.sitesFile, known); err != nil {
			return cli.Usage(err)
		}
	}
	overrides := sites.Overrides{Downloader: downloader}
	if cmd.Flags().Changed("delay") {
		overrides.Delay = &e.delay
	}
	if cmd.Flags().Changed("concurrency") {
		overrides.Concurrency = &e.concurrency
	}
	if cmd.Flags().Changed("robots") {
		overrides.Robots = fetcher.RobotsMode(e.robots)
	}
	if err := file.Override(overrides, known); err != nil {
		return cli.Usage(err)
	}
	e.worker.Sites = map[string]sites.Layer{}
	maps.Copy(e.worker.Sites, file.Layers)
	table := sites.NewTable(embedded.Defaults(), file.Layers, nil, os.LookupEnv)
	for pattern := range file.Layers { // a secret that is not set would otherwise fail task after task
		if _, err := table.For(strings.Replace(pattern, "*", "any", 1)); err != nil {
			return cli.Usage(err)
		}
	}
	return nil
}

// run calls use with a client of the server, while its worker runs.
func (e *engine) run(ctx context.Context, server *embedded.Server, config client.Config, use func(context.Context, *client.Client) error) error {
	config = client.Config{InProcess: server, Log: config.Log}
	e.worker.NATS, e.worker.Log, e.worker.Grace = config, config.Log, 2*time.Second
	cli.RelaxCollector(cli.SeederMemory)
	w, err := server.NewWorker(ctx, e.worker)
	if _, misconfigured := errors.AsType[worker.ConfigError](err); misconfigured {
		return cli.Usage(err)
	} else if err != nil {
		return err
	}
	ctx, stop := server.UntilFailure(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		stop(w.Run(ctx))
	}()
	defer func() {
		stop(nil)
		if server.Mode != embedded.Durable {
			w.Abort() // nothing is kept
		}
		<-stopped
	}()
	c, err := client.Connect(ctx, config)
	if err != nil {
		return err
	}
	defer c.Close()
	return explain(ctx, use(ctx, c))
}
