// Package plaintag reads HTML tags that are written as most are: names in lower case and values in quotes.
// It is several times as fast as the tokenizer of x/net/html, and leaves that whatever is in doubt.
package plaintag

import (
	"bytes"
	"slices"

	"golang.org/x/net/html/atom"
)

// mostAttributes bounds the search for a repeated name.
const mostAttributes = 32

// Tag is a start tag or an end tag. Its bytes are those of the text that it was read from.
type Tag struct {
	Name       []byte
	IsEnd      bool
	Attributes []Attribute
}

// Attribute has its value as it was written.
type Attribute struct{ Name, Value []byte }

// Read sets t to the tag at the start of text, where there is a "<". It returns the tag's size, or zero if in doubt.
func (t *Tag) Read(text []byte) (size int) {
	start := len("<")
	if t.IsEnd = len(text) > 1 && text[1] == '/'; t.IsEnd {
		start++
	}
	at := nameEnd(text, start)
	if at == start {
		return 0
	}
	t.Name, t.Attributes = text[start:at], t.Attributes[:0]
	for at < len(text) && text[at] != '>' {
		if t.IsEnd || len(t.Attributes) == mostAttributes {
			return 0
		}
		var a Attribute
		if a, at = readAttribute(text, at); a.Name != nil {
			t.Attributes = append(t.Attributes, a)
		}
	}
	if at >= len(text) {
		return 0
	}
	return at + 1
}

// Verbatim reports whether the tokenizer would neither drop nor change any of the attributes.
func (t *Tag) Verbatim() bool {
	for i, a := range t.Attributes {
		repeats := func(other Attribute) bool { return bytes.Equal(other.Name, a.Name) }
		if slices.ContainsFunc(t.Attributes[:i], repeats) || bytes.IndexByte(a.Value, '&') >= 0 || HasControls(a.Value) {
			return false
		}
	}
	return true
}

// HasControls reports whether text has a carriage return or a NUL, which HTML replaces.
func HasControls(text []byte) bool {
	return bytes.IndexByte(text, '\r') >= 0 || bytes.IndexByte(text, 0) >= 0
}

// StartsRawText reports whether the tokenizer takes what follows an element's start tag as text.
func StartsRawText(element atom.Atom) bool {
	switch element {
	case atom.Iframe, atom.Noembed, atom.Noframes, atom.Noscript, atom.Plaintext, atom.Script, atom.Style, atom.Textarea, atom.Title, atom.Xmp:
		return true
	default:
		return false
	}
}

// readAttribute reads one space, one attribute or the slash of an empty element. If in doubt, it goes to the end of the text.
func readAttribute(text []byte, at int) (a Attribute, next int) {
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
	a.Name = text[at+1 : end]
	if end+1 >= len(text) || text[end] != '=' {
		return a, end
	}
	quote, value := text[end+1], text[end+2:]
	if quote != '"' && quote != '\'' {
		return a, len(text)
	}
	size := bytes.IndexByte(value, quote)
	if size < 0 {
		return a, len(text)
	}
	a.Value = value[:size]
	return a, end + len(`=""`) + size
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
