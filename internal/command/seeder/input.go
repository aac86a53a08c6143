package seeder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/format/input"
	"github.com/fetchpoint/fetchpoint/internal/format/output"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// shownRejections bounds the messages about bad lines. Each still gets its result.
const shownRejections = 100

const noInput = "the input holds no URLs"

// inputFlags say what to queue.
type inputFlags struct {
	input.Options
	headers, bodies           []string
	parts, fields, fieldNames []string
	crawl                     task.Crawl
	nofollow                  string
	since, notBefore          string
	dryRun                    bool
	// budgetSet says that --max-pages was given.
	budgetSet bool
}

func (in *inputFlags) define(cmd *cobra.Command) {
	f, t := cmd.Flags(), &in.Template
	f.StringVar(&in.Column, "column", "", "`NAME` or number of a table's URL column")
	f.BoolVar(&in.Unique, "unique", false, "drop tasks that repeat an earlier one")
	f.BoolVar(&in.Sitemap, "sitemap", false, "the URLs are sitemaps, feeds, or sites whose sitemaps to find: fetch their entries too")
	f.StringVarP(&t.Method, "request", "X", "", "HTTP `METHOD`")
	f.StringArrayVarP(&in.headers, "header", "H", nil, "header, as `'Name: value'` (repeatable)")
	f.StringArrayVarP(&in.bodies, "body", "d", nil, "request body, as `TEXT` or @FILE; a form unless -H gives a Content-Type")
	f.BoolVar(&t.Idempotent, "idempotent", false, "a POST or PATCH may be sent more than once")
	f.StringVar(&t.Downloader, "downloader", "", "`NAME` of the downloader: http, auto, script, browser or webdriver")
	f.IntVar(&t.Priority, "priority", 0, "higher goes first, from -1000 to 1000")
	f.StringVar(&in.notBefore, "not-before", "", "`TIME` to wait for, as 2030-01-31T06:00:00Z or 90m")
	f.IntVar(&in.crawl.Depth, "depth", 0, "follow links, up to `N` from a seed")
	f.IntVar(&in.crawl.MaxPages, "max-pages", task.DefaultMaxPages, "most URLs in a crawl, which the seeds' sites share")
	f.IntVar(&in.crawl.MaxPagesPerSite, "max-pages-per-site", 0, "most pages of one site in a crawl, with their assets")
	f.StringArrayVar(&in.crawl.Include, "include", nil, "follow only links that match this `REGEXP` (repeatable)")
	f.StringArrayVar(&in.crawl.Exclude, "exclude", nil, "follow no link that matches this `REGEXP` (repeatable)")
	f.BoolVar(&in.crawl.Assets, "assets", false, "also fetch pages' images, scripts and style sheets")
	f.BoolVar(&in.crawl.AnySite, "any-site", false, "follow links to other sites too")
	f.BoolVar(&in.crawl.Subdomains, "subdomains", false, "follow links to the subdomains of a seed's site too")
	f.BoolVar(&in.crawl.NoParent, "no-parent", false, "follow no link above a seed's folder")
	f.StringVar(&in.nofollow, "nofollow", "obey", "`obey` or ignore a page's request not to follow its links")
	f.StringVar(&in.crawl.Next, "next", "", "follow pages by `link` (rel=next), or by json:PATH to a URL or cursor in the body")
	f.StringVar(&in.crawl.NextParam, "next-param", "", "`NAME` of the query parameter that takes the cursor of --next")
	f.StringSliceVar(&in.parts, "extract", nil, "add the page's main content or links, and its title: `markdown`, text, links")
	f.StringArrayVar(&in.fields, "select", nil, "add a field, as `NAME=SELECTOR`: CSS[@attribute] or a JSON path; NAME[] takes all matches (repeatable)")
	f.StringArrayVar(&t.Ignore, "ignore", nil, "text that matches this `REGEXP` is no change for --since (repeatable)")
	completeWith(cmd, "extract", names(task.Contents))
	f.StringVar(&in.since, "since", "", "earlier `JOB` or results file, so that unchanged pages end as not_modified")
	f.BoolVar(&in.dryRun, "dry-run", false, "count the tasks by site and say how long the slowest will take; queue nothing")
}

// open checks the flags and the start of each input.
func (in *inputFlags) open(cmd *cobra.Command, args []string) (*input.Reader, error) {
	if len(args) == 0 {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			return nil, cli.Usagef("give URLs, files, or - to read standard input")
		}
		args = []string{"-"}
	}
	if slices.Contains(args, "-") && slices.Contains(in.bodies, "@-") {
		return nil, cli.Usagef("standard input cannot hold both the body and the URLs")
	}
	if err := in.completeTemplate(cmd); err != nil {
		return nil, cli.Usage(err)
	}
	in.Stdin = os.Stdin
	reader, err := input.Open(args, in.Options)
	return reader, cli.Usage(err)
}

