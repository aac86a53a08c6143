package tree

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// html.Render is not used, because scripts compare innerHTML with what the standard's algorithm gives.

var (
	textEscaper      = strings.NewReplacer("&", "&amp;", "\u00a0", "&nbsp;", "<", "&lt;", ">", "&gt;")
	attributeEscaper = strings.NewReplacer("&", "&amp;", "\u00a0", "&nbsp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;")

	voidElements = []atom.Atom{
		atom.Area, atom.Base, atom.Basefont, atom.Bgsound, atom.Br, atom.Col, atom.Embed, atom.Frame, atom.Hr, atom.Img,
		atom.Input, atom.Keygen, atom.Link, atom.Meta, atom.Param, atom.Source, atom.Track, atom.Wbr,
	}
	rawTextElements = []atom.Atom{atom.Script, atom.Style, atom.Xmp, atom.Iframe, atom.Noembed, atom.Noframes, atom.Plaintext}
)

// HTML returns the markup within a node, or with outer that of the node itself.
// Scripting says that the node belongs to the page's document, where a noscript element holds raw text.
func (t *Tree) HTML(id ID, outer, scripting bool) string {
	s := serializer{tree: t, scripting: scripting}
	if outer {
		s.node(t.node(id))
	} else {
		s.children(t.node(id))
	}
	return s.String()
}

// Page returns the markup of the page's document, with each open shadow root as the template that declares it.
func (t *Tree) Page() string {
	s := serializer{tree: t, scripting: true, shadows: true}
	s.children(t.document)
	return s.String()
}

type serializer struct {
	strings.Builder
	tree               *Tree
	scripting, shadows bool
}

func (s *serializer) write(pieces ...string) {
	for _, piece := range pieces {
		s.WriteString(piece)
	}
}

func (s *serializer) escape(escaper *strings.Replacer, text string) {
	_, _ = escaper.WriteString(&s.Builder, text) // a Builder never fails
}

func (s *serializer) children(parent *html.Node) {
	for child := range s.tree.contentOf(parent).ChildNodes() {
		s.node(child)
	}
}

func (s *serializer) node(n *html.Node) {
	switch {
	case n.Type == html.ElementNode:
		s.element(n)
	case n.Type == html.CommentNode:
		s.write("<!--", n.Data, "-->")
	case n.Type == html.DoctypeNode:
		s.write("<!DOCTYPE ", n.Data, ">")
	case n.Type == html.DocumentNode:
		s.children(n)
	case n.Parent != nil && (isAmong(n.Parent, rawTextElements) || s.scripting && isHTML(n.Parent, atom.Noscript)):
		s.write(n.Data)
	default:
		s.escape(textEscaper, n.Data)
	}
}

func (s *serializer) element(n *html.Node) {
	s.write("<", n.Data)
	for _, attribute := range n.Attr {
		s.write(" ", nameOf(attribute), `="`)
		s.escape(attributeEscaper, attribute.Val)
		s.write(`"`)
	}
	s.write(">")
	if isAmong(n, voidElements) {
		return
	}
	if h := s.tree.known[n]; s.shadows && h != nil && h.open {
		s.write(`<template shadowrootmode="open">`)
		s.children(h.shadow)
		s.write("</template>")
	}
	s.children(n)
	s.write("</", n.Data, ">")
}

func isAmong(n *html.Node, names []atom.Atom) bool {
	return n.Namespace == "" && slices.Contains(names, n.DataAtom)
}
