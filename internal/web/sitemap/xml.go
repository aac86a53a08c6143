package sitemap

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/net/html/charset"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// dialect says where one kind of document keeps its entries.
type dialect struct {
	// entry is the element that holds one URL, at most depth levels down, and child the one inside it.
	entry, child string
	depth        int
}

// dialects is keyed by root element. Namespaces are ignored, because many sitemaps get them wrong.
var dialects = map[string]dialect{
	"urlset":       {"url", "loc", 2},
	"sitemapindex": {"sitemap", "loc", 2},
	"rss":          {"item", "link", 3},
	"rdf":          {"item", "link", 2},
	"feed":         {"entry", "link", 2},
}

// ReadXML is Read for XML that is already inflated and past any byte order mark, of any size.
// It counts lines from firstLine.
func ReadXML(text *bufio.Reader, firstLine int, yield func(Entry) error) error {
	source := &tokenSource{Reader: text}
	doc := &document{Decoder: xml.NewDecoder(source), source: source, firstLine: firstLine}
	doc.Strict = false // a bare & in a URL is the commonest fault
	doc.CharsetReader = func(label string, r io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf") {
			return r, nil // the declaration was readable, so the input has already been decoded to UTF-8
		}
		return charset.NewReaderLabel(label, r)
	}
	var kind dialect
	for {
		token, err := doc.next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("%w: it has no root element", ErrNotSitemap)
		} else if err != nil {
			return err
		}
		start, isStart := token.(xml.StartElement)
		name := strings.ToLower(start.Name.Local)
		switch {
		case !isStart:
			if _, isEnd := token.(xml.EndElement); isEnd && doc.depth == 0 {
				return doc.finish()
			}
		case doc.depth == 1:
			if kind = dialects[name]; kind.entry == "" {
				return fmt.Errorf("%w: its root element is %.40q", ErrNotSitemap, start.Name.Local)
			}
		case name == kind.entry && doc.depth <= kind.depth:
			entry, err := doc.readEntry(kind)
			if err == nil && entry.URL != "" {
				err = yield(entry)
			}
			if err != nil {
				return err
			}
		}
	}
}

type document struct {
	*xml.Decoder
	source    *tokenSource
	firstLine int
	depth     int
}

func (d *document) line() int {
	line, _ := d.InputPos()
	return d.firstLine + line - 1
}

func (d *document) next() (xml.Token, error) {
	d.source.taken = 0
	token, err := d.Token()
	if fault, ok := errors.AsType[*xml.SyntaxError](err); ok {
		return nil, fmt.Errorf("bad XML on line %d: %.100q", d.line(), fault.Msg)
	}
	switch token.(type) {
	case xml.StartElement:
		d.depth++
		if d.depth > MaxDepth {
			return nil, fmt.Errorf("elements nest deeper than %d on line %d", MaxDepth, d.line())
		}
	case xml.EndElement:
		d.depth--
	}
	return token, err
}

// finish reads on after the root element, so that a second document or a bad gzip checksum is not
// passed over. Other text there, such as a server's warning, hides no entry.
func (d *document) finish() error {
	for {
		token, err := d.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if start, ok := token.(xml.StartElement); ok {
			name := strings.ToLower(start.Name.Local)
			if dialects[name].entry != "" || name == "loc" || name == "item" || name == "entry" {
				return fmt.Errorf("bad XML on line %d: <%s> follows the end of the document", d.line(), name)
			}
		}
	}
}

// readEntry reads to the end of an entry. Its URL is in the dialect's child; failing
// that in a guid, or bare in the entry itself.
func (d *document) readEntry(kind dialect) (Entry, error) {
	entry := Entry{Nested: kind.entry == "sitemap", Line: d.line()}
	var bare, inner []byte
	var child xml.StartElement
	var guid string
	for depth := d.depth; d.depth >= depth; {
		token, err := d.next()
		if err != nil {
			return Entry{}, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if d.depth == depth+1 {
				child, inner = token, inner[:0]
			}
		case xml.CharData:
			if d.depth == depth {
				bare = appendBounded(bare, token)
			} else {
				inner = appendBounded(inner, token)
			}
		case xml.EndElement:
			switch {
			case d.depth != depth || entry.URL != "":
			case strings.EqualFold(child.Name.Local, kind.child):
				entry.URL, entry.Line = cmp.Or(string(bytes.TrimSpace(inner)), alternate(child)), d.line()
			case child.Name.Local == "guid":
				guid = string(bytes.TrimSpace(inner))
			}
		}
	}
	for _, other := range [...]string{guid, string(bytes.TrimSpace(bare))} {
		if entry.URL == "" && isAbsolute(other) {
			entry.URL = other
		}
	}
	return entry, nil
}

// alternate returns the target of an Atom link to the entry's own page.
func alternate(link xml.StartElement) (href string) {
	for _, attribute := range link.Attr {
		value := attribute.Value
		switch attribute.Name.Local {
		case "href":
			href = string(bytes.TrimSpace(appendBounded(nil, []byte(value))))
		case "rel":
			if value != "alternate" && value != "" {
				return ""
			}
		}
	}
	return href
}

func appendBounded(url, more []byte) []byte {
	if len(url) == 0 {
		more = bytes.TrimLeft(more, " \t\r\n")
	}
	return append(url, more[:min(len(more), task.MaxURLBytes+1-len(url))]...)
}

var errLongToken = fmt.Errorf("a tag or its text is longer than %d MiB", MaxTokenBytes>>20)

// tokenSource bounds what the XML decoder, which holds each token whole, may take for one.
type tokenSource struct {
	*bufio.Reader
	taken int
}

func (s *tokenSource) ReadByte() (byte, error) {
	c, err := s.Reader.ReadByte()
	return c, s.took(1, err)
}

func (s *tokenSource) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	return n, s.took(n, err)
}

func (s *tokenSource) took(n int, err error) error {
	if s.taken += n; s.taken > MaxTokenBytes {
		return errLongToken
	}
	return err
}
