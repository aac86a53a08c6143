// Package sitemap streams the URLs out of sitemaps, sitemap indexes, text sitemaps, RSS and Atom, as
// they are really published: a flaw in one entry loses no other.
package sitemap

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"

	"github.com/fetchpoint/fetchpoint/internal/format/plaintext"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The limits of a sitemap. The protocol itself allows 50 MB.
const (
	// MaxBytes bounds a sitemap once inflated.
	MaxBytes = 1 << 30
	// MaxTokenBytes bounds one tag, comment or run of text.
	MaxTokenBytes = 16 << 20
	// preambleBytes is how far into a document its root element or first URL is looked for.
	preambleBytes = 64 << 10
)

// ErrNotSitemap is wrapped in the error for a document of another kind.
var ErrNotSitemap = errors.New("not a sitemap or feed")

// ErrNoURL is the fault of an Entry whose URL is empty.
var ErrNoURL = errors.New("the entry has no URL")

// Entry is one URL, absolute if it has a base, but not checked. One that is too long for a task is cut just past that limit.
type Entry struct {
	URL string
	// Nested marks an entry of an index, which names another sitemap.
	Nested bool
	Line   int
}

// Source is what is known of a document from outside it. Both fields may be zero.
type Source struct {
	// URL is what relative links are resolved against.
	URL task.URL
	// Charset is the label in the Content-Type header.
	Charset string
}

var (
	rootTag = regexp.MustCompile(`(?i)<(?:[\w.-]+:)?(?:urlset|sitemapindex|rss|rdf|feed)[\s/>]`)
	htmlTag = regexp.MustCompile(`(?i)<(?:!doctype html|html|body)[\s>]`)
	urlLine = regexp.MustCompile(`(?im)(?:^|\r)[ \t]*https?://`)
)

// Read calls yield for each entry, in order, and returns yield's error as it is. The content
// decides the kind, and whether it is gzipped. Entries before a fault are yielded before its error.
func Read(r io.Reader, source Source, yield func(Entry) error) error {
	plain, err := plaintext.Open(r)
	if err != nil {
		return err
	}
	r = &capped{r: plain, left: MaxBytes}
	if start, _ := plain.Peek(2); bytes.IndexByte(start, 0) >= 0 && strings.HasPrefix(strings.ToLower(source.Charset), "utf-16") {
		label := "utf-16le" // it has no byte order mark
		if start[0] == 0 {
			label = "utf-16be"
		}
		if r, err = charset.NewReaderLabel(label, r); err != nil {
			return err
		}
	}
	text := bufio.NewReaderSize(r, preambleBytes)
	start, err := text.Peek(preambleBytes)
	if err != nil && !errors.Is(err, io.EOF) { // it must come again, after these bytes
		text = bufio.NewReader(io.MultiReader(bytes.NewReader(start), failing{err}))
	}
	start = bytes.TrimSpace(start)
	switch {
	case rootTag.Match(start):
	case urlLine.Match(start) && !htmlTag.Match(start):
		return readText(text, source, yield)
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case len(start) == 0:
		return fmt.Errorf("%w: it is empty", ErrNotSitemap)
	case start[0] != '<':
		return fmt.Errorf("%w: it is neither XML nor a list of URLs", ErrNotSitemap)
	}
	return ReadXML(text, source, yield)
}

func readText(text *bufio.Reader, source Source, yield func(Entry) error) error {
	for lines := plaintext.NewLines(text, task.MaxURLBytes+1); ; {
		line, _, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		url := source.decode(line)
		if url == "" || url[0] == '#' {
			continue
		}
		if url[0] == '/' { // any other line that is no URL is more likely prose than a relative one
			url = absolute(url, source.URL)
		}
		if err := yield(Entry{URL: url, Line: lines.Number}); err != nil {
			return err
		}
	}
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// capped fails where io.LimitReader would end.
type capped struct {
	r    io.Reader
	left int
}

func (c *capped) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if c.left -= n; c.left < 0 {
		return 0, fmt.Errorf("the sitemap is larger than %d MiB", MaxBytes>>20)
	}
	return n, err
}
