package tree

import (
	"bytes"
	"slices"
	"unsafe"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/fetchpoint/fetchpoint/internal/web/plaintag"
)

// feedPlain hands the parser text and tags for as long as they need no tokenizer, which is most of the cost of parsing.
// It returns the rest. The nodes share the memory of markup.
func (f *feeder) feedPlain(markup string) string {
	if !f.state.awaitsHTML() {
		return markup
	}
	rest := unsafe.Slice(unsafe.StringData(markup), len(markup))
	for {
		start := bytes.IndexByte(rest, '<')
		if start < 0 || plaintag.HasControls(rest[:start]) {
			break
		}
		size := f.tag.Read(rest[start:])
		if size == 0 || !f.tag.Verbatim() {
			break
		}
		token := tokenOf(&f.tag)
		if plaintag.StartsRawText(token.DataAtom) || token.DataAtom == atom.Svg || token.DataAtom == atom.Math {
			break
		}
		if start > 0 {
			f.state.take(html.Token{Type: html.TextToken, Data: html.UnescapeString(asString(rest[:start]))})
		}
		f.feedTag(token)
		rest = rest[start+size:]
	}
	f.current = f.state.innermost()
	return asString(rest)
}

func (f *feeder) feedTag(token html.Token) {
	var written []html.Attribute
	if slices.Contains(formattingElements, token.DataAtom) && !slices.IsSortedFunc(token.Attr, compareKeys) {
		written = slices.Clone(token.Attr)
	}
	f.state.take(token)
	// The parser may have ignored the tag.
	if n := f.state.innermost(); written != nil && n != nil && unsafe.SliceData(n.Attr) == unsafe.SliceData(token.Attr) {
		f.order.sorted = append(f.order.sorted, sortedElement{n, written})
	}
}

func tokenOf(tag *plaintag.Tag) html.Token {
	token := html.Token{Type: html.StartTagToken, DataAtom: atom.Lookup(tag.Name), Data: asString(tag.Name)}
	if tag.IsEnd {
		token.Type = html.EndTagToken
	} else if len(tag.Attributes) > 0 {
		token.Attr = make([]html.Attribute, len(tag.Attributes))
		for i, a := range tag.Attributes {
			token.Attr[i] = html.Attribute{Key: asString(a.Name), Val: asString(a.Value)}
		}
	}
	return token
}

// asString is for bytes that are part of a string already.
func asString(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
