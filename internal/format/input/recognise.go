package input

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxPreamble bounds the lines without a URL that may be titles or a header.
const maxPreamble = 50

var (
	// urlHeadings are names that mark the URL column whatever its first cell holds, the surest first.
	urlHeadings = []*regexp.Regexp{
		regexp.MustCompile(`(?i)^urls?$`),
		regexp.MustCompile(`(?i)^(uri|link|href|loc|web ?site)s?$`),
	}
	// listHeading matches the heading of a lone column. Its group is a word in front, as in "Product URL".
	listHeading = regexp.MustCompile(`(?i)^(\pL+[ _-])?(?:(?:ur[li]|link|href|loc|(?:web)?site|domain|host|page)s?|address)$`)
	wholeJSON   = regexp.MustCompile(`^(\{$|\[\s*($|[{"\]]))`)

	errBinary = errors.New("this is not a text file. Save a spreadsheet as .xlsx or CSV, unpack an archive, " +
		"and save UTF-16 with a byte order mark")
	errWholeJSON = errors.New("JSON that spans lines must be the whole file: an array of URLs or tasks")
)

// recognise reads up to the header or the first URL, and puts back all but the header and the titles above it.
func (s *textSource) recognise() error {
	var preamble []line
	for len(preamble) < maxPreamble {
		l, err := s.take()
		text := trimSpace(l.text)
		switch {
		case errors.Is(err, io.EOF):
			return s.recogniseWithoutURL(preamble)
		case err != nil:
			return err
		case strings.Contains(text, "\x00") && len(preamble) == 0:
			return errBinary
		case wholeJSON.MatchString(text):
			return fmt.Errorf("line %d: %w", l.number, errWholeJSON)
		case isBlank(text), isComment(text) && !isNumberHeading(text):
			continue
		case text[0] == '{' || l.cut:
			s.putBack(append(preamble, l)...)
			return nil
		}
		if l, err = s.wholeRow(l); err != nil {
			return err
		}
		if found, err := s.recogniseAt(l, preamble); found || err != nil {
			return err
		}
		preamble = append(preamble, l)
	}
	return s.recogniseWithoutURL(preamble)
}

// isNumberHeading is true of a header whose first column is called "#".
func isNumberHeading(text string) bool {
	return len(text) > 1 && text[0] == '#' && isDelimiter(rune(text[1]))
}

func (s *textSource) wholeRow(l line) (line, error) {
	for _, delimiter := range []byte(delimiters) {
		if cells, open := splitCells(nil, l.text, delimiter); open && (len(cells) > 0 || s.namedDelimiter != 0) {
			if row, closed, err := s.joinRow(l, delimiter); closed || err != nil {
				return row, err
			}
		}
	}
	return l, nil
}

// recogniseAt decides the layout if l is a header that names the URL column, or the first line with a URL.
func (s *textSource) recogniseAt(l line, preamble []line) (found bool, err error) {
	var row []string
	var header candidateHeader
	var delimiter byte
	for _, d := range []byte(delimiters) {
		cells, _ := splitCells(nil, l.text, d)
		if len(cells) < 2 || len(cells) > maxColumns || !slices.ContainsFunc(cells, isURL) {
			continue
		}
		// A delimiter that the header shares beats one that only gives more cells.
		above := findHeader(preamble, d)
		if above.filled > header.filled || above.filled == header.filled && len(cells) > len(row) {
			row, header, delimiter = cells, above, d
		}
	}
	alone := isURL(withoutComment(trimSpace(l.text)))
	if row == nil && !alone {
		return s.recogniseHeader(l)
	}
	last := len(preamble) - 1
	headed := last >= 0 && s.headsList(preamble[last].text)
	isList := row == nil || alone && (headed || header.cells == nil && s.namedDelimiter == 0 && s.column == "")
	switch {
	case isList && headed:
		s.putBack(l)
	case isList:
		s.putBack(append(preamble, l)...)
		if s.namedDelimiter != 0 {
			s.table = newTable(s.namedDelimiter, nil, 0)
		}
	default:
		column, err := s.findColumn(header.cells, row)
		if err != nil {
			return false, fmt.Errorf("line %d: %w", l.number, err)
		}
		s.putBack(append(preamble[header.below:], l)...)
		return true, s.startTable(delimiter, header.cells, column)
	}
	return true, nil
}

