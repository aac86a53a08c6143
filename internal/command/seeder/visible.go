package seeder

import (
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
)

// visibleWriter spells out the characters that would steer a terminal, as JSON does, so that JSON keeps its meaning.
type visibleWriter struct {
	to io.Writer
	// partial is the start of a character that the next write completes.
	partial []byte
}

func (w *visibleWriter) Write(data []byte) (int, error) {
	rest, shown := append(w.partial, data...), make([]byte, 0, len(data))
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		rest = rest[size:]
		if cli.Steers(r) && r != '\n' && r != '\t' {
			shown = fmt.Appendf(shown, `\u%04x`, r)
		} else {
			shown = utf8.AppendRune(shown, r)
		}
	}
	w.partial = append(w.partial[:0], rest...)
	if _, err := w.to.Write(shown); err != nil {
		return 0, err
	}
	return len(data), nil
}
