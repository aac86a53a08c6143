package tree

import (
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/net/html"
)

// selectors has those that have been compiled, by their text.
var selectors, _ = lru.New[string, matcher](1024) // it refuses only a size of zero

// query is what a selector may ask about, beside the element.
type query struct {
	tree *Tree
	// scope is what :scope means, and anchor the element whose :has() is being tried.
	scope, anchor *html.Node
}

// matcher is given only elements.
type matcher func(n *html.Node, q *query) bool

func (t *Tree) prepare(scope *html.Node, selector string) (matcher, *query, error) {
	matches, known := selectors.Get(selector)
	if !known {
		var err error
		if matches, err = compileSelector(selector); err != nil {
			return nil, nil, err
		}
		selectors.Add(selector, matches)
	}
	return matches, &query{tree: t, scope: scope}, nil
}

// Select returns the elements within root that match a CSS selector: all of them, or only the first.
func (t *Tree) Select(root ID, selector string, all bool) ([]ID, error) {
	matches, q, err := t.prepare(t.node(root), selector)
	if err != nil {
		return nil, err
	}
	var found []*html.Node
	for n := range t.descendants(t.node(root)) {
		if n.Type == html.ElementNode && matches(n, q) {
			if found = append(found, n); !all {
				break
			}
		}
	}
	return t.idsOf(found), nil
}

// Match returns an element if it matches a CSS selector. If not, it returns zero, or with closest the nearest ancestor that does.
func (t *Tree) Match(element ID, selector string, closest bool) (ID, error) {
	matches, q, err := t.prepare(t.node(element), selector)
	if err != nil {
		return 0, err
	}
	for n := t.node(element); n != nil; n = parentElement(n) {
		if matches(n, q) {
			return t.idOf(n), nil
		}
		if !closest {
			break
		}
	}
	return 0, nil
}

func parentElement(n *html.Node) *html.Node {
	if n.Parent != nil && n.Parent.Type == html.ElementNode {
		return n.Parent
	}
	return nil
}

func previousElement(n *html.Node) *html.Node { return backward(n.PrevSibling, true) }
