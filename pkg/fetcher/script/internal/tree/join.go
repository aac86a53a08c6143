package tree

import (
	"iter"
	"strings"

	"golang.org/x/net/html"
)

// CustomElements is the name with which to Watch every element that has a hyphen in its name.
const CustomElements = "-"

// Watch has the HTML elements of a name listed by TakeJoined.
func (t *Tree) Watch(name string) { t.watched[name] = true }

// TakeJoined returns the watched elements that have entered the page, or a shadow tree in it, since the last call.
func (t *Tree) TakeJoined() []ID {
	joined := t.joined
	t.joined = nil
	return t.idsOf(joined)
}

// TakeNewIDs returns the values of id that have appeared in the page's document since the last call.
func (t *Tree) TakeNewIDs() (names []string) {
	names, t.newIDs = t.newIDs, nil
	return names
}

// span is a place between two children, either of which may be nil, and later the nodes that have been put there.
type span struct{ parent, after, before *html.Node }

func spanBefore(parent, before *html.Node) span {
	if before == nil {
		return span{parent, parent.LastChild, nil}
	}
	return span{parent, before.PrevSibling, before}
}

func (s span) nodes() iter.Seq[*html.Node] {
	return func(yield func(*html.Node) bool) {
		n := s.parent.FirstChild
		if s.after != nil && s.after.Parent == s.parent { // the parser moves nodes to mend misnested tags
			n = s.after.NextSibling
		}
		for n != nil && n != s.before && yield(n) {
			n = n.NextSibling
		}
	}
}

// join takes note of new nodes, if they are in the page.
func (t *Tree) join(added span) {
	if root := rootOf(added.parent); t.composedRoot(root) == t.document {
		for n := range added.nodes() {
			t.joinAll(n, root == t.document)
		}
	}
}

func (t *Tree) joinAll(root *html.Node, indexed bool) {
	for n := root; n != nil; n = t.following(n, root) {
		if n.Type != html.ElementNode {
			continue
		}
		if indexed {
			t.index(n)
		}
		if n.Namespace == "" && (t.watched[n.Data] || isCustom(n) && t.watched[CustomElements]) {
			t.joined = append(t.joined, n)
		}
		if h := t.known[n]; h != nil && h.shadow != nil {
			t.joinAll(h.shadow, false)
		}
	}
}

func isCustom(n *html.Node) bool { return n.Namespace == "" && strings.Contains(n.Data, "-") }

// index notes the id of an element in the document. Removals are not noted: hasID tells an entry that is out of date.
func (t *Tree) index(n *html.Node) {
	name, _ := attributeOf(n, "id")
	if name == "" {
		return
	}
	switch earlier, seen := t.byID[name]; {
	case !seen:
		t.byID[name], t.newIDs = n, append(t.newIDs, name)
	case earlier == nil || earlier == n:
	case t.hasID(earlier, name):
		t.byID[name] = nil
	default:
		t.byID[name] = n
	}
}

func (t *Tree) hasID(n *html.Node, name string) bool {
	value, _ := attributeOf(n, "id")
	return value == name && rootOf(n) == t.document
}

// ElementByID returns the first element within root that has an id.
func (t *Tree) ElementByID(root ID, name string) ID {
	if t.node(root) == t.document {
		switch n, seen := t.byID[name]; {
		case n != nil && t.hasID(n, name):
			return t.idOf(n)
		case n != nil || !seen:
			return 0
		}
	}
	for n := range t.descendants(t.node(root)) {
		if value, _ := attributeOf(n, "id"); value == name && name != "" {
			return t.idOf(n)
		}
	}
	return 0
}
