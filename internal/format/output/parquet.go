package output

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// rowGroupBytes of text and bodies end a row group, which is all that is held in memory.
const rowGroupBytes = 32 << 20

// parquetFormat can be read only once end has written its footer.
type parquetFormat struct {
	writer *parquet.GenericWriter[*row]
	// grouped is about the size of the rows that are held, which may reach limit.
	grouped, limit int64
}

func newParquet(rotateSize int64) *parquetFormat {
	if rotateSize > 0 { // a file's size is known only between row groups
		return &parquetFormat{limit: min(rowGroupBytes, rotateSize/2)}
	}
	return &parquetFormat{limit: rowGroupBytes}
}

func (f *parquetFormat) begin(w io.Writer) error {
	f.writer = parquet.NewGenericWriter[*row](w, parquet.Compression(&parquet.Zstd), parquet.WriteBufferSize(0),
		// Without these, whole pages would be copied into the footer as each column's least and greatest.
		parquet.DataPageStatistics(false), parquet.SkipPageBounds("text"), parquet.SkipPageBounds("body"), parquet.SkipPageBounds("screenshot"),
		parquet.SkipPageBounds("extracted", "text"), parquet.SkipPageBounds("extracted", "markdown"))
	return nil
}

func (f *parquetFormat) write(_ io.Writer, r *task.FetchResult) error {
	w, err := rowOf(r)
	if err != nil {
		return err
	}
	const usualHead = 512
	f.grouped += usualHead + int64(len(w.Meta)+len(w.Body)+len(w.Screenshot))
	if w.Text != nil {
		f.grouped += int64(len(*w.Text))
	}
	if e := w.Extracted; e != nil {
		f.grouped += int64(len(e.Text) + len(e.Markdown) + 64*len(e.Links))
	}
	if _, err = f.writer.Write([]*row{w}); err == nil && f.grouped >= f.limit {
		f.grouped, err = 0, f.writer.Flush()
	}
	if err != nil {
		return outputError{err}
	}
	return nil
}

func (f *parquetFormat) end() error { return f.writer.Close() }
func (*parquetFormat) close() error { return nil }

func isParquet(file io.ReaderAt) bool {
	start := make([]byte, 4)
	_, err := file.ReadAt(start, 0)
	return err == nil && string(start) == "PAR1"
}

// parquetResults reads no column but those of a Capture.
func parquetResults(file *os.File) (next func() (earlier, error), _ error) {
	type columns struct {
		URL          string    `parquet:"url,optional"`
		FinalURL     string    `parquet:"final_url,optional"`
		Outcome      string    `parquet:"outcome,optional"`
		ETag         string    `parquet:"etag,optional"`
		LastModified string    `parquet:"last_modified,optional"`
		Digest       string    `parquet:"digest,optional"`
		Snapshot     string    `parquet:"snapshot,optional"`
		Parent       string    `parquet:"parent,optional"`
		FetchedAt    time.Time `parquet:"fetched_at,optional,timestamp(microsecond)"`
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	opened, err := parquet.OpenFile(file, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	if _, has := opened.Schema().Lookup("outcome"); !has {
		return nil, errNotResults
	}
	if _, err := parquet.Convert(parquet.SchemaOf(columns{}), opened.Schema()); err != nil { // or the reader would panic
		return nil, errors.Join(errNotResults, err)
	}
	reader, rows := parquet.NewGenericReader[columns](opened), make([]columns, 1)
	return func() (earlier, error) {
		rows[0] = columns{}
		if count, err := reader.Read(rows); count == 0 {
			return earlier{}, err
		}
		c := &rows[0]
		return earlier{
			URL: c.URL, FinalURL: c.FinalURL, Outcome: task.Outcome(c.Outcome), Parent: c.Parent, FetchedAt: c.FetchedAt,
			Validators: task.Validators{ETag: c.ETag, LastModified: c.LastModified, Digest: c.Digest, Snapshot: c.Snapshot},
		}, nil
	}, nil
}
