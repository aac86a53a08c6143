package input

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/xuri/excelize/v2"

	"github.com/fetchpoint/fetchpoint/internal/format/plaintext"
)

// A workbook is held in memory as it is stored, and its sheets go to temporary files.
const (
	maxWorkbookBytes = 256 << 20
	maxUnpackedBytes = 4 << 30
)

// openWorkbook reads an .xlsx file's sheet as a CSV file of the cells as they are shown.
func openWorkbook(content io.Reader, file io.Closer, column string) (source, error) {
	stored := &io.LimitedReader{R: content, N: maxWorkbookBytes}
	book, err := excelize.OpenReader(stored, excelize.Options{UnzipSizeLimit: maxUnpackedBytes})
	if stored.N == 0 {
		return nil, fmt.Errorf("a workbook may have up to %d MiB: save it as CSV", maxWorkbookBytes>>20)
	} else if err != nil {
		return nil, fmt.Errorf("%w (%w)", errBinary, err)
	}
	sheet := &sheetText{book: book, file: file}
	name, err := chooseSheet(book)
	if err == nil {
		sheet.rows, err = book.Rows(name)
	}
	if err != nil {
		return nil, errors.Join(err, book.Close())
	}
	return &textSource{lines: plaintext.NewLines(bufio.NewReader(sheet), MaxLineBytes), file: sheet, column: column, namedDelimiter: ','}, nil
}

// chooseSheet returns the one visible sheet that has URLs near its top, or else the first.
func chooseSheet(book *excelize.File) (string, error) {
	var withURLs []string
	for _, name := range book.GetSheetList() {
		if visible, _ := book.GetSheetVisible(name); visible && hasURLs(book, name) {
			withURLs = append(withURLs, name)
		}
	}
	switch {
	case len(withURLs) > 1:
		return "", fmt.Errorf("the sheets %.40q all hold URLs: hide the others, or save the one that you mean as CSV", withURLs)
	case len(withURLs) == 1:
		return withURLs[0], nil
	case book.SheetCount == 0:
		return "", errBinary
	}
	return book.GetSheetName(0), nil
}

func hasURLs(book *excelize.File, sheet string) bool {
	rows, err := book.Rows(sheet)
	if err != nil {
		return false
	}
	defer rows.Close()
	for range maxPreamble {
		if !rows.Next() {
			break
		}
		if cells, _ := rows.Columns(); slices.ContainsFunc(cells, isURL) {
			return true
		}
	}
	return false
}

// sheetText writes a sheet's rows as they are read.
type sheetText struct {
	book *excelize.File
	rows *excelize.Rows
	file io.Closer
	text bytes.Buffer
}

func (s *sheetText) Read(p []byte) (int, error) {
	for s.text.Len() == 0 {
		if !s.rows.Next() {
			return 0, cmp.Or(s.rows.Error(), io.EOF)
		}
		cells, err := s.rows.Columns()
		if err != nil {
			return 0, err
		}
		if err := csv.NewWriter(&s.text).WriteAll([][]string{cells}); err != nil {
			return 0, err
		}
	}
	return s.text.Read(p)
}

func (s *sheetText) Close() error { return errors.Join(s.rows.Close(), s.book.Close(), s.file.Close()) }
