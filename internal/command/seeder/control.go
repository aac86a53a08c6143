package seeder

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

type action = func(c *client.Client, ctx context.Context, name string) error

func (s *seeder) controlCommands() []*cobra.Command {
	var keep retentionFlag
	open := s.jobCommand("open", "Make a job that applications publish to, which is not done until it is closed", "is open",
		func(c *client.Client, ctx context.Context, job string) error {
			return c.OpenJob(ctx, job, keep.retention)
		})
	open.Example += " --keep acked,24h"
	keep.define(open)
	return []*cobra.Command{
		s.holdCommand("pause", "Hold back a job or a site", "is paused", (*client.Client).Pause, (*client.Client).PauseSite),
		s.holdCommand("resume", "Let a paused job or site go on", "goes on", (*client.Client).Resume, (*client.Client).ResumeSite),
		s.jobCommand("cancel", "End a job's remaining tasks as failed, kind cancelled", "is cancelled; the workers end what is left", (*client.Client).Cancel),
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

func (s *seeder) holdCommand(name, short, outcome string, onJob, onSite action) *cobra.Command {
	var host string
	cmd := &cobra.Command{
		Use: name + " --job JOB | --site HOST", Short: short, Args: cobra.NoArgs,
		Example: "  seeder " + name + " --job prices\n  seeder " + name + " --site shop.example",
		RunE: s.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			if s.job != "" {
				return s.report(onJob(c, ctx, s.job), "job "+s.job+" "+outcome)
			}
			site, err := siteOf(host)
			if err != nil {
				return err
			}
			return s.report(onSite(c, ctx, site), site+" "+outcome)
		}),
	}
	s.jobFlag(cmd, false, "`JOB` to act on")
	cmd.Flags().StringVar(&host, "site", "", "`HOST` to act on, for all jobs")
	cmd.MarkFlagsOneRequired("job", "site")
	cmd.MarkFlagsMutuallyExclusive("job", "site")
	return cmd
}

func (s *seeder) retryCommand() *cobra.Command {
	var kinds []string
	var options client.RetryOptions
	cmd := &cobra.Command{
		Use: "retry --job JOB", Short: "Queue a job's failed tasks again; their new results replace the old", Args: cobra.NoArgs,
		Example: "  seeder retry --job prices\n  seeder retry --job prices --kind timeout --kind status",
		RunE: s.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			status, err := c.Status(ctx, s.job)
			if err != nil {
				return err
			}
			known := slices.Clone(task.Kinds)
			for _, failures := range status.Jobs[0].Failures { // plugins have kinds of their own
				known = append(known, failures.Kind)
			}
			for _, kind := range kinds {
				options.Kinds = append(options.Kinds, task.Kind(kind))
				if !slices.Contains(known, task.Kind(kind)) {
					return cli.Usagef("%q is not a kind of error: use %s", kind, strings.Join(names(task.Kinds), ", "))
				}
			}
			retried, err := c.Retry(ctx, s.job, options)
			if retried.MaybeSent > 0 {
				s.console.warn("left out %s that may have reached the server and are not idempotent; --resend includes them", counted(retried.MaybeSent, "request"))
			}
			if err == nil && len(kinds) == 0 && status.Jobs[0].Outcomes[task.HTTPError] > 0 {
				s.console.say("left out %s with an http_error; --kind status retries those", counted(status.Jobs[0].Outcomes[task.HTTPError], "task"))
			}
			return s.report(err, "queued "+counted(retried.Tasks, "task")+" again")
		}),
	}
	s.jobFlag(cmd, true, "`JOB` to act on")
	cmd.Flags().StringSliceVar(&kinds, "kind", nil, "retry the tasks with this `KIND` of error, whatever their outcome (repeatable)")
	cmd.Flags().BoolVar(&options.Resend, "resend", false, "include a POST or PATCH that may have reached the server")
	completeWith(cmd, "kind", names(task.Kinds))
	return cmd
}

// retentionFlag is --keep.
type retentionFlag struct{ retention *client.Retention }

func (r *retentionFlag) define(cmd *cobra.Command) {
	cmd.Flags().Var(r, "keep", "how long results stay: an age such as 12h or 7d, acked (until all groups have read them), both, or forever")
}

func (r *retentionFlag) Type() string   { return "WHILE" }
func (r *retentionFlag) String() string { return "" }

// parseAge reads a duration, or a number of days.
func parseAge(text string) (time.Duration, error) {
	number, inDays := strings.CutSuffix(text, "d")
	if !inDays {
		return time.ParseDuration(text)
	}
	days, err := strconv.ParseUint(number, 10, 16)
	return time.Duration(days) * 24 * time.Hour, err
}

func (r *retentionFlag) Set(text string) error {
	if r.retention == nil {
		r.retention = new(client.Retention)
	}
	for word := range strings.SplitSeq(text, ",") {
		word = strings.TrimSpace(word)
		switch age, err := parseAge(word); {
		case word == "forever":
			*r.retention = client.Retention{}
		case word == "acked":
			r.retention.Acknowledged = true
		case err == nil && age > 0:
			r.retention.MaxAge = age
		default:
			return errors.New("use an age in d, h, m or s, acked, or forever")
		}
	}
	return nil
}
