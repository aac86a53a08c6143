package input

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/format/plaintext"
	"github.com/fetchpoint/fetchpoint/internal/web/sitemap"
)

// MaxLineBytes bounds a line, and a table row that spans several.
const MaxLineBytes = 4 << 20

var errLongLine = fmt.Errorf("the line is longer than %d MiB", MaxLineBytes>>20)

// openFile tells a file's kind from its content. Its name decides only whether a comma after a URL ends the URL.
func openFile(file io.ReadCloser, name, column string) (source, error) {
	text, err := plaintext.Open(file)
	if err != nil {
		return nil, err
	}
	switch kind, err := kindOf(text); {
	case err != nil:
		return nil, err
	case kind == xmlFile:
		return openSitemap(text, file), nil
	case kind == jsonFile:
		return openJSON(text, file), nil
	case kind == workbookFile:
		return openWorkbook(text, file, column)
	}
	s := &textSource{lines: plaintext.NewLines(text, MaxLineBytes), file: file, column: column}
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz")) {
	case ".csv":
		s.namedDelimiter = ','
	case ".tsv", ".tab":
		s.namedDelimiter = '\t'
	}
	return s, nil
}

type fileKind int

const (
	textFile fileKind = iota
	xmlFile
	// jsonFile is an array, or objects that span several lines.
	jsonFile
	workbookFile
)

// kindOf waits for no more of a pipe than it needs.
func kindOf(text *bufio.Reader) (fileKind, error) {
	first, at, err := nextSign(text, 0, " \t\r\n")
	switch first {
	case '<':
		start, _ := text.Peek(at + len("<http"))
		if next := strings.ToLower(string(start[at+1:])); next != "http" && next != "www." {
			return xmlFile, nil
		}
	case '[':
		if second, _, _ := nextSign(text, at+1, " \t\r\n"); strings.IndexByte(`{"]`, second) >= 0 {
			return jsonFile, nil
		}
	case '{':
		if second, _, _ := nextSign(text, at+1, " \t"); second == '\r' || second == '\n' {
			return jsonFile, nil
		}
	case 'P':
		if second, _, _ := nextSign(text, at+1, ""); second == 'K' {
			if start, _ := text.Peek(4); string(start) == "PK\x03\x04" {
				return workbookFile, nil
			}
		}
	}
	return textFile, err
}

// nextSign returns the first byte from an offset on that is not to be skipped, or zero.
func nextSign(text *bufio.Reader, from int, skipped string) (sign byte, at int, _ error) {
	for at = from; at < text.Size()/2; at++ {
		start, err := text.Peek(at + 1)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, at, err
		} else if strings.IndexByte(skipped, start[at]) < 0 {
			return start[at], at, nil
		}
	}
	return 0, at, nil
}

type sitemapSource struct {
	pull func() (sitemap.Entry, error, bool)
	stop func()
	file io.Closer
}

func openSitemap(text *bufio.Reader, file io.Closer) source {
	s := &sitemapSource{file: file}
	s.pull, s.stop = iter.Pull2(func(yield func(sitemap.Entry, error) bool) {
		stopped := errors.New("stopped")
		err := sitemap.ReadXML(text, sitemap.Source{}, func(entry sitemap.Entry) error {
			if !yield(entry, nil) {
				return stopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, stopped) {
			yield(sitemap.Entry{}, err)
		}
	})
	return s
}

func (s *sitemapSource) next() (item, error) {
	entry, err, ok := s.pull()
	if !ok {
		return item{}, io.EOF
	}
	if entry.URL == "" && err == nil {
		return item{line: entry.Line, fault: sitemap.ErrNoURL}, nil
	}
	return item{line: entry.Line, raw: entry.URL, sitemap: entry.Nested}, err
}

func (s *sitemapSource) close() {
	s.stop()
	s.file.Close()
}

type line struct {
	text   string
	number int
	cut    bool
}

// textSource reads a table, or else a list in which each line is a URL or a JSON task.
type textSource struct {
	lines *plaintext.Lines
	// unread holds lines that were read too early, the next one last.
	unread []line
	file   io.Closer

	column         string
	namedDelimiter byte
	// recognised is set once the first lines have shown whether there is a table.
	recognised bool
	table      *table
}

func (s *textSource) close() { s.file.Close() }

func (s *textSource) take() (line, error) {
	if last := len(s.unread) - 1; last >= 0 {
		l := s.unread[last]
		s.unread = s.unread[:last]
		return l, nil
	}
	text, cut, err := s.lines.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("after line %d: %w", s.lines.Number, err)
	}
	return line{string(text), s.lines.Number, cut}, err
}

func (s *textSource) putBack(lines ...line) {
	for i := len(lines) - 1; i >= 0; i-- {
		s.unread = append(s.unread, lines[i])
	}
}

func (s *textSource) next() (item, error) {
	if !s.recognised {
		if err := s.recognise(); err != nil {
			return item{}, err
		}
		s.recognised = true
	}
	for {
		l, err := s.take()
		text := trimSpace(l.text)
		switch {
		case err != nil:
			return item{}, err
		case l.cut:
			return item{line: l.number, raw: text, fault: errLongLine}, nil
		case isBlank(text):
		case s.table != nil:
			if it, ok, err := s.row(l); ok || err != nil {
				return it, err
			}
		case text[0] == '{':
			return item{line: l.number, raw: text, isJSON: true}, nil
		case !isComment(text):
			return item{line: l.number, raw: withoutComment(text)}, nil
		}
	}
}

// isBlank is also true of a spreadsheet's empty row.
func isBlank(text string) bool {
	return strings.TrimLeft(text, ` "`+delimiters) == "" && strings.Count(text, `"`)%2 == 0
}

func isComment(text string) bool {
	return strings.HasPrefix(text, "#") || strings.HasPrefix(text, "// ") || strings.HasPrefix(text, "```")
}

func withoutComment(text string) string {
	if hash := strings.IndexByte(text, '#'); hash > 0 {
		for _, mark := range [...]string{" #", "\t#"} {
			text, _, _ = strings.Cut(text, mark)
		}
	}
	return text
}
