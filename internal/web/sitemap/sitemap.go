// Package sitemap streams the URLs out of sitemaps, sitemap indexes, text sitemaps, RSS and Atom.
package sitemap

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/format/plaintext"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The limits of a sitemap. The protocol itself allows 50 MB.
const (
	// MaxBytes bounds a sitemap once inflated.
	MaxBytes = 1 << 30
	// MaxTokenBytes bounds one tag, comment or run of text.
	MaxTokenBytes = 16 << 20
	// MaxDepth bounds how deep elements nest.
	MaxDepth = 256
)

// ErrNotSitemap is wrapped in the error for a document of another kind.
var ErrNotSitemap = errors.New("not a sitemap or feed")

// Entry is one URL, trimmed but not checked. One that is too long for a task is cut just past that limit.
type Entry struct {
	URL string
	// Nested marks an entry of an index, which names another sitemap.
	Nested bool
	Line   int
}

// Read calls yield for each entry, in order, and returns yield's error as it is. The content
// decides the kind, and whether it is gzipped. Entries before a fault are yielded before its error.
func Read(r io.Reader, yield func(Entry) error) error {
	text, err := plaintext.Open(r)
	if err != nil {
		return err
	}
	text = bufio.NewReader(&capped{r: text, left: MaxBytes})
	for line := 1; ; {
		c, err := text.ReadByte()
		switch {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("%w: it is empty", ErrNotSitemap)
		case err != nil:
			return err
		case c == '\n':
			line++
		case c != ' ' && c != '\t' && c != '\r':
			_ = text.UnreadByte()
			if c == '<' {
				return ReadXML(text, line, yield)
			}
			return readText(text, line, yield)
		}
	}
}

// readText takes a document for a text sitemap if its first line that is no comment is a URL.
func readText(text *bufio.Reader, firstLine int, yield func(Entry) error) error {
	lines := plaintext.NewLines(text, task.MaxURLBytes+1)
	lines.Number = firstLine - 1
	for found := false; ; {
		line, _, err := lines.Next()
		switch {
		case errors.Is(err, io.EOF) && found:
			return nil
		case errors.Is(err, io.EOF):
			return fmt.Errorf("%w: it has no URL", ErrNotSitemap)
		case err != nil:
			return err
		}
		if line = bytes.TrimSpace(line); len(line) == 0 || line[0] == '#' {
			continue
		}
		if !found && !isAbsolute(string(line)) {
			return fmt.Errorf("%w: line %d is neither XML nor a URL", ErrNotSitemap, lines.Number)
		}
		found = true
		if err := yield(Entry{URL: string(line), Line: lines.Number}); err != nil {
			return err
		}
	}
}

func isAbsolute(url string) bool {
	scheme, _, ok := strings.Cut(url, "://")
	return ok && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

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