func (in *inputFlags) completeTemplate(cmd *cobra.Command) error {
	t := &in.Template
	for _, header := range in.headers {
		name, value, ok := strings.Cut(header, ":")
		name = strings.TrimSpace(name)
		if !ok {
			return errors.New("write a header as -H 'Name: value'")
		}
		t.Headers.Set(name, append(t.Headers.Values(name), strings.TrimSpace(value))...)
	}
	if err := cmp.Or(in.readBody(), in.readExtraction()); err != nil {
		return err
	}
	if in.crawl.Depth < 0 || in.crawl.MaxPages < 1 {
		return errors.New("--depth cannot be negative, and --max-pages is at least 1")
	}
	if in.crawl.Depth > 0 || in.crawl.Assets || in.crawl.Next+in.crawl.NextParam != "" {
		t.Crawl = &in.crawl
	}
	if in.crawl.MaxPagesPerSite < 1 && cmd.Flags().Changed("max-pages-per-site") {
		return errors.New("--max-pages-per-site is at least 1")
	}
	if in.nofollow != "obey" && in.nofollow != "ignore" {
		return fmt.Errorf("--nofollow is obey or ignore, not %.40q", in.nofollow)
	}
	in.crawl.IgnoreNofollow, in.budgetSet = in.nofollow == "ignore", cmd.Flags().Changed("max-pages")
	for _, name := range []string{"max-pages", "max-pages-per-site", "include", "exclude", "any-site", "subdomains", "no-parent", "nofollow"} {
		if t.Crawl == nil && cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is for a crawl: add --depth or --next", name)
		}
	}
	probe := *t
	probe.URL = "http://host.invalid/"
	_, err := probe.Validate()
	return err
}

func (in *inputFlags) readExtraction() error {
	t := &in.Template
	for _, part := range in.parts {
		t.Extract = append(t.Extract, task.Content(strings.ToLower(strings.TrimSpace(part))))
	}
	for _, field := range in.fields {
		name, selector, ok := strings.Cut(field, "=")
		if name = strings.TrimSpace(name); !ok {
			return errors.New("write a field as --select NAME=SELECTOR, such as --select price=.price")
		} else if _, twice := t.Select[name]; twice {
			return fmt.Errorf("field %s is selected twice", name)
		}
		if t.Select == nil {
			t.Select = map[string]string{}
		}
		t.Select[name] = selector
		name, _ = task.FieldName(name)
		in.fieldNames = append(in.fieldNames, name)
	}
	return nil
}

// source applies --not-before, which is kept out of the reader's fingerprint as it can be relative.
func (in *inputFlags) source(reader *input.Reader) (client.Source, error) {
	if in.notBefore == "" {
		return readAhead(reader), nil
	}
	at, err := time.Parse(time.RFC3339, in.notBefore)
	if wait, notDuration := cli.ParseAge(in.notBefore); notDuration == nil {
		at, err = time.Now().Add(wait).Truncate(time.Second).Add(time.Second), nil
	}
	if err != nil {
		return nil, cli.Usagef("write --not-before as a time with its zone, such as 2030-01-31T06:00:00Z, or as a wait, such as 90m")
	}
	return readAhead(client.SourceFunc(func() (*task.Task, error) {
		t, err := reader.Next()
		if err == nil && t.NotBefore.IsZero() {
			t.NotBefore = at
		}
		return t, err
	})), nil
}

// addOptions also shows each page of the earlier run to earlier.
func (s *seeder) addOptions(ctx context.Context, c *client.Client, in *inputFlags, reader *input.Reader, earlier func(output.Capture)) (client.AddOptions, error) {
	rejected := 0
	options := client.AddOptions{
		Input: reader.Fingerprint() + " " + in.since + " " + in.notBefore,
		Rejected: func(reason string) {
			rejected++
			if rejected <= shownRejections {
				s.console.warn("%s", reason)
			} else if rejected == shownRejections+1 {
				s.console.warn("there are more such lines; each has a result with the outcome invalid")
			}
		},
		Resumed: func(queued int64) {
			s.console.say("resuming an interrupted run, which had queued %s", counted(queued, "task"))
		},
	}
	if in.since == "" {
		return options, nil
	}
	options.Since = new(client.Baseline)
	return options, readEarlier(ctx, c, in.since, func(page output.Capture) {
		options.Since.Note(page.URL, page.Validators)
		if page.Found {
			options.Since.NoteFound(page.URL)
		}
		earlier(page)
	})
}

// readEarlier visits the successful results of what --since names.
func readEarlier(ctx context.Context, c *client.Client, since string, visit func(output.Capture)) error {
	if _, err := os.Stat(since); err == nil {
		return cli.Usage(output.ReadCaptures(since, visit))
	}
	if broker.CheckJobName(since) == nil {
		err := c.Read(ctx, since, client.ReadOptions{Outcomes: []task.Outcome{task.OK, task.NotModified}}, func(r *task.FetchResult) error {
			visit(output.CaptureOf(r))
			return nil
		})
		if !errors.Is(err, client.ErrNoJob) {
			return err
		}
	}
	return cli.Usagef("--since %s: there is no such file or job (an embedded job is kept only with --data)", since)
}
