package seeder

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/fetchpoint/fetchpoint/internal/format/output"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// extractionTally counts what extraction has and has not found.
type extractionTally struct {
	compared, changed, failed int64
	// unmatched counts pages by field.
	unmatched map[string]int64
}

// add reports whether the result is the first that could not be extracted.
func (t *extractionTally) add(r *task.FetchResult) (firstFailure bool) {
	if r.Changed != nil {
		if t.compared++; *r.Changed {
			t.changed++
		}
	}
	for _, name := range r.Extracted.Unmatched() {
		const mostNames = 1000
		if t.unmatched == nil {
			t.unmatched = map[string]int64{}
		}
		if len(t.unmatched) < mostNames || t.unmatched[name] > 0 {
			t.unmatched[name]++
		}
	}
	if r.Extracted == nil || r.Extracted.Error == "" {
		return false
	}
	t.failed++
	return t.failed == 1
}

// summary continues the line that counts the outcomes.
func (t *extractionTally) summary() (text string) {
	if t.compared > 0 {
		text = fmt.Sprintf("; %s of %s changed", humanize.Comma(t.changed), humanize.Comma(t.compared))
	}
	for _, name := range slices.Sorted(maps.Keys(t.unmatched)) {
		text += fmt.Sprintf("; %s matched nothing on %s", name, counted(t.unmatched[name], "page"))
	}
	if t.failed > 0 {
		text += fmt.Sprintf("; %s with extracted.error", counted(t.failed, "page"))
	}
	return text
}

// columns are those of the flags, in their order.
func (in *inputFlags) columns() output.Columns {
	return output.Columns{Parts: in.Template.Extract, Fields: in.fieldNames}
}

// sampleColumns gives a column to all that a job's first results have.
func sampleColumns(ctx context.Context, c *client.Client, job string) (columns output.Columns) {
	options := client.ScanOptions{Filter: client.Filter{Outcomes: []task.Outcome{task.OK, task.NotModified}}, Limit: 200}
	_ = c.Scan(ctx, job, options, func(_ client.Cursor, r *task.FetchResult) error { // reading the job reports its errors
		columns.Cover(r.Extracted)
		return nil
	})
	return columns
}
