package seeder

import (
	"bytes"
	"context"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
)

func (s *seeder) sitesCommand() *cobra.Command {
	var custom []string
	var dryRun bool
	apply := &cobra.Command{
		Use: "apply FILE", Short: "Store the entries that a settings file names, and print what changes", Args: cobra.ExactArgs(1),
		Example: "  seeder sites apply sites.yaml",
		RunE: s.connected(func(ctx context.Context, c *client.Client, args []string) error {
			workers, err := c.Workers(ctx)
			if err != nil {
				return err
			}
			file, err := readSites(args[0], knownTo(workers, custom))
			if err != nil {
				return cli.Usage(err)
			}
			return s.changeSites(ctx, c, file.Layers, dryRun)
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

// checker accepts the built-in plugins with sound options, and those that only workers have with any.
type checker struct {
	*plugins.Registry
	custom []string
}

func (c checker) Check(name string, options fetcher.Options) error {
	if slices.Contains(c.custom, name) && !slices.Contains(c.Names(), name) {
		return nil
	}
	return c.Registry.Check(name, options)
}

func builtIn() sites.Known { return knownTo(nil, nil) }

func knownTo(workers []client.Worker, custom []string) sites.Known {
	downloaders := append([]string{fetcher.HTTP, fetcher.Auto, fetcher.Script, fetcher.Browser, fetcher.WebDriver}, custom...)
	for _, w := range workers {
		downloaders, custom = append(downloaders, w.Downloaders...), append(custom, w.Plugins...)
	}
	slices.Sort(downloaders)
	return sites.Known{Downloaders: slices.Compact(downloaders), Plugins: checker{plugins.NewRegistry(), custom}}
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

func storedLayers(ctx context.Context, c *client.Client) (map[string]sites.Layer, error) {
	stored, err := c.Sites(ctx)
	layers := make(map[string]sites.Layer, len(stored))
	for pattern, layer := range stored {
		layers[pattern] = layer
	}
	return layers, err
}

// previewTable is for looking at settings where their secrets are not known.
func previewTable(layers map[string]sites.Layer) *sites.Table {
	return sites.NewTable(fetcher.DefaultSettings(), layers, nil, nil)
}

// changeSites stores layers, of which a nil one removes its pattern.
func (s *seeder) changeSites(ctx context.Context, c *client.Client, layers map[string]sites.Layer, dryRun bool) error {
	before, err := storedLayers(ctx, c)
	if err != nil {
		return err
	}
	after, changes := maps.Clone(before), map[string][]byte{}
	for pattern, layer := range layers {
		if !bytes.Equal(layer, before[pattern]) {
			changes[pattern] = layer
		}
		after[pattern] = layer
		if layer == nil {
			delete(after, pattern)
		}
	}
	if len(changes) == 0 {
		s.console.say("nothing changes")
		return nil
	}
	if !dryRun {
		if err := c.PutSites(ctx, changes); err != nil {
			return err
		}
	}
	return s.console.print(sites.Diff(before, after))
}

func (s *seeder) showSites(ctx context.Context, c *client.Client, args []string) error {
	layers, err := storedLayers(ctx, c)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		if len(layers) == 0 {
			s.console.say("no settings are stored; `seeder sites show HOST` prints the defaults")
			return nil
		}
		return s.console.print(sites.Show(layers))
	}
	text, err := previewTable(layers).Show(args[0])
	if err != nil {
		return cli.Usage(err)
	}
	return s.console.print(text)
}

func (s *seeder) removeSites(ctx context.Context, c *client.Client, args []string) error {
	stored, err := c.Sites(ctx)
	if err != nil {
		return err
	}
	removals := map[string]sites.Layer{}
	for _, arg := range args {
		pattern, err := sites.Pattern(arg)
		if err != nil {
			return cli.Usage(err)
		}
		removals[pattern] = nil
		if stored[pattern] == nil {
			return cli.Usagef("no settings are stored for %s; `seeder sites show` lists those that are", arg)
		}
	}
	return s.changeSites(ctx, c, removals, false)
}
