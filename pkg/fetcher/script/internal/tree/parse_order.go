package tree

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

var formattingElements = []atom.Atom{
	atom.A, atom.B, atom.Big, atom.Code, atom.Em, atom.Font, atom.I, atom.Nobr, atom.S, atom.Small, atom.Strike, atom.Strong, atom.Tt, atom.U,
}

// attributeOrder puts the attributes of formatting elements back as they were written. The html parser sorts them,
// and libraries such as Lit bind values to attributes by their order.
type attributeOrder struct {
	// markup is what the parser has been given since its innermost element last changed.
	markup []byte
	reader bytes.Reader
	tokens *html.Tokenizer
	sorted []sortedElement
}

type sortedElement struct {
	node    *html.Node
	written []html.Attribute
}

// note takes the element that has become the innermost, and the parser's last token.
func (o *attributeOrder) note(n *html.Node, token *html.Token) {
	if n != nil && token.Type == html.StartTagToken && len(n.Attr) > 1 && isAmong(n, formattingElements) && o.readToLastTag() {
		if written := o.arrange(n.Attr); len(written) == len(n.Attr) && !slices.Equal(written, n.Attr) {
			o.sorted = append(o.sorted, sortedElement{n, written})
		}
	}
	o.markup = o.markup[:0]
}

// readToLastTag never asks for more than the markup, so that one tokenizer can serve for all.
func (o *attributeOrder) readToLastTag() bool {
	if o.tokens == nil || o.tokens.Err() != nil {
		o.tokens = html.NewTokenizer(&o.reader)
	}
	o.reader.Reset(o.markup)
	for left := len(o.markup); left > 0 && o.tokens.Next() != html.ErrorToken; left -= len(o.tokens.Raw()) {
		o.tokens.NextIsNotRawText()
	}
	return o.tokens.Err() == nil
}

// arrange returns sorted attributes in the order of the tag that was read.
func (o *attributeOrder) arrange(sorted []html.Attribute) []html.Attribute {
	written := make([]html.Attribute, 0, len(sorted))
	for more := true; more; {
		var key []byte
		key, _, more = o.tokens.TagAttr()
		if i, found := slices.BinarySearchFunc(sorted, html.Attribute{Key: string(key)}, compareKeys); found {
			written = append(written, sorted[i])
		}
	}
	return written
}

func compareKeys(a, b html.Attribute) int { return strings.Compare(a.Key, b.Key) }

// restore is left until scripts can see the elements, because the parser compares them by their sorted attributes.
func (o *attributeOrder) restore() {
	for _, element := range o.sorted {
		element.node.Attr = element.written
	}
	o.sorted = nil
}