func (s *textSource) headsList(text string) bool {
	heading := listHeading.FindStringSubmatch(trimURL(text))
	// Outside a table, a heading of two words could as well be a bad line, which must be reported, not skipped.
	return heading != nil && (heading[1] == "" || s.namedDelimiter != 0) || s.column != "" && strings.EqualFold(trimURL(text), s.column)
}

func (s *textSource) recogniseHeader(l line) (found bool, err error) {
	var header []string
	var delimiter byte
	for _, d := range []byte(delimiters) {
		if cells, _ := splitCells(nil, l.text, d); filled(cells) > max(1, filled(header)) && len(cells) <= maxColumns {
			header, delimiter = cells, d
		}
	}
	named := s.namedColumns(header)
	if len(named) != 1 {
		return false, nil
	}
	return true, s.startTable(delimiter, header, named[0])
}

func (s *textSource) startTable(delimiter byte, header []string, urlColumn int) error {
	if !utf8.ValidString(strings.Join(header, " ")) {
		return fmt.Errorf("in the header, %w", errNotUTF8)
	}
	s.table = newTable(delimiter, header, urlColumn)
	return nil
}

func (s *textSource) recogniseWithoutURL(preamble []line) error {
	switch {
	case len(preamble) == 0, len(preamble) == 1 && slices.ContainsFunc(strings.FieldsFunc(preamble[0].text, isDelimiter), s.headsList):
		return nil
	case s.column != "":
		return fmt.Errorf("no header up to line %d has one column named %q", preamble[len(preamble)-1].number, s.column)
	case s.namedDelimiter != 0:
		return fmt.Errorf("no column up to line %d holds a URL: name it with --column", preamble[len(preamble)-1].number)
	}
	s.putBack(preamble...)
	return nil
}

func isDelimiter(c rune) bool { return strings.ContainsRune(delimiters, c) }

type candidateHeader struct {
	cells []string
	// filled counts the names in it, and below is the index of the line under it.
	filled, below int
}

// findHeader picks the first of the fullest lines: titles above a header have fewer cells, and so have rows that lack their URL.
func findHeader(preamble []line, delimiter byte) (best candidateHeader) {
	for i, l := range preamble {
		if cells, _ := splitCells(nil, l.text, delimiter); len(cells) > 1 && len(cells) <= maxColumns && filled(cells) > best.filled {
			best = candidateHeader{cells, filled(cells), i + 1}
		}
	}
	return best
}

func filled(cells []string) int {
	return len(columnsWhere(cells, func(cell string) bool { return cell != "" }))
}

func columnsWhere(cells []string, match func(string) bool) (columns []int) {
	for i, cell := range cells {
		if match(cell) {
			columns = append(columns, i)
		}
	}
	return columns
}

func (s *textSource) namedColumns(header []string) (columns []int) {
	if s.column != "" {
		return columnsWhere(header, func(name string) bool { return strings.EqualFold(name, trimSpace(s.column)) })
	}
	for _, heading := range urlHeadings {
		if columns = columnsWhere(header, heading.MatchString); columns != nil {
			break
		}
	}
	return columns
}

func (s *textSource) findColumn(header, row []string) (int, error) {
	columns := s.namedColumns(header)
	if columns == nil && s.column != "" {
		if number, err := strconv.Atoi(s.column); err == nil && 1 <= number && number <= max(len(header), len(row)) {
			return number - 1, nil
		}
		if header == nil {
			return 0, fmt.Errorf("there is no header, so --column takes a number from 1 to %d", len(row))
		}
		return 0, fmt.Errorf("there is no column %q among %.40q", s.column, header[:min(len(header), 30)])
	}
	if columns == nil {
		columns = columnsWhere(row, func(cell string) bool { return hasScheme(trimURL(cell)) && isURL(cell) })
	}
	if columns == nil {
		columns = columnsWhere(row, isURL)
	}
	if len(columns) == 1 {
		return columns[0], nil
	}
	describe := func(column int) string {
		if column < len(header) {
			return fmt.Sprintf("%d (%.40q)", column+1, header[column])
		}
		return strconv.Itoa(column + 1)
	}
	return 0, fmt.Errorf("columns %s and %s both hold URLs: choose one with --column", describe(columns[0]), describe(columns[1]))
}
