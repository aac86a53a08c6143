// Package seeder is the seeder's command line.
package seeder

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/embedded"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// seeder holds the flags that all commands share.
type seeder struct {
	nats    client.Config
	data    string
	job     string
	console *console
	base    worker.Config
	// stored is set while a command looks at an embedded folder, where no worker runs.
	stored bool
}

// Command returns the root command. base has what flags cannot give an embedded worker, such as Points.
func Command(base worker.Config) *cobra.Command {
	s := &seeder{console: newConsole(), base: base}
	s.nats.Log = slog.New(consoleHandler{console: s.console})
	root := &cobra.Command{
		Use:   "seeder",
		Short: "Fetch URLs politely, on this machine or through a fleet of workers",
		Long: `Fetch URLs politely, on this machine or through a fleet of workers.

Results go to standard output and messages to standard error. The exit status is 0 when done, 3 when done
but some results are neither ok nor not_modified, or a crawl was cut at the default --max-pages. It is 2 for
wrong usage or settings, and 1 if it could not finish.
Each connection flag has a variable: --nats is FETCHPOINT_NATS.`,
		Example: `  seeder fetch https://example.com
  seeder fetch --job prices -o prices.jsonl urls.csv

  export FETCHPOINT_NATS=nats://127.0.0.1:4222
  seeder add --job prices urls.csv
  seeder results --job prices --follow`,
	}
	root.SetUsageTemplate(usageTemplate)
	flags := root.PersistentFlags()
	flags.SortFlags = false
	cli.NATSFlags(flags, &s.nats)
	cli.WithVariables(flags, func(f *pflag.FlagSet) {
		f.StringVar(&s.data, "data", "", "`DIR` that keeps embedded jobs and their results, in place of --nats")
	})
	flags.BoolVarP(&s.console.quiet, "quiet", "q", false, "show no progress or summary")
	flags.TextVar(&s.console.level, "log-level", slog.LevelInfo, "least `LEVEL` that is logged; debug has each request of an embedded run")
	cobra.EnableCommandSorting = false
	root.AddCommand(s.fetchCommand(), s.addCommand(), s.resultsCommand(), s.statusCommand(), s.serveCommand(), s.uiCommand(), s.sitesCommand())
	root.AddCommand(s.controlCommands()...)
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		cmd.Flags().SortFlags = false
		if cmd.Name() == "completion" {
			cmd.Example = "  source <(seeder completion bash)\n  seeder completion fish | source"
		}
	}
	return root
}

// usageTemplate puts the examples last, where they stay on the screen.
const usageTemplate = `Usage:{{if .Runnable}}
  {{.UseLine}}{{end}}{{if .HasAvailableSubCommands}}
  {{.CommandPath}} COMMAND

Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}{{end}}{{if .HasAvailableLocalFlags}}

Flags:
{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}{{end}}{{if .HasAvailableInheritedFlags}}

Flags of all commands:
{{.InheritedFlags.FlagUsages | trimTrailingWhitespaces}}{{end}}{{if .HasExample}}

Examples:
{{.Example}}{{end}}
`

func (s *seeder) jobFlag(cmd *cobra.Command, required bool, usage string) {
	cmd.Flags().StringVar(&s.job, "job", "", usage)
	if required {
		cobra.CheckErr(cmd.MarkFlagRequired("job"))
	}
}

func (s *seeder) checkFlags(cmd *cobra.Command) error {
	switch flags := cmd.Flags(); { // a flag beats the other's variable
	case s.data == "" || s.nats.URL == "":
	case flags.Changed("data") == flags.Changed("nats"):
		return cli.Usagef("give --nats for a fleet or --data for embedded jobs, not both")
	case flags.Changed("data"):
		s.nats.URL = ""
	default:
		s.data = ""
	}
	if strings.ContainsAny(s.data, "={") && !embedded.Exists(s.data) || strings.HasPrefix(s.data, "@") {
		return cli.Usagef("--data names a folder; a request's body goes after -d")
	}
	if s.job == "" && !cmd.Flags().Changed("job") {
		return nil
	}
	return cli.Usage(broker.CheckJobName(s.job))
}

// explain replaces what a cancelled call says with why it was cancelled.
func explain(ctx context.Context, err error) error {
	switch {
	case err != nil && ctx.Err() != nil && errors.Is(err, context.Canceled):
		return context.Cause(ctx)
	case errors.Is(err, client.ErrNoJob):
		return fmt.Errorf("%w; `seeder status` lists the jobs", err)
	}
	return err
}
