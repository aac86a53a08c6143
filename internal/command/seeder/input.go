package seeder

import (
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
	headers, bodies  []string
	crawl            task.Crawl
	since, notBefore string
	dryRun           bool
}

func (in *inputFlags) define(cmd *cobra.Command) {
	f, t := cmd.Flags(), &in.Template
	f.StringVar(&in.Column, "column", "", "`NAME` or number of a table's URL column")
	f.BoolVar(&in.Unique, "unique", false, "drop tasks that repeat an earlier one")
	f.BoolVar(&in.Sitemap, "sitemap", false, "the URLs are sitemaps or feeds: fetch their entries too")
	f.StringVarP(&t.Method, "request", "X", "", "HTTP `METHOD`")
	f.StringArrayVarP(&in.headers, "header", "H", nil, "header, as `'Name: value'` (repeatable)")
	f.StringArrayVarP(&in.bodies, "body", "d", nil, "request body, as `TEXT` or @FILE; a form unless -H gives a Content-Type")
	f.BoolVar(&t.Idempotent, "idempotent", false, "a POST or PATCH may be sent more than once")
	f.StringVar(&t.Downloader, "downloader", "", "`NAME` of the downloader: http, script, browser or webdriver")
	f.IntVar(&t.Priority, "priority", 0, "higher goes first, from -1000 to 1000")
	f.StringVar(&in.notBefore, "not-before", "", "`TIME` to wait for, as 2030-01-31T06:00:00Z or 90m")
	f.IntVar(&in.crawl.Depth, "depth", 0, "follow links, up to `N` from a seed")
	f.IntVar(&in.crawl.MaxPages, "max-pages", task.DefaultMaxPages, "most URLs in a crawl")
	f.StringArrayVar(&in.crawl.Include, "include", nil, "follow only links that match this `REGEXP` (repeatable)")
	f.StringArrayVar(&in.crawl.Exclude, "exclude", nil, "follow no link that matches this `REGEXP` (repeatable)")
	f.BoolVar(&in.crawl.Assets, "assets", false, "also fetch pages' images, scripts and style sheets")
	f.BoolVar(&in.crawl.AnySite, "any-site", false, "follow links to other sites too")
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
	if err := in.readBody(); err != nil {
		return err
	}
	if in.crawl.Depth < 0 || in.crawl.MaxPages < 1 {
		return errors.New("--depth cannot be negative, and --max-pages is at least 1")
	}
	if in.crawl.Depth > 0 || in.crawl.Assets {
		t.Crawl = &in.crawl
	}
	for _, name := range []string{"max-pages", "include", "exclude", "any-site"} {
		if t.Crawl == nil && cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is for a crawl: add --depth", name)
		}
	}
	probe := *t
	probe.URL = "http://host.invalid/"
	_, err := probe.Validate()
	return err
}

// source applies --not-before, which is kept out of the reader's fingerprint as it can be relative.
func (in *inputFlags) source(reader *input.Reader) (client.Source, error) {
	if in.notBefore == "" {
		return reader, nil
	}
	at, err := time.Parse(time.RFC3339, in.notBefore)
	if wait, notDuration := parseAge(in.notBefore); notDuration == nil {
		at, err = time.Now().Add(wait).Truncate(time.Second).Add(time.Second), nil
	}
	if err != nil {
		return nil, cli.Usagef("write --not-before as a time with its zone, such as 2030-01-31T06:00:00Z, or as a wait, such as 90m")
	}
	return client.SourceFunc(func() (*task.Task, error) {
		t, err := reader.Next()
		if err == nil && t.NotBefore.IsZero() {
			t.NotBefore = at
		}
		return t, err
	}), nil
}

func (s *seeder) addOptions(ctx context.Context, c *client.Client, in *inputFlags, reader *input.Reader) (client.AddOptions, error) {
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
	var err error
	if in.since != "" {
		options.Since, err = loadBaseline(ctx, c, in.since)
	}
	return options, err
}

func loadBaseline(ctx context.Context, c *client.Client, since string) (*client.Baseline, error) {
	if _, err := os.Stat(since); err == nil {
		baseline := new(client.Baseline)
		return baseline, cli.Usage(output.ReadValidators(since, func(url string, validators task.Validators) error {
			baseline.Note(url, validators)
			return nil
		}))
	}
	if broker.CheckJobName(since) == nil {
		if baseline, err := c.Baseline(ctx, since); !errors.Is(err, client.ErrNoJob) {
			return baseline, err
		}
	}
	return nil, cli.Usagef("--since %s: there is no such file or job (an embedded job is kept only with --data)", since)
}
