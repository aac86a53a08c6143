package links

import (
	"bytes"

	"github.com/fetchpoint/fetchpoint/internal/web/plaintag"
)

// scanPlain takes text and tags for as long as they need no tokenizer. It returns the bytes taken.
func (m *markup) scanPlain(text []byte) (taken int) {
	for t := &m.tag; ; {
		rest := text[taken:]
		start := 0
		if len(rest) == 0 || rest[0] != '<' {
			if start = bytes.IndexByte(rest, '<'); start < 0 {
				return taken
			}
		}
		size, wanted := t.Read(rest[start:]), false
		if size == 0 {
			return taken
		}
		if !t.IsEnd {
			t.element = elementNamed(t.Name)
			if wanted = m.wants(t.element); plaintag.StartsRawText(t.element) || wanted && !t.Verbatim() {
				return taken
			}
		}
		if m.anchor != "" {
			m.text(rest[:start], "")
		}
		if t.IsEnd {
			m.endTag(rest[start : start+size])
		} else if wanted {
			m.scanTag(false)
		}
		taken += start + size
	}
}
