package output

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/format/plaintext"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Capture is what --since needs of a successful result.
type Capture struct {
	// URL is as its task spelt it.
	URL string
	task.Validators
	// Found is set unless the URL is known to have been in the input.
	Found bool
	// Original is the response that had the page's body. Any field of it may be unknown.
	Original Original
}

// Original identifies an archived response.
type Original struct {
	URL, RecordID, PayloadDigest string
	Date                         time.Time
}

// CaptureOf describes a successful result.
func CaptureOf(r *task.FetchResult) Capture {
	return earlier{URL: r.URL, FinalURL: r.FinalURL, Outcome: r.Outcome, Parent: r.Parent, FetchedAt: r.FetchedAt, Validators: r.Validators}.capture()
}

// earlier holds the fields of a stored result that a Capture needs.
type earlier struct {
	Version   int          `json:"v"`
	URL       string       `json:"url"`
	FinalURL  string       `json:"final_url"`
	Outcome   task.Outcome `json:"outcome"`
	Parent    string       `json:"parent"`
	FetchedAt time.Time    `json:"fetched_at"`
	task.Validators
	// original is known from an archive, and foreign is set if another program wrote that.
	original Original
	foreign  bool
}

func (r earlier) capture() Capture {
	c := Capture{URL: r.URL, Validators: r.Validators, Found: r.Parent != "" || r.foreign, Original: r.original}
	if c.Original.URL == "" && r.Outcome == task.OK {
		c.Original = Original{URL: r.FinalURL, Date: r.FetchedAt}
	}
	return c
}

var errNotResults = errors.New("not results in the jsonl, msgpack, csv, parquet, warc or wacz format")

// ReadCaptures visits each ok or not_modified result in a file or folder, in order. The content tells the format. Bodies are never held.
func ReadCaptures(path string, visit func(Capture)) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(filesFolder(path), indexName)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	next, err := openFile(file)
	for count := 1; err == nil; count++ {
		var r earlier
		r, err = next()
		switch {
		case errors.Is(err, io.EOF):
		case err != nil:
			err = fmt.Errorf("result %d: %w", count, err)
		case r.Version > task.WireVersion:
			err = fmt.Errorf("result %d has format version %d, and this program reads up to %d", count, r.Version, task.WireVersion)
		case r.Outcome == "":
			err = fmt.Errorf("record %d has no outcome: %w", count, errNotResults)
		case !slices.Contains(task.Outcomes, r.Outcome):
			err = fmt.Errorf("record %d has the unknown outcome %.40q", count, r.Outcome)
		case r.Outcome.Success():
			visit(r.capture())
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}

func openFile(file *os.File) (next func() (earlier, error), _ error) {
	if isParquet(file) {
		return parquetResults(file)
	}
	content, err := archivesOrSelf(file)
	if err != nil {
		return nil, err
	}
	return openResults(content)
}

// openResults returns a function that gives each result and then io.EOF.
func openResults(file io.Reader) (next func() (earlier, error), err error) {
	// No msgpack map starts like a byte order mark, so that format passes through unchanged.
	content, err := plaintext.Open(file)
	if err != nil {
		return nil, err
	}
	start, err := content.Peek(512)
	switch {
	case len(start) == 0:
		return nil, err
	case strings.HasPrefix(string(start), "WARC/"):
		return warcResults(content), nil
	case isMsgpackMap(start[0]):
		return msgpackResults(content), nil
	case strings.HasPrefix(strings.TrimSpace(string(start)), "{"):
		return jsonResults(content), nil
	}
	return csvResults(content, start)
}

func csvResults(content *bufio.Reader, start []byte) (func() (earlier, error), error) {
	rows := csv.NewReader(content)
	rows.ReuseRecord, rows.FieldsPerRecord = true, -1
	if first := strings.IndexAny(string(start), ",;\t"); first >= 0 {
		rows.Comma = rune(start[first]) // a spreadsheet may have saved it again
	}
	header, err := rows.Read()
	header = slices.Clone(header)
	for i, name := range header {
		if header[i] = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), " ", "_"); strings.Contains(header[i], "\r") {
			return nil, errors.New("its lines end in CR alone: save it with LF or CRLF")
		}
	}
	if err != nil || !slices.Contains(header, "url") || !slices.Contains(header, "outcome") {
		return nil, errNotResults
	}
	return func() (earlier, error) {
		row, err := rows.Read()
		for err == nil && !slices.ContainsFunc(row, func(cell string) bool { return strings.TrimSpace(cell) != "" }) {
			row, err = rows.Read()
		}
		if err == nil && len(row) != len(header) {
			err = fmt.Errorf("the row has %d cells and the header %d", len(row), len(header))
		}
		cell := func(name string) string {
			if column := slices.Index(header, name); column >= 0 && err == nil {
				return unguardCell(row[column])
			}
			return ""
		}
		fetchedAt, _ := time.Parse(time.RFC3339, cell("fetched_at")) // a spreadsheet may have changed it
		return earlier{
			URL: cell("url"), FinalURL: cell("final_url"), Parent: cell("parent"), FetchedAt: fetchedAt,
			Outcome:    task.Outcome(strings.ToLower(strings.TrimSpace(cell("outcome")))),
			Validators: task.Validators{ETag: cell("etag"), LastModified: cell("last_modified"), Digest: cell("digest"), Snapshot: cell("snapshot")},
		}, err
	}, nil
}
