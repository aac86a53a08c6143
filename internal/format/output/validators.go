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

	"github.com/fetchpoint/fetchpoint/internal/format/plaintext"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// earlier holds the fields of a result that --since needs.
type earlier struct {
	Version int          `json:"v"`
	URL     string       `json:"url"`
	Outcome task.Outcome `json:"outcome"`
	task.Validators
}

var errNotResults = errors.New("not results in the jsonl, msgpack or csv format")

// ReadValidators yields the URL, as its task spelt it, and the validators of each ok or not_modified
// result in a file or files folder, in order. The content tells the format. Bodies are never held.
func ReadValidators(path string, yield func(url string, v task.Validators) error) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, indexName)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	next, err := openResults(file)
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
		case r.Outcome.Success() && r.Validators != task.Validators{}:
			if err := yield(r.URL, r.Validators); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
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
		return earlier{URL: cell("url"), Outcome: task.Outcome(strings.ToLower(strings.TrimSpace(cell("outcome")))), Validators: task.Validators{
			ETag: cell("etag"), LastModified: cell("last_modified"), Digest: cell("digest"),
		}}, err
	}, nil
}
