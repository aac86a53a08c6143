package tree

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tdewolff/parse/v2/css"
	"golang.org/x/net/html"
)

var (
	// cascadiaPseudos are those that cascadia has as browsers do.
	cascadiaPseudos = strings.Fields(`first-child last-child only-child first-of-type last-of-type only-of-type
		nth-child( nth-last-child( nth-of-type( nth-last-of-type( lang( link checked enabled disabled`)
	// unmatchedPseudos are states that nothing is ever in here, and parts that are not elements.
	unmatchedPseudos = strings.Fields(`hover active visited target focus focus-within focus-visible modal popover-open fullscreen
		autofill -webkit-autofill indeterminate invalid user-invalid user-valid out-of-range host host( host-context( state(
		before after first-line first-letter`)
	// pseudoMeanings are those that other selectors can express.
	pseudoMeanings = map[string]string{
		"any-link":          ":link",
		"default":           ":checked",
		"open":              ":is(details, dialog)[open]",
		"valid":             ":is(input, select, textarea, button, form, fieldset)",
		"in-range":          "input:is([min], [max])",
		"required":          ":is(input, select, textarea)[required]",
		"optional":          ":is(input, select, textarea):not([required])",
		"read-write":        ":is(input, textarea):enabled:not([readonly]), [contenteditable]",
		"read-only":         ":not(:read-write)",
		"placeholder-shown": `input[placeholder]:is(:not([value]), [value=""]), textarea[placeholder]:empty`,
	}
	pseudoMatchers = map[string]matcher{"root": isRoot, "scope": isScope, "empty": isEmpty, "defined": isDefined}
)

// pseudo reads what follows a colon.
func (p *selectorParser) pseudo() matcher {
	isElement := p.accept(css.ColonToken)
	if p.kind != css.IdentToken && p.kind != css.FunctionToken {
		return p.unexpected()
	}
	name := strings.ToLower(p.advance())
	switch name {
	case "is(", "where(":
		return p.argument(false)
	case "not(":
		return not(p.argument(false))
	case "has(":
		matches := p.argument(true) // which sets sideways
		return has(matches, p.sideways)
	}
	text := ":" + name
	if strings.HasSuffix(name, "(") {
		text += p.through(css.RightParenthesisToken, ")")
	}
	switch {
	case isElement || slices.Contains(unmatchedPseudos, name):
		return never
	case slices.Contains(cascadiaPseudos, name):
		return withParent(p.delegate(text))
	case pseudoMatchers[name] != nil:
		return pseudoMatchers[name]
	case pseudoMeanings[name] != "":
		matches, _ := compileSelector(pseudoMeanings[name]) // a test compiles each
		return matches
	}
	return p.fail(fmt.Errorf("%.40q is unknown", text))
}

func (p *selectorParser) argument(relative bool) matcher {
	matches := p.list(relative)
	if p.kind != css.ErrorToken && !p.accept(css.RightParenthesisToken) {
		return p.unexpected()
	}
	return matches
}

func never(*html.Node, *query) bool { return false }

func not(matches matcher) matcher {
	return func(n *html.Node, q *query) bool { return !matches(n, q) }
}

// withParent lends one to an element that has none, which for cascadia is then no first or only child.
func withParent(matches matcher) matcher {
	return func(n *html.Node, q *query) bool {
		if n.Parent == nil {
			n = new(*n)
			newFragment().AppendChild(n)
		}
		return matches(n, q)
	}
}

func has(matches matcher, sideways bool) matcher {
	return func(anchor *html.Node, q *query) bool {
		within := &query{tree: q.tree, scope: q.scope, anchor: anchor}
		root := anchor
		if sideways && anchor.Parent != nil {
			root = anchor.Parent
		}
		for n := q.tree.following(anchor, root); n != nil; n = q.tree.following(n, root) {
			if n.Type == html.ElementNode && matches(n, within) {
				return true
			}
		}
		return false
	}
}

func isRoot(n *html.Node, _ *query) bool {
	return n.Parent != nil && isDocument(n.Parent)
}

func isScope(n *html.Node, q *query) bool { return n == q.scope || n.Parent == q.scope && isRoot(n, q) }

func isEmpty(n *html.Node, q *query) bool {
	for child := range q.tree.descendants(n) {
		if child.Type == html.ElementNode || child.Type == html.TextNode && child.Data != "" {
			return false
		}
	}
	return true
}

func isDefined(n *html.Node, q *query) bool {
	return !isCustom(n) || q.tree.known[n] != nil && q.tree.known[n].defined
}
