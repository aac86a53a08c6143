package seeder

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/format/output"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func (s *seeder) resultsCommand() *cobra.Command {
	var out outputFlags
	var follow bool
	var group, since string
	var kinds []string
	cmd := &cobra.Command{
		Use:   "results --job JOB",
		Short: "Write a job's results",
		Long:  "Write a job's results, each task once. If writing to a file is interrupted, the same command goes on from there.",
		Example: `  seeder results --job prices --follow | jq -r .url
  seeder results --job prices --outcome failed --outcome http_error -o failed.csv
  seeder results --job weekly --follow --group loaders --format msgpack | python3 load.py`,
		Args: cobra.NoArgs,
	}
	read := func(ctx context.Context, c *client.Client, _ []string) error {
		if follow {
			if err := s.checkAwaitable(ctx, c, s.job); err != nil {
				return err
			}
		}
		if since != "" {
			if err := readEarlier(ctx, c, since, out.noteEarlier(since)); err != nil {
				return err
			}
		}
		if out.FormatName() == output.CSV {
			out.Columns = sampleColumns(ctx, c, s.job)
		}
		sink := out.newSink(s.console, true)
		options := sink.readOptions()
		sink.group, options.Group, options.Follow, options.Outcomes, options.Sites = group, group, follow, out.outcomes, out.sites
		if len(kinds) > 0 {
			job := new(client.JobStatus)
			if status, err := c.Status(ctx, s.job); err == nil { // it may be about to start
				job = status.Jobs[0]
			}
			var err error
			if out.kinds, err = kindsOf(kinds, job); err != nil {
				return err
			}
			options.Kinds = out.kinds
		}
		options.Waiting = func() { s.console.say("waiting for job %s to start", s.job) }
		if follow {
			defer s.showProgress(ctx, c, s.job)()
		}
		if err := sink.close(c.Read(ctx, s.job, options, sink.write)); err != nil {
			return err
		}
		if !follow && group == "" {
			s.noteUnfinished(ctx, c)
		}
		return sink.verdict()
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := out.check(s.console, []string{since}); err != nil {
			return err
		}
		if group != "" && len(kinds) > 0 {
			return cli.Usagef("a group can be filtered only by --outcome and --site")
		}
		if group != "" && out.FormatName() == output.WACZ {
			return cli.Usagef("a group adds to its file each time, which a WACZ does not allow: write WARC")
		}
		return s.connected(read)(cmd, args)
	}
	s.jobFlag(cmd, true, "`JOB` to read")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "wait for the job to start, and go on until it is done")
	cmd.Flags().StringVar(&group, "group", "", "share the results with all readers of this `NAME`, and resume where they stopped")
	cmd.Flags().StringVar(&since, "since", "", "the earlier `JOB` or results file that unchanged pages refer to, in an archive or folder")
	out.define(cmd)
	cmd.Flags().StringSliceVar(&kinds, "kind", nil, "write only results with this `KIND` of error (repeatable)")
	completeWith(cmd, "kind", names(task.Kinds))
	return cmd
}

// noteUnfinished keeps a part of a job's results from being taken for all of them.
func (s *seeder) noteUnfinished(ctx context.Context, c *client.Client) {
	status, err := c.Status(ctx, s.job)
	if err != nil {
		return
	}
	job := status.Jobs[0]
	switch {
	case job.Phase == client.Done, job.Phase == client.Cancelled:
	case s.stored:
		s.console.say("job %s has %s left: %s", job.Name, counted(job.Left, "task"), client.InterruptedFetch)
	default:
		s.console.say("job %s is %s, with %s left; --follow waits for the rest", job.Name, job.Phase, counted(job.Left, "task"))
	}
	if job.Expired > 0 {
		s.console.say("%s had expired", counted(job.Expired, "result"))
	}
}
