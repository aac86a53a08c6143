package tree

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/andybalholm/cascadia"
	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/css"
	"golang.org/x/net/html"
)

// Cascadia compiles each simple selector that it has as browsers do. They are combined here, because it lacks :scope,
// :is() and relative selectors, and accepts jQuery's extensions, which jQuery counts on a browser to refuse.

const mostSelectorNesting = 64

// selectorParser stops at its first error, after which it sees only the end of its input.
type selectorParser struct {
	lexer *css.Lexer
	// kind and text are those of the token at hand.
	kind    css.TokenType
	text    string
	nesting int
	// sideways is set by a relative selector that starts at a sibling.
	sideways bool
	err      error
}

func compileSelector(text string) (matcher, error) {
	p := &selectorParser{lexer: css.NewLexer(parse.NewInputString(text))}
	p.advance()
	matches := p.list(false)
	if p.kind != css.ErrorToken {
		p.unexpected()
	}
	if p.err != nil {
		return nil, fmt.Errorf("%.200q is not a valid selector: %w", text, p.err)
	}
	return matches, nil
}

// advance returns the text of the token that it leaves.
func (p *selectorParser) advance() string {
	left := p.text
	for p.err == nil {
		if kind, text := p.lexer.Next(); kind != css.CommentToken {
			p.kind, p.text = kind, string(text)
			break
		}
	}
	return left
}

func (p *selectorParser) accept(kind css.TokenType) bool {
	found := p.kind == kind
	if found {
		p.advance()
	}
	return found
}

func (p *selectorParser) skipSpace() (skipped bool) {
	for p.accept(css.WhitespaceToken) {
		skipped = true
	}
	return skipped
}

func (p *selectorParser) fail(err error) matcher {
	p.err, p.kind, p.text = cmp.Or(p.err, err), css.ErrorToken, ""
	return never
}

func (p *selectorParser) unexpected() matcher {
	if p.kind == css.ErrorToken {
		return p.fail(errors.New("it ends too soon"))
	}
	return p.fail(fmt.Errorf("%.40q is out of place", p.text))
}

// list reads selectors that are separated by commas. Relative ones start from the anchor.
func (p *selectorParser) list(relative bool) matcher {
	if p.nesting++; p.nesting > mostSelectorNesting {
		return p.fail(errors.New("it is nested too deeply"))
	}
	options := []matcher{p.complex(relative)}
	for p.accept(css.CommaToken) {
		options = append(options, p.complex(relative))
	}
	p.nesting--
	if len(options) == 1 {
		return options[0]
	}
	return func(n *html.Node, q *query) bool {
		return slices.ContainsFunc(options, func(matches matcher) bool { return matches(n, q) })
	}
}

func (p *selectorParser) complex(relative bool) matcher {
	p.skipSpace()
	matches := matcher(func(n *html.Node, q *query) bool { return n == q.anchor })
	if relative {
		combinator := cmp.Or(p.combinator(), " ")
		p.sideways = p.sideways || combinator == "+" || combinator == "~"
		matches = combine(matches, combinator, p.compound())
	} else {
		matches = p.compound()
	}
	for combinator := p.combinator(); combinator != ""; combinator = p.combinator() {
		matches = combine(matches, combinator, p.compound())
	}
	return matches
}

// combinator returns "" at the end of a selector.
func (p *selectorParser) combinator() string {
	spaced := p.skipSpace()
	switch {
	case p.text == ">" || p.text == "+" || p.text == "~":
		defer p.skipSpace()
		return p.advance()
	case !spaced || p.kind == css.ErrorToken || p.kind == css.CommaToken || p.kind == css.RightParenthesisToken:
		return ""
	}
	return " "
}

func combine(left matcher, combinator string, right matcher) matcher {
	step, repeats := parentElement, combinator == " " || combinator == "~"
	if combinator == "+" || combinator == "~" {
		step = previousElement
	}
	return func(n *html.Node, q *query) bool {
		if !right(n, q) {
			return false
		}
		for n = step(n); n != nil; n = step(n) {
			if matched := left(n, q); matched || !repeats {
				return matched
			}
		}
		return false
	}
}

func (p *selectorParser) compound() matcher {
	var parts []matcher
	switch {
	case p.kind == css.IdentToken:
		parts = append(parts, p.tag())
	case p.text == "*":
		p.advance()
		parts = append(parts, not(never))
	}
	for part := p.simple(); part != nil; part = p.simple() {
		parts = append(parts, part)
	}
	switch len(parts) {
	case 0:
		return p.unexpected()
	case 1:
		return parts[0]
	}
	return func(n *html.Node, q *query) bool {
		return !slices.ContainsFunc(parts, func(matches matcher) bool { return !matches(n, q) })
	}
}

// simple returns nil at the end of a compound selector.
func (p *selectorParser) simple() matcher {
	switch {
	case p.kind == css.HashToken:
		return p.delegate(p.advance())
	case p.text == ".":
		return p.delegate(p.advance() + p.advance())
	case p.kind == css.LeftBracketToken:
		return p.attribute()
	case p.accept(css.ColonToken):
		return p.pseudo()
	}
	return nil
}

func (p *selectorParser) delegate(text string) matcher {
	compiled, err := cascadia.Parse(text)
	if err != nil {
		return p.fail(err)
	}
	return func(n *html.Node, _ *query) bool { return compiled.Match(n) }
}

func (p *selectorParser) tag() matcher {
	compiled, err := cascadia.Parse(p.advance())
	if err != nil {
		return p.fail(err)
	}
	name := compiled.String() // in lower case, and without escapes
	return func(n *html.Node, _ *query) bool {
		return n.Data == name || n.Namespace != "" && strings.EqualFold(n.Data, name)
	}
}

func (p *selectorParser) attribute() matcher {
	text := p.through(css.RightBracketToken, "]")
	matches := p.delegate(text)
	return func(n *html.Node, q *query) bool {
		if n.Namespace != "" { // cascadia looks for names in lower case, unlike viewBox
			n = &html.Node{Type: n.Type, Attr: slices.Clone(n.Attr)}
			for i, attribute := range n.Attr {
				n.Attr[i].Key = strings.ToLower(nameOf(attribute))
			}
		}
		return matches(n, q)
	}
}

// through returns the text up to a closing token, which the end of the input implies.
func (p *selectorParser) through(closer css.TokenType, closerText string) string {
	var text strings.Builder
	for p.kind != css.ErrorToken && !p.accept(closer) {
		if p.text == "!" { // of jQuery's [name!=value]
			p.unexpected()
		}
		text.WriteString(p.advance())
	}
	return text.String() + closerText
}
