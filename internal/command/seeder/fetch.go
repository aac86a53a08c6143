package seeder

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/embedded"
	"github.com/fetchpoint/fetchpoint/internal/format/input"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// fetching is one run of the fetch command.
type fetching struct {
	*seeder
	in  inputFlags
	out outputFlags

	// These are for an embedded fetch alone.
	worker        worker.Config
	sitesFile     string
	delay         time.Duration
	concurrency   int
	robots        string
	embeddedFlags []string

	reader *input.Reader
	source client.Source
	// finished is set once every result is written.
	finished bool
}

func (s *seeder) fetchCommand() *cobra.Command {
	f := &fetching{seeder: s}
	cmd := &cobra.Command{
		Use:   "fetch [URL|FILE|-]...",
		Short: "Fetch URLs and write their results",
		Long: `Fetch URLs and write their results: in this process, or through a fleet if --nats is given.

With --job, an interrupted run goes on when the same command is run again.`,
		Example: `  seeder fetch https://example.com
  seeder fetch --job prices -o prices.csv urls.txt
  seeder fetch --depth 2 --assets -o site.warc.gz https://example.com/
  seeder fetch --allow-net loopback -d 'q=nails' localhost:3000/search`,
		RunE: func(cmd *cobra.Command, args []string) error { return explain(cmd.Context(), f.run(cmd, args)) },
	}
	s.jobFlag(cmd, false, "`JOB` name, under which an interrupted run is resumed")
	f.in.define(cmd)
	f.out.define(cmd)
	flags, defaults := cmd.Flags(), fetcher.DefaultSettings()
	flags.StringVar(&f.sitesFile, "sites", "", "YAML `FILE` of site settings")
	flags.DurationVar(&f.delay, "delay", defaults.Delay, "wait between a site's answer and the next request to it")
	flags.IntVar(&f.concurrency, "concurrency", defaults.Concurrency, "requests to one site at once")
	flags.StringVar(&f.robots, "robots", string(defaults.Robots), "`obey` or ignore robots.txt")
	f.embeddedFlags = append(cli.FetchFlags(flags, &f.worker), "sites", "delay", "concurrency", "robots")
	return cmd
}

func (f *fetching) run(cmd *cobra.Command, args []string) (err error) {
	if err := cmp.Or(f.checkFlags(cmd), f.out.check(f.console, args)); err != nil {
		return err
	}
	if f.resumable() && f.out.overwrites(f.in.since) {
		return cli.Usagef("-o %s would write over the --since results, which a resumed run needs: choose another name", f.out.Path)
	}
	if f.out.IsArchive() && f.out.overwrites(f.in.since) {
		return cli.Usagef("-o %s would write over the --since archive, which its unchanged pages refer to: choose another name", f.out.Path)
	}
	if f.reader, err = f.in.open(cmd, args); err != nil {
		return err
	}
	if f.source, err = f.in.source(f.reader); err != nil {
		return err
	}
	if f.nats.URL == "" {
		return f.runEmbedded(cmd)
	}
	for _, name := range f.embeddedFlags {
		if cmd.Flags().Changed(name) {
			return cli.Usagef("--%s is for an embedded fetch; a fleet has the workers' flags and `seeder sites apply`", name)
		}
	}
	return f.connected(f.runOnFleet)(cmd, args)
}

func (f *fetching) resumable() bool { return f.job != "" || f.data != "" }

func (f *fetching) runOnFleet(ctx context.Context, c *client.Client, _ []string) error {
	if f.in.dryRun {
		return f.dryRunOnFleet(ctx, c, f.source)
	}
	if f.job != "" {
		return f.fetch(ctx, c, f.job)
	}
	job := "fetch-" + strings.ToLower(rand.Text()[:8])
	err := f.fetch(ctx, c, job)
	tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if failure := c.Remove(tidying, job); failure != nil && !errors.Is(failure, client.ErrNoJob) {
		f.console.warn("job %s is left behind (%v): remove it with `seeder rm --job %[1]s`", job, failure)
	}
	return err
}

