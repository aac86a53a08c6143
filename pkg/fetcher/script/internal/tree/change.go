package tree

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Create returns a new node of a kind as Kind gives it. Data is as for SetData.
func (t *Tree) Create(kind, data string) ID {
	n := &html.Node{Data: data}
	switch kind {
	case "#text":
		n.Type = html.TextNode
	case "#comment":
		n.Type = html.CommentNode
	case "#doctype":
		n.Type = html.DoctypeNode
	case documentName, fragmentName:
		n.Type, n.Data = html.DocumentNode, kind
	default:
		space := strings.LastIndexByte(kind, ' ')
		n.Type, n.Namespace, n.Data = html.ElementNode, kind[:space], kind[space+1:]
		n.DataAtom = atom.Lookup([]byte(n.Data))
	}
	t.growth += nodeWeight + int64(len(data))
	return t.idOf(n)
}

// SetData changes a text or a comment.
func (t *Tree) SetData(id ID, data string) { t.node(id).Data = data }

// Clone copies a node, and if deep all that is within it but shadow trees.
func (t *Tree) Clone(id ID, deep bool) ID { return t.idOf(t.clone(t.node(id), deep)) }

func (t *Tree) clone(n *html.Node, deep bool) *html.Node {
	t.growth += nodeWeight
	copied := &html.Node{Type: n.Type, DataAtom: n.DataAtom, Data: n.Data, Namespace: n.Namespace, Attr: slices.Clone(n.Attr)}
	if deep {
		for child := range t.contentOf(n).ChildNodes() {
			copied.AppendChild(t.clone(child, true))
		}
	}
	return copied
}

// Refusal returns the name of the DOMException that forbids putting a node in parent at one of its children, or "".
// Child may be zero.
func (t *Tree) Refusal(parent, id, child ID) string {
	p, n := t.node(parent), t.node(id)
	switch {
	case !isContainer(p), t.encloses(n, p), isDocument(n),
		n.Type == html.TextNode && isDocument(p), n.Type == html.DoctypeNode && !isDocument(p):
		return "HierarchyRequestError"
	case child != 0 && t.node(child).Parent != p:
		return "NotFoundError"
	}
	return ""
}

func (t *Tree) encloses(outer, n *html.Node) bool {
	for n != nil && n != outer {
		if n.Parent != nil {
			n = n.Parent
		} else {
			n = t.hostOf(n)
		}
	}
	return n != nil
}

// Insert puts a node that has no parent, or the children of a fragment, before a child of parent or else at its end.
// The caller has asked for a Refusal. It reports whether there is something new for TakeJoined or TakeNewIDs.
func (t *Tree) Insert(parent, id, before ID) bool {
	p, n := t.node(parent), t.node(id)
	var next *html.Node
	if before != 0 {
		next = t.node(before)
	}
	added := spanBefore(p, next)
	if n.Type == html.DocumentNode {
		moveChildren(n, p, next)
	} else {
		p.InsertBefore(n, next)
	}
	t.join(added)
	return len(t.joined)+len(t.newIDs) > 0
}

// Remove takes a node out of its parent.
func (t *Tree) Remove(id ID) { t.node(id).Parent.RemoveChild(t.node(id)) }

// Empty removes all children.
func (t *Tree) Empty(id ID) {
	for n := t.node(id); n.FirstChild != nil; {
		n.RemoveChild(n.FirstChild)
	}
}

func moveChildren(from, to, before *html.Node) {
	for child := from.FirstChild; child != nil; child = from.FirstChild {
		from.RemoveChild(child)
		to.InsertBefore(child, before)
	}
}

// AttachShadow makes a fragment the shadow root of host.
func (t *Tree) AttachShadow(host, root ID, open bool) {
	t.handles[host].shadow, t.handles[host].open = t.node(root), open
	t.handles[root].host = t.node(host)
}

// MarkDefined makes a custom element match :defined.
func (t *Tree) MarkDefined(id ID) { t.handles[id].defined = true }
