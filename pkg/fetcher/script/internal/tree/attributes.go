package tree

import (
	"slices"

	"golang.org/x/net/html"
)

// Attribute returns the value of the attribute with a qualified name, such as "id" or "xlink:href".
func (t *Tree) Attribute(id ID, name string) (value string, present bool) {
	return attributeOf(t.node(id), name)
}

// AttributeNames returns qualified names, in order.
func (t *Tree) AttributeNames(id ID) (names []string) {
	for _, attribute := range t.node(id).Attr {
		names = append(names, nameOf(attribute))
	}
	return names
}

// SetAttribute returns what the attribute was.
func (t *Tree) SetAttribute(id ID, name, value string) (old string, present bool) {
	n := t.node(id)
	if i := indexOfAttribute(n, name); i >= 0 {
		old, present, n.Attr[i].Val = n.Attr[i].Val, true, value
	} else {
		n.Attr = append(n.Attr, html.Attribute{Key: name, Val: value})
	}
	t.growth += int64(len(value))
	if name == "id" && rootOf(n) == t.document {
		t.index(n)
	}
	return old, present
}

// RemoveAttribute returns what the attribute was.
func (t *Tree) RemoveAttribute(id ID, name string) (old string, present bool) {
	n := t.node(id)
	if i := indexOfAttribute(n, name); i >= 0 {
		old, present = n.Attr[i].Val, true
		n.Attr = slices.Delete(n.Attr, i, i+1)
	}
	return old, present
}

func attributeOf(n *html.Node, name string) (value string, present bool) {
	if i := indexOfAttribute(n, name); i >= 0 {
		return n.Attr[i].Val, true
	}
	return "", false
}

func indexOfAttribute(n *html.Node, name string) int {
	return slices.IndexFunc(n.Attr, func(attribute html.Attribute) bool { return nameOf(attribute) == name })
}

// nameOf puts back the prefix that the parser takes off a few attributes of SVG and MathML.
func nameOf(attribute html.Attribute) string {
	if attribute.Namespace == "" {
		return attribute.Key
	}
	return attribute.Namespace + ":" + attribute.Key
}
