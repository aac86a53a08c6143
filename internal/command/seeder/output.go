package seeder

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/format/output"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// outputFlags say which results to write, and how.
type outputFlags struct {
	output.Options
	outcomeNames, siteNames []string

	outcomes []task.Outcome
	sites    []string
	kinds    []task.Kind
	changed  bool
	// opened is set once results may have been written.
	opened bool
}

func (o *outputFlags) define(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVarP(&o.Path, "output", "o", "", "`PATH` or s3://BUCKET/PREFIX/ to write to, in place of standard output")
	f.StringVar(&o.Format, "format", "", "`FORMAT`: "+strings.Join(output.Formats, ", ")+" (default: by the name of -o)")
	f.BoolVar(&o.NoBody, "no-body", false, "leave bodies out")
	f.Var(cli.Size{Bytes: &o.RotateSize}, "rotate", "start a new file at this size, such as 1GB")
	f.IntVar(&o.RotateCount, "rotate-count", 0, "close a Parquet file or S3 object at `N` results")
	f.DurationVar(&o.RotateAge, "rotate-age", 0, "close a Parquet file or S3 object at this `AGE`, such as 5m (in a group: 1m)")
	f.BoolVar(&o.changed, "changed", false, "write only pages that are new or have changed since --since, and failures")
	f.StringSliceVar(&o.outcomeNames, "outcome", nil, "write only results with this `OUTCOME` (repeatable)")
	f.StringSliceVar(&o.siteNames, "site", nil, "write only results of this `HOST` (repeatable)")
	completeWith(cmd, "format", output.Formats)
	completeWith(cmd, "outcome", names(task.Outcomes))
}

func names[T ~string](values []T) (list []string) {
	for _, value := range values {
		list = append(list, string(value))
	}
	return list
}

func completeWith(cmd *cobra.Command, flag string, values []string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// check refuses flags that make no sense, and an output that is one of the inputs.
func (o *outputFlags) check(to *console, inputs []string) (err error) {
	o.Stdout = to
	if err := o.Check(); err != nil {
		return cli.Usage(err)
	}
	if binary := o.Format == output.Msgpack || o.Format == output.WARC || o.Format == output.Parquet; binary && to.screen && !o.toFile() {
		return cli.Usagef("%s is not for a terminal: pipe it, or give -o", o.Format)
	}
	if slices.ContainsFunc(inputs, o.overwrites) {
		return cli.Usagef("-o %s would write over the input", o.Path)
	}
	for _, name := range o.outcomeNames {
		outcome := task.Outcome(strings.ToLower(strings.TrimSpace(name)))
		o.outcomes = append(o.outcomes, outcome)
		if !slices.Contains(task.Outcomes, outcome) {
			return cli.Usagef("%q is not an outcome: use %s", name, strings.Join(names(task.Outcomes), ", "))
		}
	}
	o.sites, err = cli.SitesOf(o.siteNames)
	return err
}

func (o *outputFlags) overwrites(name string) bool {
	target, err := os.Stat(o.Path)
	if err != nil || !target.Mode().IsRegular() && !target.IsDir() {
		return false
	}
	source, err := os.Stat(name)
	return err == nil && os.SameFile(source, target)
}

// noteEarlier returns what takes the pages of the run that --since names, for unchanged pages to refer to.
func (o *outputFlags) noteEarlier(since string) func(output.Capture) {
	o.Earlier = output.NewEarlier(since, o.Options)
	return o.Earlier.Note
}

func (o *outputFlags) toFile() bool { return o.Path != "" && o.Path != "-" }
