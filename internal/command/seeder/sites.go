package seeder

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/settings"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func (s *seeder) sitesCommand() *cobra.Command {
	var custom []string
	var dryRun bool
	apply := &cobra.Command{
		Use: "apply FILE", Short: "Store the entries that a settings file names, and print what changes", Args: cobra.ExactArgs(1),
		Example: "  seeder sites apply sites.yaml",
		RunE: s.connected(func(ctx context.Context, c *client.Client, args []string) error {
			cli.RelaxCollector(cli.SeederMemory)
			workers, err := c.Workers(ctx)
			if err != nil {
				return err
			}
			file, err := readSites(args[0], settings.Known(workers, custom))
			if err != nil {
				return cli.Usage(err)
			}
			return s.tellChange(settings.Change(ctx, c, file.Layers, dryRun))
		}),
	}
	apply.Flags().BoolVar(&dryRun, "dry-run", false, "only print what would change")
	apply.Flags().StringSliceVar(&custom, "custom", nil, "`NAME` of a plugin or downloader of your own, if no worker that has it is running (repeatable)")
	cmd := &cobra.Command{
		Use: "sites", Short: "Change and show the fleet's site settings", Args: cobra.NoArgs,
		Example: "  seeder sites apply sites.yaml\n  seeder sites show shop.example",
		RunE:    func(*cobra.Command, []string) error { return cli.Usagef("sites needs a command: apply, show or rm") },
	}
	cmd.AddCommand(apply, &cobra.Command{
		Use: "show [HOST]", Short: "Print the stored settings, or all that are in effect for a host", Args: cobra.MaximumNArgs(1),
		Example: "  seeder sites show\n  seeder sites show shop.example", RunE: s.connected(s.showSites),
	}, &cobra.Command{
		Use: "rm PATTERN...", Short: "Remove the entries of hosts, *.suffixes or defaults", Args: cobra.MinimumNArgs(1),
		Example: "  seeder sites rm shop.example '*.blog.example'", RunE: s.connected(s.removeSites),
	})
	return cmd
}

func readSites(name string, known sites.Known) (*sites.File, error) {
	file := os.Stdin
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	data, err := io.ReadAll(io.LimitReader(file, sites.MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	return sites.Parse(name, data, known)
}

func (s *seeder) tellChange(diff string, err error) error {
	if err != nil {
		return err
	}
	if diff == "" {
		s.console.say("nothing changes")
	}
	return s.console.print(diff)
}

func (s *seeder) showSites(ctx context.Context, c *client.Client, args []string) error {
	if len(args) > 0 {
		return s.showSite(ctx, c, args[0])
	}
	layers, err := settings.Stored(ctx, c)
	if err != nil {
		return err
	}
	if len(layers) == 0 {
		s.console.say("no settings are stored; `seeder sites show HOST` prints the defaults")
		return nil
	}
	return s.console.print(sites.Show(layers))
}

func (s *seeder) showSite(ctx context.Context, c *client.Client, host string) error {
	if u, err := task.ParseURL(host); err == nil {
		host = u.Site()
	}
	pattern, err := sites.Pattern(host)
	if err != nil {
		return cli.Usage(err)
	}
	layers, err := settings.Covering(ctx, c, pattern, nil)
	if err != nil {
		return err
	}
	text, err := settings.Preview(layers).Show(pattern)
	if err != nil {
		return cli.Usage(err)
	}
	return s.console.print(text)
}

func (s *seeder) removeSites(ctx context.Context, c *client.Client, args []string) (err error) {
	patterns := make([]string, len(args))
	for i, arg := range args {
		if patterns[i], err = sites.Pattern(arg); err != nil {
			return cli.Usage(err)
		}
	}
	diff, err := settings.Remove(ctx, c, patterns)
	if errors.Is(err, settings.ErrNotStored) {
		return cli.Usagef("%w; `seeder sites show` lists those that are", err)
	}
	return s.tellChange(diff, err)
}
