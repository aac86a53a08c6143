package seeder

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/pkg/client"
)

const shownSites = 10

func (s *seeder) statusCommand() *cobra.Command {
	var wait, watch, asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show jobs, backlogs, failures and workers",
		Example: `  seeder status
  seeder status --watch
  seeder status --job prices --wait --json`,
		Args: cobra.NoArgs,
		RunE: s.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			if watch {
				return s.watchStatus(ctx, c, asJSON)
			}
			var waited error
			if wait {
				waited = s.awaitJobs(ctx, c)
			}
			status, err := c.Status(ctx, s.job)
			if err == nil {
				err = s.printStatus(status, asJSON, "")
			}
			if err = cmp.Or(waited, err); err != nil || !wait {
				return err
			}
			for _, job := range status.Jobs {
				if job.Unsuccessful() > 0 || job.CutByDefault {
					return cli.ErrUnsuccessful
				}
			}
			return nil
		}),
	}
	s.jobFlag(cmd, false, "show only this `JOB`")
	cmd.Flags().BoolVar(&wait, "wait", false, "first wait until the job is done, or all jobs that are not open")
	cmd.Flags().BoolVar(&watch, "watch", false, "show it anew every second")
	cmd.Flags().BoolVar(&asJSON, "json", false, "write one line of JSON")
	cmd.MarkFlagsMutuallyExclusive("wait", "watch")
	return cmd
}

func (s *seeder) awaitJobs(ctx context.Context, c *client.Client) error {
	jobs := []string{s.job}
	if s.job == "" {
		status, err := c.Status(ctx, "")
		jobs = nil
		if err != nil {
			return err
		}
		for _, job := range status.Jobs {
			if !job.Open {
				jobs = append(jobs, job.Name)
			}
		}
	}
	for _, job := range jobs {
		if err := s.checkAwaitable(ctx, c, job); err != nil {
			return err
		}
		stop := s.showProgress(ctx, c, job)
		err := c.Wait(ctx, job)
		stop()
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *seeder) watchStatus(ctx context.Context, c *client.Client, asJSON bool) error {
	between := "\n"
	if s.console.screen {
		between = "\x1b[H\x1b[2J"
	}
	for {
		status, err := c.Status(ctx, s.job)
		if err == nil {
			err = s.printStatus(status, asJSON, between)
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil // the only way to end a watch
		case <-time.After(time.Second):
		}
	}
}

// printStatus puts lead before the text form.
func (s *seeder) printStatus(status *client.Status, asJSON bool, lead string) error {
	for _, job := range status.Jobs {
		if s.stored && job.Left > 0 {
			job.Phase, job.Rate, job.SecondsLeft, status.Notices = client.Incomplete, 0, nil, []string{interruptedFetch}
		}
	}
	if asJSON {
		return json.NewEncoder(s.console).Encode(status)
	}
	return s.console.draw(lead + s.formatStatus(status))
}

func (s *seeder) formatStatus(status *client.Status) string {
	var jobs, failures, omissions, sites, workers [][]string
	for _, j := range status.Jobs {
		outcomes := outcomesText("", j.Outcomes)
		if j.Expired > 0 {
			outcomes = strings.TrimSpace(outcomes + " (" + humanize.Comma(j.Expired) + " expired)")
		}
		jobs = append(jobs, []string{
			j.Name, string(j.Phase), humanize.Comma(j.Done) + " of " + humanize.Comma(j.Total), rateText(j.Rate) + "/s", timeLeftText(j), outcomes,
		})
		omissions = append(omissions, omissionRows(j)...)
		for _, f := range j.Failures {
			example := ""
			if len(f.Samples) > 0 {
				example = fmt.Sprintf("%.70s: %.90s", f.Samples[0].URL, f.Samples[0].Message)
			}
			failures = append(failures, []string{string(f.Kind), j.Name, humanize.Comma(f.Count), example})
		}
	}
	for _, site := range status.Sites[:min(len(status.Sites), shownSites)] {
		sites = append(sites, []string{site.Site, humanize.Comma(int64(site.Tasks)), durationText(site.MinSeconds), site.Waiting})
	}
	for _, w := range status.Workers {
		role := strings.Join(w.Downloaders, ", ")
		if w.Draining {
			role += " (draining)"
		}
		workers = append(workers, []string{
			w.ID, w.Host, durationText(time.Since(w.Started).Seconds()), fmt.Sprint(w.Fetches, " of ", w.Slots), humanize.Comma(w.Results), role,
		})
	}
	sections := []string{
		cmp.Or(s.table("JOB\tSTATE\tDONE\tRATE\tLEFT\tOUTCOMES", jobs), "No jobs.\n"),
		s.table("FAILURE\tJOB\tCOUNT\tFOR EXAMPLE", failures),
		s.table("NOT FOLLOWED\tJOB\tCOUNT\tFOR EXAMPLE", omissions),
		s.table("SITE\tBACKLOG\tAT LEAST\tWHY IT WAITS", sites),
		cmp.Or(s.table("WORKER\tHOST\tUP\tFETCHING\tRESULTS\tDOWNLOADERS", workers), "No workers.\n"),
	}
	if len(status.PausedSites) > 0 {
		sections = append(sections, "Paused sites: "+cli.Plain(strings.Join(status.PausedSites, ", "))+"\n")
	}
	for _, notice := range status.Notices {
		sections = append(sections, "Notice: "+cli.Plain(notice)+"\n")
	}
	return strings.Join(slices.DeleteFunc(sections, func(section string) bool { return section == "" }), "\n")
}

// table lines rows up under a heading. With no rows it is empty.
func (s *seeder) table(heading string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, heading)
	for _, row := range rows {
		for i := range row {
			row[i] = cli.Plain(row[i])
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	columns.Flush()
	if s.console.colour() {
		return "\x1b[1m" + strings.Replace(text.String(), "\n", "\x1b[0m\n", 1)
	}
	return text.String()
}