func (f *fetching) runEmbedded(cmd *cobra.Command) (err error) {
	if f.worker.Sites, err = f.layers(cmd); err != nil {
		return cli.Usage(err)
	}
	if f.in.dryRun {
		return f.dryRun(cmd.Context(), f.source, previewTable(f.worker.Sites))
	}
	dir, mode := f.data, embedded.Durable
	if dir == "" && f.job != "" {
		dir = embedded.JobFolder(f.job)
	} else if dir == "" {
		dir, mode = embedded.ScratchFolder(), embedded.Scratch
	}
	server, err := embedded.Start(dir, mode)
	if err != nil {
		return err
	}
	started, err := f.fetchWith(cmd.Context(), server)
	if f.data == "" && (f.finished || f.job == "" || !started && !server.Resumed) {
		return errors.Join(err, server.Discard())
	}
	return errors.Join(err, server.Stop())
}

func (f *fetching) fetchWith(ctx context.Context, server *embedded.Server) (started bool, err error) {
	config := client.Config{InProcess: server, Log: f.nats.Log}
	f.worker.NATS, f.worker.Log, f.worker.Grace = config, config.Log, 2*time.Second
	cli.RelaxCollector()
	w, err := server.NewWorker(ctx, f.worker)
	if _, misconfigured := errors.AsType[worker.ConfigError](err); misconfigured {
		return false, cli.Usage(err)
	} else if err != nil {
		return false, err
	}
	ctx, stop := server.UntilFailure(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		stop(w.Run(ctx))
	}()
	defer func() {
		stop(nil)
		if !f.resumable() {
			w.Abort() // nothing is kept
		}
		<-stopped
	}()
	c, err := client.Connect(ctx, config)
	if err != nil {
		return false, err
	}
	defer c.Close()
	err = f.fetch(ctx, c, cmp.Or(f.job, "fetch"))
	if errors.Is(err, client.ErrOtherRun) {
		remove := "seeder rm --job " + cmp.Or(f.job, "fetch")
		if f.data != "" {
			remove += " --data " + f.data
		}
		err = cli.Usagef("%w: run that command again to finish it, or drop it with `%s`", err, remove)
	}
	return f.out.opened, explain(ctx, err)
}

// layers reads --sites, and puts the flags over its defaults.
func (f *fetching) layers(cmd *cobra.Command) (map[string]sites.Layer, error) {
	file, known := &sites.File{}, builtIn()
	if f.sitesFile != "" {
		var err error
		if file, err = readSites(f.sitesFile, known); err != nil {
			return nil, err
		}
	}
	var overrides sites.Overrides
	if cmd.Flags().Changed("delay") {
		overrides.Delay = &f.delay
	}
	if cmd.Flags().Changed("concurrency") {
		overrides.Concurrency = &f.concurrency
	}
	if cmd.Flags().Changed("robots") {
		overrides.Robots = fetcher.RobotsMode(f.robots)
	}
	overrides.Downloader = f.in.Template.Downloader
	if err := file.Override(overrides, known); err != nil {
		return nil, err
	}
	if file.Layers == nil {
		return map[string]sites.Layer{}, nil
	}
	table := sites.NewTable(embedded.Defaults(), file.Layers, nil, os.LookupEnv)
	for pattern := range file.Layers { // a secret that is not set would otherwise fail task after task
		if _, err := table.For(strings.Replace(pattern, "*", "any", 1)); err != nil {
			return nil, err
		}
	}
	return file.Layers, nil
}

func (f *fetching) fetch(ctx context.Context, c *client.Client, job string) error {
	add, err := f.addOptions(ctx, c, &f.in, f.reader, f.out.noteEarlier(f.in.since))
	if err != nil {
		return err
	}
	resumable := f.resumable()
	sink := f.out.newSink(f.console, resumable)
	began, stop := time.Now(), f.showProgress(ctx, c, job)
	read := sink.readOptions()
	read.Discard = !resumable
	_, err = c.Fetch(ctx, job, f.source, add, read, sink.write)
	stop()
	if err = explain(ctx, sink.close(err)); errors.Is(err, cli.ErrInterrupted) {
		hint := "the same command goes on from here"
		if !resumable {
			hint = "with --job NAME, a run can be resumed"
		}
		return fmt.Errorf("%w after %s; %s", err, counted(sink.Total(), "result"), hint)
	} else if err != nil {
		return err
	}
	f.finished = true
	if sink.Total() == 0 {
		f.console.warn(noInput)
	}
	f.console.say("%s", sink.summary(time.Since(began)))
	// A budget that the user has set is no surprise, whatever its size.
	sink.crawled.CutByDefault = sink.crawled.CutByDefault && !f.in.budgetSet
	return sink.verdict()
}
