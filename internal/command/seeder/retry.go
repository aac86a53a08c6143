package seeder

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/embedded"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// retrying is one run of the retry command.
type retrying struct {
	*seeder
	engine       engine
	kinds, hosts []string
	options      client.RetryOptions
}

func (s *seeder) retryCommand() *cobra.Command {
	r := &retrying{seeder: s}
	cmd := &cobra.Command{
		Use: "retry --job JOB", Short: "Queue a job's failed tasks again; their new results replace the old", Args: cobra.NoArgs,
		Long: `Queue a job's failed tasks again; their new results replace the old.

With --data it also fetches them, and takes the flags of an embedded fetch for that.`,
		Example: `  seeder retry --job prices
  seeder retry --job prices --site shop.example --status 403
  seeder retry --job prices --kind timeout --data jobs`,
		RunE: r.run,
	}
	s.jobFlag(cmd, true, "`JOB` to act on")
	flags := cmd.Flags()
	flags.StringSliceVar(&r.kinds, "kind", nil, "retry the tasks with this `KIND` of error, whatever their outcome (repeatable)")
	flags.IntSliceVar(&r.options.Statuses, "status", nil, "retry the tasks that ended with this HTTP `STATUS` (repeatable)")
	flags.StringSliceVar(&r.hosts, "site", nil, "retry only the tasks of this `HOST` (repeatable)")
	flags.BoolVar(&r.options.Resend, "resend", false, "include a POST or PATCH that may have reached the server")
	r.engine.define(cmd, s.base)
	completeWith(cmd, "kind", names(task.Kinds))
	return cmd
}

func (r *retrying) run(cmd *cobra.Command, args []string) (err error) {
	if err := r.checkFlags(cmd); err != nil {
		return err
	}
	if r.options.Sites, err = cli.SitesOf(r.hosts); err != nil {
		return err
	}
	if r.data == "" {
		if err := r.engine.refuseFlags(cmd); err != nil {
			return err
		}
		return r.connected(func(ctx context.Context, c *client.Client, _ []string) error { return r.retry(ctx, c) })(cmd, args)
	}
	if !embedded.Exists(r.data) {
		return noJobsIn(r.data)
	}
	if err := r.engine.readSites(cmd, ""); err != nil {
		return err
	}
	server, err := embedded.Start(r.data, embedded.Durable)
	if err != nil {
		return err
	}
	return errors.Join(r.engine.run(cmd.Context(), server, r.nats, r.retryAndFetch), server.Stop())
}

func (r *retrying) retryAndFetch(ctx context.Context, c *client.Client) error {
	if err := r.retry(ctx, c); err != nil {
		return err
	}
	stop := r.showProgress(ctx, c, r.job)
	err := c.Drain(ctx, r.job)
	if stop(); err != nil {
		return err
	}
	status, err := c.Status(ctx, r.job)
	if err != nil {
		return err
	}
	r.console.say("job %s now has%s; `seeder results` writes them", r.job, outcomesText(" ", status.Jobs[0].Outcomes))
	if status.Jobs[0].Unsuccessful() > 0 {
		return cli.ErrUnsuccessful
	}
	return nil
}

func (r *retrying) retry(ctx context.Context, c *client.Client) error {
	status, err := c.Status(ctx, r.job)
	if err == nil {
		r.options.Kinds, err = kindsOf(r.kinds, status.Jobs[0])
	}
	if err != nil {
		return err
	}
	retried, err := c.Retry(ctx, r.job, r.options)
	if retried.MaybeSent > 0 {
		r.console.warn("left out %s that may have reached the server and are not idempotent; --resend includes them", counted(retried.MaybeSent, "request"))
	}
	if refused := status.Jobs[0].Outcomes[task.HTTPError]; err == nil && len(r.kinds)+len(r.options.Statuses) == 0 && refused > 0 {
		r.console.say("left out %s with an http_error; --kind status or --status retries those", counted(refused, "task"))
	}
	return r.report(err, "queued "+counted(retried.Tasks, "task")+" again")
}

// kindsOf checks names against the built-in kinds, and those that plugins have given a job's failures.
func kindsOf(given []string, job *client.JobStatus) (kinds []task.Kind, _ error) {
	known := slices.Clone(task.Kinds)
	for _, failures := range job.Failures {
		known = append(known, failures.Kind)
	}
	for _, kind := range given {
		if kinds = append(kinds, task.Kind(kind)); !slices.Contains(known, task.Kind(kind)) {
			return nil, cli.Usagef("%q is not a kind of error: use %s", kind, strings.Join(names(task.Kinds), ", "))
		}
	}
	return kinds, nil
}
