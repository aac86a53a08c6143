package links

import (
	"bytes"
	"slices"

	"golang.org/x/net/html/atom"
)

// mostPlainAttributes bounds the search for a repeated name.
const mostPlainAttributes = 32

// scanPlain takes text and tags for as long as they are written as most are: names in lower case and values
// in quotes. It is several times as fast as the tokenizer, and leaves it whatever is in doubt. It returns the bytes taken.
func (m *markup) scanPlain(text []byte) (taken int) {
	for {
		rest := text[taken:]
		start := 0
		if len(rest) == 0 || rest[0] != '<' {
			if start = bytes.IndexByte(rest, '<'); start < 0 {
				return taken
			}
		}
		raw, wanted := m.readPlainTag(rest[start:])
		if raw == nil {
			return taken
		}
		if m.anchor != "" {
			m.text(rest[:start], "")
		}
		if raw[1] == '/' {
			m.endTag(raw)
		} else if wanted {
			m.scanTag(false)
		}
		taken += start + len(raw)
	}
}

// readPlainTag returns the tag that text starts with, or nil. If it is a start tag that is wanted, it is then in m.tag.
func (m *markup) readPlainTag(text []byte) (raw []byte, wanted bool) {
	if len(text) > 1 && text[1] == '/' {
		if end := nameEnd(text, 2); end > 2 && end < len(text) && text[end] == '>' {
			return text[:end+1], false
		}
		return nil, false
	}
	at := nameEnd(text, 1)
	if at == 1 {
		return nil, false
	}
	t := &m.tag
	t.name, t.attributes = elementNamed(text[1:at]), t.attributes[:0]
	wanted = m.wants(t.name)
	for at < len(text) && text[at] != '>' {
		var a attribute
		if a, at = plainAttribute(text, at); wanted && a.name != nil && !t.addPlain(a) {
			return nil, false
		}
	}
	if at >= len(text) || startsRawText(t.name) {
		return nil, false
	}
	return text[:at+1], wanted
}

// plainAttribute reads one space, one attribute or the slash of an empty element. If in doubt, it goes to the end of the text.
func plainAttribute(text []byte, at int) (a attribute, next int) {
	switch c := text[at]; {
	case c == '/' && at+1 < len(text) && text[at+1] == '>':
		return a, at + 1
	case c != ' ' && c != '\n' && c != '\t' && c != '\r':
		return a, len(text)
	}
	end := nameEnd(text, at+1)
	if end == at+1 {
		return a, end
	}
	a.name = text[at+1 : end]
	if end+1 >= len(text) || text[end] != '=' {
		return a, end
	}
	quote, value := text[end+1], text[end+2:]
	size := bytes.IndexByte(value, quote)
	if quote != '"' && quote != '\'' || size < 0 {
		return a, len(text)
	}
	a.value = value[:size]
	return a, end + len(`=""`) + size
}

// addPlain refuses an attribute that the tokenizer would drop or change.
func (t *tag) addPlain(a attribute) bool {
	repeats := func(other attribute) bool { return bytes.Equal(other.name, a.name) }
	if len(t.attributes) == mostPlainAttributes || slices.ContainsFunc(t.attributes, repeats) ||
		bytes.IndexByte(a.value, '&') >= 0 || bytes.IndexByte(a.value, '\r') >= 0 || bytes.IndexByte(a.value, 0) >= 0 {
		return false
	}
	t.attributes = append(t.attributes, a)
	return true
}

// nameEnd returns the end of the lower-case name that starts at from, or from if there is none.
func nameEnd(text []byte, from int) int {
	for i := from; i < len(text); i++ {
		if c := text[i]; (c < 'a' || c > 'z') && (i == from || c != '-' && (c < '0' || c > '9')) {
			return i
		}
	}
	return max(len(text), from)
}

func startsRawText(element atom.Atom) bool {
	switch element {
	case atom.Iframe, atom.Noembed, atom.Noframes, atom.Noscript, atom.Plaintext, atom.Script, atom.Style, atom.Textarea, atom.Title, atom.Xmp:
		return true
	default:
		return false
	}
}
