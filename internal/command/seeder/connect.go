package seeder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/embedded"
	"github.com/fetchpoint/fetchpoint/pkg/client"
)

// folderCommands need no worker, and so also work on an embedded job's folder.
var folderCommands = []string{"seeder results", "seeder status", "seeder rm", "seeder ui"}

// connected makes a command's function that runs with a client: of the fleet, of the folder
// given with --data, or of the folder in which an interrupted embedded fetch has left the job.
func (s *seeder) connected(run func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		if err := s.checkFlags(cmd); err != nil {
			return err
		}
		config, dir, onFolders := s.nats, s.data, slices.Contains(folderCommands, cmd.CommandPath())
		if dir != "" && !onFolders {
			return cli.Usagef("`%s` needs a fleet (--nats): in a --data folder, only `fetch`, `retry` and `serve` run a worker", cmd.CommandPath())
		}
		left := onFolders && config.URL == "" && dir == "" && s.job != "" && embedded.Exists(embedded.JobFolder(s.job))
		if left {
			dir = embedded.JobFolder(s.job)
		}
		s.stored = dir != ""
		if s.stored {
			if !embedded.Exists(dir) {
				return noJobsIn(dir)
			}
			server, failure := embedded.Start(dir, embedded.Durable)
			if failure != nil {
				return failure
			}
			config.InProcess = server
			defer func() {
				if left && cmd.Name() == "rm" && (err == nil || errors.Is(err, client.ErrNoJob)) {
					err = server.Discard()
				} else {
					err = errors.Join(err, server.Stop())
				}
			}()
		}
		config.URL = cmp.Or(config.URL, cli.DefaultNATS)
		c, err := client.Connect(cmd.Context(), config)
		if err != nil {
			return err
		}
		defer c.Close()
		return explain(cmd.Context(), run(cmd.Context(), c, args))
	}
}

func noJobsIn(dir string) error {
	return cli.Usagef("%s holds no jobs: `seeder fetch --data %[1]s` puts them there", dir)
}

// checkAwaitable refuses to wait for an embedded job that nothing is working on.
func (s *seeder) checkAwaitable(ctx context.Context, c *client.Client, job string) error {
	if !s.stored {
		return nil
	}
	status, err := c.Status(ctx, job)
	if err == nil && status.Jobs[0].Phase != client.Done {
		return fmt.Errorf("job %s will not end by itself: %s", job, client.InterruptedFetch)
	}
	return err
}
