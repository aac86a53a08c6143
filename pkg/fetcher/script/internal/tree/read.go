package tree

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// Kind returns "#text", "#comment", "#doctype", "#document", "#document-fragment", or an element's name after its
// namespace and a space. The namespace is "" for HTML, "svg", "math", or what Create was given.
func (t *Tree) Kind(id ID) string {
	switch n := t.node(id); n.Type {
	case html.ElementNode:
		return n.Namespace + " " + n.Data
	case html.TextNode:
		return "#text"
	case html.CommentNode:
		return "#comment"
	case html.DoctypeNode:
		return "#doctype"
	default:
		return n.Data
	}
}

// Parent returns zero for a root.
func (t *Tree) Parent(id ID) ID { return t.idOf(t.node(id).Parent) }

// First returns the first child, or the first that is an element.
func (t *Tree) First(id ID, element bool) ID { return t.idOf(forward(t.node(id).FirstChild, element)) }

// Last is the reverse of First.
func (t *Tree) Last(id ID, element bool) ID { return t.idOf(backward(t.node(id).LastChild, element)) }

// Next returns the next sibling, or the next that is an element.
func (t *Tree) Next(id ID, element bool) ID { return t.idOf(forward(t.node(id).NextSibling, element)) }

// Previous is the reverse of Next.
func (t *Tree) Previous(id ID, element bool) ID {
	return t.idOf(backward(t.node(id).PrevSibling, element))
}

func forward(n *html.Node, element bool) *html.Node {
	for element && n != nil && n.Type != html.ElementNode {
		n = n.NextSibling
	}
	return n
}

func backward(n *html.Node, element bool) *html.Node {
	for element && n != nil && n.Type != html.ElementNode {
		n = n.PrevSibling
	}
	return n
}

// Children returns all of them, or those that are elements.
func (t *Tree) Children(id ID, elements bool) (children []ID) {
	for child := range t.node(id).ChildNodes() {
		if !elements || child.Type == html.ElementNode {
			children = append(children, t.idOf(child))
		}
	}
	return children
}

// Reached returns the descendants that have an ID already.
func (t *Tree) Reached(id ID) (reached []ID) {
	for n := range t.descendants(t.node(id)) {
		if h := t.known[n]; h != nil {
			reached = append(reached, h.id)
		}
	}
	return reached
}

// Content returns the fragment of a template.
func (t *Tree) Content(template ID) ID { return t.idOf(t.handles[template].content) }

// Root returns the top of a node's tree. If composed, it goes on from each shadow root to its host.
func (t *Tree) Root(id ID, composed bool) ID {
	if composed {
		return t.idOf(t.composedRoot(t.node(id)))
	}
	return t.idOf(rootOf(t.node(id)))
}

func rootOf(n *html.Node) *html.Node {
	for n.Parent != nil {
		n = n.Parent
	}
	return n
}

func (t *Tree) composedRoot(n *html.Node) *html.Node {
	for n = rootOf(n); t.hostOf(n) != nil; {
		n = rootOf(t.hostOf(n))
	}
	return n
}

func (t *Tree) hostOf(n *html.Node) *html.Node {
	if n.Type == html.DocumentNode && t.known[n] != nil {
		return t.known[n].host
	}
	return nil
}

// Text returns the data of a text or a comment, the name of a doctype, or the text within any other node.
func (t *Tree) Text(id ID) string {
	root := t.node(id)
	if !isContainer(root) {
		return root.Data
	}
	var text strings.Builder
	for n := range t.descendants(root) {
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
		}
	}
	return text.String()
}

func isContainer(n *html.Node) bool { return n.Type == html.ElementNode || n.Type == html.DocumentNode }

// Position is where one node stands from another, in the bits of compareDocumentPosition.
type Position int32

// The bits of Position.
const (
	Disconnected Position = 1 << iota
	Preceding
	Following
	Contains
	ContainedBy
	Arbitrary
)

// Compare says where other stands from id.
func (t *Tree) Compare(id, other ID) Position {
	a, b := t.node(id), t.node(other)
	if a == b {
		return 0
	}
	depthA, depthB := depthOf(a), depthOf(b)
	a, b = ancestorOf(a, depthA-depthB), ancestorOf(b, depthB-depthA)
	switch {
	case a == b && depthA < depthB:
		return ContainedBy | Following
	case a == b:
		return Contains | Preceding
	}
	for a.Parent != b.Parent {
		a, b = a.Parent, b.Parent
	}
	switch {
	case a.Parent != nil:
		return siblingOrder(a, b)
	case id < other:
		return Disconnected | Arbitrary | Following
	default:
		return Disconnected | Arbitrary | Preceding
	}
}

func depthOf(n *html.Node) (depth int) {
	for range n.Ancestors() {
		depth++
	}
	return depth
}

func ancestorOf(n *html.Node, steps int) *html.Node {
	for range steps {
		n = n.Parent
	}
	return n
}

// siblingOrder looks from both at once, so that neighbours among many siblings take few steps.
func siblingOrder(a, b *html.Node) Position {
	for afterA, afterB := a.NextSibling, b.NextSibling; ; afterA, afterB = afterA.NextSibling, afterB.NextSibling {
		switch {
		case afterA == b || afterB == nil:
			return Following
		case afterB == a || afterA == nil:
			return Preceding
		}
	}
}

// Equal reports whether two nodes have the same kind, data, attributes in any order, and children.
func (t *Tree) Equal(id, other ID) bool { return t.equal(t.node(id), t.node(other)) }

func (t *Tree) equal(a, b *html.Node) bool {
	onlyInA := func(attribute html.Attribute) bool {
		i := indexOfAttribute(b, nameOf(attribute))
		return i < 0 || b.Attr[i].Val != attribute.Val
	}
	if a.Type != b.Type || a.Data != b.Data || a.Namespace != b.Namespace || len(a.Attr) != len(b.Attr) || slices.ContainsFunc(a.Attr, onlyInA) {
		return false
	}
	a, b = t.contentOf(a).FirstChild, t.contentOf(b).FirstChild
	for a != nil && b != nil && t.equal(a, b) {
		a, b = a.NextSibling, b.NextSibling
	}
	return a == nil && b == nil
}
