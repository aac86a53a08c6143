package output

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// csvColumns gets new columns only at its end, so that readers can rely on their positions.
var csvColumns = []string{
	"id", "job", "url", "final_url", "outcome", "status", "error_kind", "error_message", "content_type", "charset", "size",
	"etag", "last_modified", "digest", "changed", "attempts", "redirects", "moved_to", "depth", "parent", "round",
	"fetched_at", "total_ms", "meta", "downloader", "script_errors", "script_lacks", "snapshot", "extracted",
}

type csvFormat struct{ extracted Columns }

func (f csvFormat) begin(w io.Writer) error { return writeRow(w, f.extracted.header()) }
func (csvFormat) close() error              { return nil }

func (f csvFormat) write(w io.Writer, r *task.FetchResult) error {
	var cause task.Error
	var page task.Page
	var changed, fetchedAt string
	if r.Error != nil {
		cause = *r.Error
	}
	if r.Page != nil {
		page = *r.Page
	}
	if r.Changed != nil {
		changed = strconv.FormatBool(*r.Changed)
	}
	if !r.FetchedAt.IsZero() {
		fetchedAt = r.FetchedAt.UTC().Format(time.RFC3339)
	}
	row := []string{
		r.ID, r.Job, r.URL, r.FinalURL, string(r.Outcome), strconv.Itoa(r.Status), string(cause.Kind), cause.Message,
		page.ContentType, page.Charset, strconv.FormatInt(page.Size, 10), r.ETag, r.LastModified, r.Digest, changed,
		strconv.Itoa(r.Attempts), strconv.Itoa(len(r.Redirects)), r.MovedTo, strconv.Itoa(r.Depth), r.Parent,
		strconv.Itoa(r.Round), fetchedAt, strconv.FormatFloat(r.Timing.Total, 'f', 1, 64), jsonText(r.Meta),
		r.Downloader, strings.Join(r.ScriptErrors, "\n"), strings.Join(r.ScriptLacks, " "), r.Snapshot,
	}
	extracted, err := f.extracted.cells(r.Extracted)
	if err != nil {
		return err
	}
	row = append(row, extracted...)
	return writeRow(w, row)
}

func writeRow(w io.Writer, cells []string) error {
	for i, cell := range cells {
		cells[i] = guardCell(strings.ToValidUTF8(cell, "\ufffd"))
	}
	return csv.NewWriter(w).WriteAll([][]string{cells})
}

// guardCell puts an apostrophe before what a spreadsheet would run as a formula. One that is
// there already gets another, so that dropping a first apostrophe always restores the cell.
func guardCell(cell string) string {
	if first, _ := utf8.DecodeRuneInString(strings.TrimLeft(cell, " ")); strings.ContainsRune("=+-@\t\r\n'＝＋－＠", first) {
		return "'" + cell
	}
	return cell
}

func unguardCell(cell string) string { return strings.TrimPrefix(cell, "'") }
