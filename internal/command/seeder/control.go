package seeder

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/pkg/client"
)

type action = func(c *client.Client, ctx context.Context, name string) error

func (s *seeder) controlCommands() []*cobra.Command {
	var keep cli.Retention
	open := s.jobCommand("open", "Make a job that applications publish to, which is not done until it is closed", "is open",
		func(c *client.Client, ctx context.Context, job string) error {
			return c.OpenJob(ctx, job, keep.Value)
		})
	open.Example += " --keep acked,24h"
	defineKeep(open, &keep)
	return []*cobra.Command{
		s.holdCommand("pause", "Hold back a job, a site, or a job on one site", "is paused", (*client.Client).Pause, (*client.Client).PauseSite, (*client.Client).PauseOnSite),
		s.holdCommand("resume", "Let a paused job or site go on", "goes on", (*client.Client).Resume, (*client.Client).ResumeSite, (*client.Client).ResumeOnSite),
		s.holdCommand("cancel", "End a job's remaining tasks as failed, kind cancelled", "is cancelled; the workers end what is left",
			(*client.Client).Cancel, nil, (*client.Client).CancelOnSite),
		s.retryCommand(), open,
		s.jobCommand("close", "Say that no more tasks will come for a job", "is closed", (*client.Client).CloseJob),
		s.jobCommand("rm", "Remove a job with its tasks, results and cookies", "is removed", (*client.Client).Remove),
	}
}

func (s *seeder) jobCommand(name, short, outcome string, act action) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " --job JOB", Short: short, Example: "  seeder " + name + " --job prices", Args: cobra.NoArgs,
		RunE: s.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			return s.report(act(c, ctx, s.job), "job "+s.job+" "+outcome)
		}),
	}
	s.jobFlag(cmd, true, "`JOB` to act on")
	return cmd
}

func (s *seeder) report(err error, outcome string) error {
	if err == nil {
		s.console.say("%s", outcome)
	}
	return err
}

// holdCommand acts on a job, on a site for all jobs unless onSite is nil, or on a job's tasks on one site.
func (s *seeder) holdCommand(name, short, outcome string, onJob, onSite action, onBoth func(*client.Client, context.Context, string, string) error) *cobra.Command {
	var host string
	cmd := &cobra.Command{
		Use: name + " --job JOB [--site HOST]", Short: short, Args: cobra.NoArgs,
		Example: "  seeder " + name + " --job prices\n  seeder " + name + " --job prices --site shop.example",
	}
	cmd.RunE = s.connected(func(ctx context.Context, c *client.Client, _ []string) error {
		if !cmd.Flags().Changed("site") {
			return s.report(onJob(c, ctx, s.job), "job "+s.job+" "+outcome)
		}
		switch site, err := cli.SiteOf(host); {
		case err != nil:
			return err
		case s.job == "":
			return s.report(onSite(c, ctx, site), site+" "+outcome)
		default:
			return s.report(onBoth(c, ctx, s.job, site), "on "+site+", job "+s.job+" "+outcome)
		}
	})
	s.jobFlag(cmd, onSite == nil, "`JOB` to act on")
	cmd.Flags().StringVar(&host, "site", "", "`HOST` to act on: within --job, or without that, for all jobs")
	cmd.MarkFlagsOneRequired("job", "site")
	if onSite != nil {
		cmd.Use, cmd.Example = name+" [--job JOB] [--site HOST]", cmd.Example+"\n  seeder "+name+" --site shop.example"
	}
	return cmd
}

func defineKeep(cmd *cobra.Command, keep *cli.Retention) {
	cmd.Flags().Var(keep, "keep", "how long results stay: an age such as 12h or 7d, acked (until all groups have read them), both, or forever")
}
