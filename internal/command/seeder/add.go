package seeder

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/settings"
	"github.com/fetchpoint/fetchpoint/internal/format/output"
	"github.com/fetchpoint/fetchpoint/pkg/client"
)

func (s *seeder) addCommand() *cobra.Command {
	var in inputFlags
	var keep cli.Retention
	cmd := &cobra.Command{
		Use:   "add --job JOB [URL|FILE|-]...",
		Short: "Queue tasks for the fleet, and return",
		Long:  "Queue tasks for the fleet, and return. If it is interrupted, the same command queues only what is missing.",
		Example: `  seeder add --job prices urls.csv
  seeder add --job prices-tue --since prices-mon --priority 10 urls.csv
  seeder add --job docs --depth 3 --assets https://example.com/docs/
  zcat urls.gz | seeder add --job weekly --dry-run`,
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if s.job == "" && !in.dryRun {
			return cli.Usagef("name the job with --job")
		}
		reader, err := in.open(cmd, args)
		if err != nil {
			return err
		}
		source, err := in.source(reader)
		if err != nil {
			return err
		}
		if in.dryRun && s.nats.URL == "" {
			s.console.say("these are the default site settings; give --nats for those of a fleet")
			return s.dryRun(cmd.Context(), source, settings.Preview(nil))
		}
		return s.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			if in.dryRun {
				return s.dryRunOnFleet(ctx, c, source)
			}
			options, err := s.addOptions(ctx, c, &in, reader, func(output.Capture) {})
			if err != nil {
				return err
			}
			options.Retention = keep.Value
			return s.add(ctx, c, source, options)
		})(cmd, args)
	}
	s.jobFlag(cmd, false, "`JOB` to add to, which is made if need be")
	in.define(cmd)
	defineKeep(cmd, &keep)
	return cmd
}

func (s *seeder) add(ctx context.Context, c *client.Client, source client.Source, options client.AddOptions) error {
	debug.SetGCPercent(25) // nearly all of the heap is the window of tasks, which costs nothing to scan
	began, stop := time.Now(), func() {}
	if s.console.live {
		stop = s.showProgress(ctx, c, s.job)
	}
	added, err := c.Add(ctx, s.job, source, options)
	stop()
	if err != nil && added.Tasks > 0 && !errors.Is(err, client.ErrRunEnded) {
		return fmt.Errorf("%w\njob %s is incomplete, with %s queued; the same command queues the rest", explain(ctx, err), s.job, counted(added.Tasks, "task"))
	} else if err != nil {
		return err
	}
	if added.Tasks == 0 {
		s.console.warn(noInput)
	}
	invalid := ""
	if added.Rejected > 0 {
		invalid = fmt.Sprintf(", %d of them invalid,", added.Rejected)
	}
	s.console.say("queued %s%s for job %s in %s", counted(added.Tasks, "task"), invalid, s.job, durationText(time.Since(began).Seconds()))
	return nil
}

func (s *seeder) dryRunOnFleet(ctx context.Context, c *client.Client, source client.Source) error {
	layers, err := settings.Stored(ctx, c)
	if err != nil {
		return err
	}
	return s.dryRun(ctx, source, settings.Preview(layers))
}
