package sitemap

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
)

// Sitemaps and feeds are often not well formed, and encoding/xml stops at the first flaw.
// This scanner knows only enough XML to cut a document into tags and text, and goes on after any.

type tokenKind int

const (
	text tokenKind = iota
	cdata
	startTag
	endTag
	// other is a comment, a declaration, or a tag that never ends.
	other
)

type token struct {
	kind tokenKind
	// data is the text, or all that is between a tag's brackets. It lasts until the next token.
	data []byte
}

type scanner struct {
	*bufio.Scanner
	token
	// line is that of the token's start.
	line, nextLine int
}

func newScanner(r io.Reader) *scanner {
	const bufferSize = 64 << 10
	source := &filling{Reader: r}
	s := &scanner{Scanner: bufio.NewScanner(source), nextLine: 1}
	s.Buffer(make([]byte, bufferSize), MaxTokenBytes)
	s.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		size, t := cut(data, atEOF)
		source.on = size == 0 && len(data) >= bufferSize
		if size == 0 {
			return 0, nil, nil
		}
		s.token, s.line, s.nextLine = t, s.nextLine, s.nextLine+bytes.Count(data[:size], []byte("\n"))
		return size, data[:size], nil
	})
	return s
}

func (s *scanner) err() error {
	if errors.Is(s.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a tag or its text is longer than %d MiB", MaxTokenBytes>>20)
	}
	return s.Err()
}

// filling fills each buffer while it is on, so that a long token is not searched again for every few bytes that come.
type filling struct {
	io.Reader
	on bool
}

func (f *filling) Read(p []byte) (n int, err error) {
	n, err = f.Reader.Read(p)
	for f.on && n < len(p) && err == nil {
		var more int
		more, err = f.Reader.Read(p[n:])
		n += more
	}
	return n, err
}

// cut returns the first token and its size, which is zero if more data is needed.
func cut(data []byte, atEOF bool) (int, token) {
	const cdataStart = "<![CDATA["
	switch {
	case len(data) == 0, len(data) < len(cdataStart) && bytes.HasPrefix([]byte(cdataStart), data) && !atEOF:
		return 0, token{}
	case bytes.HasPrefix(data, []byte(cdataStart)):
		return cutSection(data, atEOF, cdataStart, "]]>", cdata)
	case bytes.HasPrefix(data, []byte("<!--")):
		return cutSection(data, atEOF, "<!--", "-->", other)
	case data[0] == '<':
		return cutTag(data, atEOF)
	}
	end := bytes.IndexByte(data, '<')
	if end < 0 && atEOF {
		end = len(data)
	}
	end = max(end, 0)
	return end, token{text, data[:end]}
}

// cutSection takes a section that is still open at the next of its kind for one that was never closed, and reads on within it.
func cutSection(data []byte, atEOF bool, opening, closing string, kind tokenKind) (int, token) {
	content, _, reopened := bytes.Cut(data[len(opening):], []byte(opening))
	switch end := bytes.Index(content, []byte(closing)); {
	case end >= 0:
		return len(opening) + end + len(closing), token{kind, content[:end]}
	case reopened || atEOF:
		return len(opening), token{kind: other}
	}
	return 0, token{}
}

// cutTag ends a tag before the next "<" at the latest, which XML allows in no attribute.
func cutTag(data []byte, atEOF bool) (int, token) {
	var quote byte
	for i := 1; i < len(data); i++ {
		switch c := data[i]; {
		case c == '<':
			return i, token{kind: other}
		case c == quote:
			quote = 0
		case quote != 0:
		case (c == '"' || c == '\'') && data[i-1] == '=':
			quote = c
		case c != '>':
		case data[1] == '/':
			return i + 1, token{endTag, data[2:i]}
		case data[1] == '!' || data[1] == '?':
			return i + 1, token{other, data[1:i]}
		default:
			return i + 1, token{startTag, data[1:i]}
		}
	}
	if atEOF {
		return len(data), token{kind: other}
	}
	return 0, token{}
}

// name returns a tag's prefix and local name, in lower case.
func (t *token) name() (prefix, local []byte) {
	end := 0
	for ; end < len(t.data) && t.data[end] > ' ' && t.data[end] != '/'; end++ {
		if c := t.data[end]; 'A' <= c && c <= 'Z' {
			t.data[end] += 'a' - 'A'
		}
	}
	if prefix, local, ok := bytes.Cut(t.data[:end], []byte(":")); ok {
		return prefix, local
	}
	return nil, t.data[:end]
}

func (t *token) selfClosing() bool { return bytes.HasSuffix(t.data, []byte("/")) }

var attributePattern = regexp.MustCompile(`([^\s=]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S*))`)

// attribute returns the value of a tag's attribute, or nil.
func (t *token) attribute(name string) []byte {
	if !bytes.Contains(t.data, []byte(name)) {
		return nil
	}
	for _, parts := range attributePattern.FindAllSubmatch(bytes.TrimSuffix(t.data, []byte("/")), -1) {
		if string(parts[1]) == name {
			return unescape(bytes.Join(parts[2:], nil))
		}
	}
	return nil
}

var (
	reference = regexp.MustCompile(`&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});`)
	entities  = map[string]string{"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": `"`, "&apos;": "'"}
)

// unescape leaves a bare & as it is, which is the commonest flaw, and so too an entity that the document defines.
func unescape(text []byte) []byte {
	if bytes.IndexByte(text, '&') < 0 {
		return text
	}
	return reference.ReplaceAllFunc(text, func(ref []byte) []byte {
		if plain, named := entities[string(ref)]; named {
			return []byte(plain)
		}
		digits, base := ref[2:len(ref)-1], 10
		if digits[0]|0x20 == 'x' {
			digits, base = digits[1:], 16
		}
		code, _ := strconv.ParseInt(string(digits), base, 32) // the pattern bounds it
		return []byte(string(rune(code)))
	})
}
