package seeder

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/embedded"
	"github.com/fetchpoint/fetchpoint/internal/command/settings"
	"github.com/fetchpoint/fetchpoint/internal/format/input"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// fetching is one run of the fetch command.
type fetching struct {
	*seeder
	in  inputFlags
	out outputFlags

	engine engine
	// handover is nil unless the worker is in this process.
	handover *embedded.Handover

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
	f.engine.define(cmd, s.base)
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
	if f.out.changed && f.out.overwrites(f.in.since) {
		return cli.Usagef("-o %s would write over the --since results with only the pages that changed: choose another name", f.out.Path)
	}
	f.out.Columns = f.in.columns()
	if f.source, err = f.in.source(f.reader); err != nil {
		return err
	}
	if f.nats.URL == "" {
		return f.runEmbedded(cmd)
	}
	if err := f.engine.refuseFlags(cmd); err != nil {
		return err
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
	if err := f.engine.readSites(cmd, f.in.Template.Downloader); err != nil {
		return err
	}
	if f.in.dryRun {
		return f.dryRun(cmd.Context(), f.source, settings.Preview(f.engine.worker.Sites))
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
	// A resumed worker may do tasks that this reader does not take, and a user's own code may reuse a page once it is stored.
	if own := &f.engine.worker; !server.Resumed && len(own.Points)+len(own.Downloaders) == 0 {
		f.handover = embedded.NewHandover(mode)
		own.Embedded = &worker.Embedded{Offer: f.handover.Offer, KeepInflated: f.out.Inflates()}
	}
	err = f.engine.run(cmd.Context(), server, f.nats, f.fetchEmbedded)
	if f.data == "" && (f.finished || f.job == "" || !f.out.opened && !server.Resumed) {
		return errors.Join(err, server.Discard())
	}
	return errors.Join(err, server.Stop())
}

func (f *fetching) fetchEmbedded(ctx context.Context, c *client.Client) error {
	job := cmp.Or(f.job, "fetch")
	err := f.fetch(ctx, c, job)
	if errors.Is(err, client.ErrOtherRun) {
		remove := "seeder rm --job " + job
		if f.data != "" {
			remove += " --data " + f.data
		}
		err = cli.Usagef("%w: run that command again to finish it, or drop it with `%s`", err, remove)
	}
	return err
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
	_, err = c.Fetch(ctx, job, f.source, add, read, func(r *task.FetchResult) error {
		if f.handover != nil {
			f.handover.Complete(r)
		}
		return sink.write(r)
	})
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
