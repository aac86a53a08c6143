package input

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// maxColumns is as many as a spreadsheet has.
const maxColumns = 16384

var (
	errOpenQuote    = errors.New("a quote opens here and never closes")
	errMaybeComment = errors.New("this may be a comment or a row: put a space after the #, or quotes around the cell")
	errManyColumns  = fmt.Errorf("the row has more than %d cells", maxColumns)
)

// table turns rows into items.
type table struct {
	delimiter byte
	urlColumn int
	// header is nil if the table has none. Its cells, made unique, are the keys of meta.
	header, keys []string

	cells  []string
	packed bytes.Buffer
}

func newTable(delimiter byte, header []string, urlColumn int) *table {
	t := &table{delimiter: delimiter, urlColumn: urlColumn, header: header}
	taken := map[string]bool{}
	for i, key := range header {
		if key == "" {
			key = numberedKey(i)
		}
		for taken[key] {
			key += "_" + strconv.Itoa(i+1)
		}
		t.keys, taken[key] = append(t.keys, key), true
	}
	return t
}

func numberedKey(column int) string { return "column_" + strconv.Itoa(column+1) }

// row reads the row that starts on l. It reports false for a comment or a repeated header.
func (s *textSource) row(l line) (it item, ok bool, err error) {
	t := s.table
	var open bool
	t.cells, open = splitCells(t.cells[:0], l.text, t.delimiter)
	if text := trimSpace(l.text); isComment(text) {
		if t.urlColumn == 0 || text[0] != '#' || strings.HasPrefix(text, "# ") || !isURL(t.cell(t.urlColumn)) {
			return item{}, false, nil
		}
		return item{line: l.number, raw: t.cell(t.urlColumn), fault: errMaybeComment}, true, nil
	}
	if open {
		var closed bool
		if l, closed, err = s.joinRow(l, t.delimiter); !closed {
			return item{line: l.number, raw: l.text, fault: errOpenQuote}, true, err
		}
		t.cells, _ = splitCells(t.cells[:0], l.text, t.delimiter)
	}
	if slices.Equal(t.cells, t.header) {
		return item{}, false, nil
	}
	it = item{line: l.number, raw: t.cell(t.urlColumn)}
	switch width := usedWidth(t.cells); {
	case !utf8.ValidString(l.text):
		it.fault = errNotUTF8
	case width > maxColumns:
		it.fault = errManyColumns
	case t.header != nil && width > len(t.header):
		it.raw = l.text
		it.fault = fmt.Errorf("the row has %d cells and the header %d: put quotes around a cell that holds %q",
			width, len(t.header), t.delimiter)
	default:
		it.meta = t.meta()
		if it.raw == "" {
			it.raw, it.fault = l.text, fmt.Errorf("column %d, which holds the URLs, is empty", t.urlColumn+1)
		}
	}
	return it, true, nil
}

func (t *table) cell(column int) string {
	if column < len(t.cells) {
		return t.cells[column]
	}
	return ""
}

func usedWidth(cells []string) int {
	width := len(cells)
	for width > 0 && cells[width-1] == "" {
		width--
	}
	return width
}

// meta maps the other columns' names to their cells. A column without a name counts only where it is filled.
func (t *table) meta() task.Value {
	width := max(len(t.header), len(t.cells))
	kept := func(column int) bool {
		return column != t.urlColumn && (t.cell(column) != "" || column < len(t.header) && t.header[column] != "")
	}
	count := 0
	for column := range width {
		if kept(column) {
			count++
		}
	}
	if count == 0 {
		return nil
	}
	e := msgpack.GetEncoder()
	defer msgpack.PutEncoder(e)
	t.packed.Reset()
	e.Reset(&t.packed)
	_ = e.EncodeMapLen(count) // writing to a buffer cannot fail
	for column := range width {
		if !kept(column) {
			continue
		}
		for len(t.keys) <= column {
			t.keys = append(t.keys, numberedKey(len(t.keys)))
		}
		_ = e.EncodeString(t.keys[column])
		_ = e.EncodeString(t.cell(column))
	}
	return bytes.Clone(t.packed.Bytes())
}
