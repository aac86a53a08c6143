package seeder

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/pkg/client"
)

const (
	shownSites       = 10
	shownFailingJobs = 5
	shownFetches     = 3
)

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
				err = s.printStatus(ctx, c, status, asJSON, "")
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
			err = s.printStatus(ctx, c, status, asJSON, between)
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

// jobFailures are a job's commonest failures by site.
type jobFailures struct {
	Job string `json:"job"`
	*client.FailureList
}

// printStatus puts lead before the text form.
func (s *seeder) printStatus(ctx context.Context, c *client.Client, status *client.Status, asJSON bool, lead string) error {
	failing := slices.DeleteFunc(slices.Clone(status.Jobs), func(j *client.JobStatus) bool { return j.Unsuccessful() == 0 })
	slices.SortStableFunc(failing, func(a, b *client.JobStatus) int { return cmp.Compare(min(b.Left, 1), min(a.Left, 1)) })
	bySite := make([]jobFailures, min(len(failing), shownFailingJobs))
	group, ctx := errgroup.WithContext(ctx)
	for i := range bySite {
		group.Go(func() (err error) {
			bySite[i].Job = failing[i].Name
			bySite[i].FailureList, err = c.Failures(ctx, failing[i].Name, "", 0, shownSites)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if asJSON {
		return json.NewEncoder(s.console).Encode(struct {
			*client.Status
			SiteFailures []jobFailures `json:"site_failures"`
		}{status, bySite})
	}
	return s.console.draw(lead + s.formatStatus(status, bySite))
}

func failureRows(bySite []jobFailures) (rows [][]string, notes []string) {
	for _, job := range bySite {
		for _, f := range job.Failures {
			cause := string(f.Kind)
			if f.Status != 0 {
				cause += " " + strconv.Itoa(f.Status)
			}
			rows = append(rows, []string{f.Site, job.Job, cause, humanize.Comma(f.Count), fmt.Sprintf("%.70s", f.URL)})
		}
		if job.Read < job.Total {
			notes = append(notes, fmt.Sprintf("the failing sites of job %s are those of its first %s", job.Job, counted(job.Read, "failure")))
		}
	}
	return rows, notes
}

// siteRows has those in trouble first, and leaves room for the slowest.
func siteRows(all []client.SiteStatus) (rows [][]string) {
	troubled := 0
	for _, site := range all {
		if site.Troubled {
			troubled++
		}
		if site.Troubled && troubled > shownSites || len(rows) >= min(troubled, shownSites)+shownSites {
			continue
		}
		done, response := "-", "-"
		if site.Done != nil {
			done = humanize.Comma(*site.Done)
		}
		if site.ResponseSeconds > 0 {
			response = time.Duration(site.ResponseSeconds * float64(time.Second)).Round(time.Millisecond).String()
		}
		rows = append(rows, []string{site.Site, done, humanize.Comma(int64(site.Tasks)), rateText(site.Rate) + "/s", response, durationText(site.MinSeconds), site.Waiting})
	}
	return rows
}

func (s *seeder) formatStatus(status *client.Status, bySite []jobFailures) string {
	var jobs, failures, omissions, workers, fetches [][]string
	failing, notes := failureRows(bySite)
	for _, j := range status.Jobs {
		outcomes := outcomesText("", j.Outcomes)
		if j.Expired > 0 {
			outcomes = strings.TrimSpace(outcomes + " (" + humanize.Comma(j.Expired) + " expired)")
		}
		jobs = append(jobs, []string{
			j.Name, string(j.Phase), humanize.Comma(j.Done) + " of " + humanize.Comma(j.Total), rateText(j.Rate) + "/s", timeLeftText(j), outcomes,
		})
		if len(j.PausedSites) > 0 {
			notes = append(notes, "job "+j.Name+" is paused on "+strings.Join(j.PausedSites, ", "))
		}
		if len(j.CancelledSites) > 0 {
			notes = append(notes, "job "+j.Name+" is cancelled on "+strings.Join(j.CancelledSites, ", "))
		}
		omissions = append(omissions, omissionRows(j)...)
		for _, f := range j.Failures {
			example := ""
			if len(f.Samples) > 0 {
				example = fmt.Sprintf("%.70s: %.90s", f.Samples[0].URL, f.Samples[0].Message)
			}
			failures = append(failures, []string{string(f.Kind), j.Name, humanize.Comma(f.Count), example})
		}
	}
	for _, w := range status.Workers {
		role := strings.Join(w.Downloaders, ", ")
		if w.Draining {
			role += " (draining)"
		} else if w.Fenced != "" {
			role += " (takes no work: " + w.Fenced + ")"
		}
		for _, f := range w.Fetching[:min(len(w.Fetching), shownFetches)] {
			fetches = append(fetches, []string{fmt.Sprintf("%.100s", f.URL), f.Job, durationText(f.Seconds), w.ID})
		}
		workers = append(workers, []string{
			w.ID, w.Host, durationText(time.Since(w.Started).Seconds()), fmt.Sprint(w.Fetches, " of ", w.Slots), humanize.Comma(w.Results), role,
		})
	}
	sections := []string{
		cmp.Or(s.table("JOB\tSTATE\tDONE\tRATE\tLEFT\tOUTCOMES", jobs), "No jobs.\n"),
		s.table("FAILURE\tJOB\tCOUNT\tFOR EXAMPLE", failures),
		s.table("FAILING SITE\tJOB\tCAUSE\tCOUNT\tFOR EXAMPLE", failing),
		s.table("NOT FOLLOWED\tJOB\tCOUNT\tFOR EXAMPLE", omissions),
		s.table("SITE\tDONE\tBACKLOG\tRATE\tRESPONSE\tAT LEAST\tWHY IT WAITS", siteRows(status.Sites)),
		cmp.Or(s.table("WORKER\tHOST\tUP\tFETCHING\tRESULTS\tDOWNLOADERS", workers), "No workers.\n"),
		s.table("FETCHING NOW\tJOB\tFOR\tWORKER", fetches),
	}
	if len(status.PausedSites) > 0 {
		sections = append(sections, "Paused sites: "+cli.Plain(strings.Join(status.PausedSites, ", "))+"\n")
	}
	for _, notice := range slices.Concat(status.Notices, notes) {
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
