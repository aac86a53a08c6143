// Package tree holds the nodes of a page whose scripts are running, and does the work of the DOM that grows with the
// page: parsing, matching selectors, copying and serializing. Scripts know a node by an ID, which it gets when they
// first reach it, so most nodes of a large page never cost the script engine anything.
package tree

import (
	"iter"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// ID stands for a node. Zero is none, and methods panic on one that is not in use.
type ID int32

// The names of the two kinds of html.DocumentNode.
const (
	documentName = "#document"
	fragmentName = "#document-fragment"
)

// nodeWeight is roughly the memory of a node without its text.
const nodeWeight = 160

// Tree is the page's document, and all other nodes that its scripts have made.
type Tree struct {
	document *html.Node
	parser   *parser

	handles []*handle
	known   map[*html.Node]*handle
	free    []ID
	// growth is roughly the memory that nodes have taken since the last Keep.
	growth int64

	// byID has the element of the document that last had each id, or nil if several had it at once.
	byID map[string]*html.Node
	// watched are the names of the elements that are listed in joined as they enter the page.
	watched map[string]bool
	joined  []*html.Node
	newIDs  []string
}

// handle is what is known of a node that scripts have reached, beyond what html.Node can hold.
type handle struct {
	id   ID
	node *html.Node
	// content is a template's. Until a template has a handle, its children are its content.
	content *html.Node
	// shadow and host lead from an element to its shadow root, and back. Only an open one is serialized.
	shadow, host *html.Node
	open         bool
	// defined is set once a custom element has been upgraded.
	defined bool
}

// New returns a tree whose document is empty, and will be parsed from source.
func New(source string) *Tree {
	t := &Tree{
		document: newDocument(),
		handles:  []*handle{nil}, known: map[*html.Node]*handle{}, byID: map[string]*html.Node{}, watched: map[string]bool{},
	}
	t.parser = newParser(t.document, source)
	return t
}

// Close ends a parse that was left unfinished.
func (t *Tree) Close() { t.parser.stop() }

// Document returns the page's document.
func (t *Tree) Document() ID { return t.idOf(t.document) }

func (t *Tree) node(id ID) *html.Node { return t.handles[id].node }

func (t *Tree) idOf(n *html.Node) ID {
	if n == nil {
		return 0
	}
	if h := t.known[n]; h != nil {
		return h.id
	}
	h := &handle{id: ID(len(t.handles)), node: n}
	if last := len(t.free) - 1; last >= 0 {
		h.id, t.free = t.free[last], t.free[:last]
		t.handles[h.id] = h
	} else {
		t.handles = append(t.handles, h)
	}
	t.known[n] = h
	if isTemplate(n) {
		h.content = newFragment()
		moveChildren(n, h.content, nil)
	}
	return h.id
}

func (t *Tree) idsOf(nodes []*html.Node) []ID {
	ids := make([]ID, len(nodes))
	for i, n := range nodes {
		ids[i] = t.idOf(n)
	}
	return ids
}

// Growth is roughly the memory that nodes have taken since the last Keep.
func (t *Tree) Growth() int64 { return t.growth }

// Keep frees every ID for which inUse is false, and so the trees in which none is left.
func (t *Tree) Keep(inUse func(ID) bool) {
	for _, h := range t.handles {
		if h != nil && !inUse(h.id) {
			t.handles[h.id], t.free = nil, append(t.free, h.id)
			delete(t.known, h.node)
		}
	}
	for name, n := range t.byID {
		if n != nil && !t.hasID(n, name) {
			delete(t.byID, name)
		}
	}
	t.growth = 0
}

func newDocument() *html.Node { return &html.Node{Type: html.DocumentNode, Data: documentName} }

func isDocument(n *html.Node) bool { return n.Type == html.DocumentNode && n.Data == documentName }

func newFragment() *html.Node { return &html.Node{Type: html.DocumentNode, Data: fragmentName} }

func isHTML(n *html.Node, name atom.Atom) bool { return n.DataAtom == name && n.Namespace == "" }

func isTemplate(n *html.Node) bool { return isHTML(n, atom.Template) }

// contentOf returns the node whose children are written and copied with n.
func (t *Tree) contentOf(n *html.Node) *html.Node {
	if isTemplate(n) && t.known[n] != nil {
		return t.known[n].content
	}
	return n
}

// descendants visits the nodes below root in order, but not the content of templates.
func (t *Tree) descendants(root *html.Node) iter.Seq[*html.Node] {
	return func(yield func(*html.Node) bool) {
		for n := t.following(root, root); n != nil; n = t.following(n, root) {
			if !yield(n) {
				return
			}
		}
	}
}

// following returns the node after n in the order of the document, or nil at the end of root.
func (t *Tree) following(n, root *html.Node) *html.Node {
	if n.FirstChild != nil && (!isTemplate(n) || t.known[n] != nil) {
		return n.FirstChild
	}
	for ; n != root; n = n.Parent {
		if n.NextSibling != nil {
			return n.NextSibling
		}
	}
	return nil
}
