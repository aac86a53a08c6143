package seeder

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/fetchpoint/fetchpoint/pkg/client"
)

// advice says, for each reason that a link is left out, what it means and which flag changes that.
var advice = map[string]string{
	"scope":       "on other sites, or above the seed with --no-parent; --subdomains and --any-site widen the crawl",
	"pattern":     "ruled out by --include or --exclude",
	"logout":      "they would end the session",
	"nofollow":    "marked nofollow; --nofollow ignore follows them",
	"depth":       "past --depth",
	"site_budget": "past --max-pages-per-site",
	"budget":      "past --max-pages",
	"no_links":    "there are none in the HTML; if scripts make them, use --downloader auto, or script",
}

const shownUnreached = 20

func countText(t client.Tally) string {
	if t.More {
		return "over " + humanize.Comma(t.Count)
	}
	return humanize.Comma(t.Count)
}

func examplesText(t client.Tally) string {
	if len(t.Examples) == 0 {
		return ""
	}
	return fmt.Sprintf(", such as %.200s", t.Examples[0])
}

// tellOmissions says what a crawl has left out. What the user is unlikely to have meant is said even to one who asked for quiet.
func (c *console) tellOmissions(report *client.CrawlReport) {
	for _, t := range report.LeftOut {
		tell := c.say
		if strings.HasSuffix(t.Reason, "budget") {
			tell = c.warn
		}
		tell("not followed (%s): %s%s: %s", t.Reason, countText(t), examplesText(t), advice[t.Reason])
	}
	for _, t := range report.IdleSeeds {
		c.warn("no link was followed from %s%s: %s", counted(t.Count, "seed"), examplesText(t), advice[t.Reason])
	}
	if len(report.Unreached) == 0 {
		return
	}
	c.warn("%s of the earlier run not reached this time:", counted(int64(len(report.Unreached)), "page"))
	for _, url := range report.Unreached[:min(len(report.Unreached), shownUnreached)] {
		c.warn("  %s", url)
	}
	if more := len(report.Unreached) - shownUnreached; more > 0 {
		c.warn("  and %s more", humanize.Comma(int64(more)))
	}
}

// omissionRows are a job's lines in the table of what is not followed.
func omissionRows(job *client.JobStatus) (rows [][]string) {
	for i, t := range slices.Concat(job.LeftOut, job.IdleSeeds) {
		reason := t.Reason
		if i >= len(job.LeftOut) {
			reason = "any link of a seed (" + reason + ")"
		}
		rows = append(rows, []string{reason, job.Name, countText(t), fmt.Sprintf("%.120s", strings.Join(t.Examples[:min(len(t.Examples), 1)], ""))})
	}
	return rows
}
