package input

import (
	"errors"
	"io"
	"strings"
)

// delimiters are the separators that a table may have, the least likely to be mere text first.
const delimiters = "\t;,|"

// maxRowLines bounds how far an open quote is followed.
const maxRowLines = 1000

// splitCells cuts a row as RFC 4180 does, and trims each cell. Unlike encoding/csv it takes a quote that
// does not wrap a whole cell as text, but still reports a quote that never closes. It appends to cells.
func splitCells(cells []string, row string, delimiter byte) (_ []string, open bool) {
	for {
		end := strings.IndexByte(row, delimiter)
		if quoted, ok := strings.CutPrefix(strings.TrimLeft(row, " "), `"`); ok {
			content, after, closed := cutQuoted(quoted)
			if !closed {
				return cells, true
			}
			if endsCell(after, delimiter) {
				cells = append(cells, trimSpace(strings.ReplaceAll(content, `""`, `"`)))
				if after == "" {
					return cells, false
				}
				row = after[1:]
				continue
			}
		}
		if end < 0 {
			return append(cells, trimSpace(row)), false
		}
		cells, row = append(cells, trimSpace(row[:end])), row[end+1:]
	}
}

// cutQuoted cuts text, which starts inside quotes, at the closing one and any spaces after it.
func cutQuoted(text string) (content, after string, closed bool) {
	for i := 0; i < len(text); i++ {
		if text[i] != '"' {
			continue
		}
		i++
		if i == len(text) || text[i] != '"' {
			return text[:i-1], strings.TrimLeft(text[i:], " "), true
		}
	}
	return "", "", false
}

func endsCell(after string, delimiter byte) bool { return after == "" || after[0] == delimiter }

// joinRow adds further lines to first while a quoted cell is open. If the cell never closes properly,
// they are put back, so that one stray quote costs one row.
func (s *textSource) joinRow(first line, delimiter byte) (row line, closed bool, err error) {
	var more []line
	for size := len(first.text); len(more) < maxRowLines && size <= MaxLineBytes; {
		l, err := s.take()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return first, false, err
		}
		more, size = append(more, l), size+len(l.text)+1
		if _, after, ends := cutQuoted(l.text); !ends {
			continue
		} else if !endsCell(after, delimiter) || size > MaxLineBytes {
			break
		}
		if _, open := splitCells(nil, `"`+l.text, delimiter); !open {
			texts := []string{first.text}
			for _, l := range more {
				texts = append(texts, l.text)
			}
			return line{text: strings.Join(texts, "\n"), number: first.number}, true, nil
		}
	}
	s.putBack(more...)
	return first, false, nil
}
