package tree

import (
	"io"
	"iter"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/fetchpoint/fetchpoint/internal/web/plaintag"
)

// markupWeight is roughly the memory of nodes for each byte of their markup.
const markupWeight = 8

// ParseFragment returns a fragment of what markup gives within the context element, as for innerHTML.
func (t *Tree) ParseFragment(context ID, markup string, scripting bool) (ID, error) {
	t.growth += markupWeight * int64(len(markup))
	nodes, err := parseWithin(t.node(context), markup, scripting)
	fragment := newFragment()
	for _, n := range nodes {
		fragment.AppendChild(n)
	}
	return t.idOf(fragment), err
}

func parseWithin(context *html.Node, markup string, scripting bool) ([]*html.Node, error) {
	switch { // the html package would end these at their end tag
	case markup == "":
		return nil, nil
	case isAmong(context, rawTextElements):
		return []*html.Node{{Type: html.TextNode, Data: markup}}, nil
	case isHTML(context, atom.Textarea) || isHTML(context, atom.Title):
		return []*html.Node{{Type: html.TextNode, Data: html.UnescapeString(markup)}}, nil
	}
	f := &feeder{inputs: []string{markup}}
	nodes, err := html.ParseFragmentWithOptions(f, context, html.ParseOptionEnableScripting(scripting), f.state.capture())
	return nodes, f.finish(err)
}

// ParseDocument returns a document in which no script runs.
func (t *Tree) ParseDocument(markup string) (ID, error) {
	document := newDocument()
	err := (&feeder{inputs: []string{markup}}).parseInto(document, false)
	t.growth += markupWeight * int64(len(markup))
	return t.idOf(document), err
}

// Write puts markup ahead of all that the page's parser has yet to read. It returns the level for ParseOn.
func (t *Tree) Write(markup string) (level int) {
	t.parser.inputs = append(t.parser.inputs, markup)
	return len(t.parser.inputs) - 1
}

// ParseOn goes on with the page until a script element ends, and returns that. It returns zero at the end of what was
// written at a level, or for level zero at the end of the page.
func (t *Tree) ParseOn(level int) (script ID, err error) {
	p := t.parser
	p.floor, p.grown = level, p.openEnds(t.document)
	ended, _ := p.resume()
	for _, added := range p.grown {
		t.join(added)
	}
	return t.idOf(ended), p.err
}

// Parsed returns the nodes that the last ParseOn has added to those that were there before.
func (t *Tree) Parsed() (added []ID) {
	for _, place := range t.parser.grown {
		added = append(added, t.idsOf(slices.Collect(place.nodes()))...)
	}
	return added
}

// parser is the page's own, which runs as a coroutine so that it can stop for each script.
type parser struct {
	feeder
	resume func() (*html.Node, bool)
	stop   func()
	err    error
	// grown are the places where its last run may have added nodes.
	grown []span
}

func newParser(document *html.Node, source string) *parser {
	p := &parser{feeder: feeder{inputs: []string{source}}}
	p.resume, p.stop = iter.Pull(func(yield func(*html.Node) bool) {
		p.pause = yield
		p.err = p.parseInto(document, true)
	})
	return p
}

// openEnds returns the places where the parser can add nodes.
func (p *parser) openEnds(document *html.Node) []span {
	places := []span{spanBefore(document, nil)}
	if p.state.open == nil {
		return places
	}
	if head := *p.state.head; head != nil && !slices.Contains(*p.state.open, head) {
		places = append(places, spanBefore(head, nil))
	}
	for _, n := range slices.Backward(*p.state.open) { // in the order of the document
		if isHTML(n, atom.Table) && n.Parent != nil {
			places = append(places, spanBefore(n.Parent, n)) // for what is not allowed in a table
		}
		places = append(places, spanBefore(n, nil))
	}
	return places
}

// feeder is the input of an html parser. It gives no more than one tag at a time, and so is called between each two.
type feeder struct {
	// inputs are read from the last to the first. The parser pauses when no more than floor are left.
	inputs []string
	floor  int
	// pause is nil where scripts do not run. It is given a script that has ended, or nil, and returns false to stop.
	pause func(script *html.Node) bool

	state parserState
	// current is the innermost open element, as of the last call.
	current *html.Node
	order   attributeOrder
	tag     plaintag.Tag
}

func (f *feeder) parseInto(document *html.Node, scripting bool) error {
	f.state.document = document
	_, err := html.ParseWithOptions(f, html.ParseOptionEnableScripting(scripting), f.state.capture())
	return f.finish(err)
}

func (f *feeder) finish(err error) error {
	f.order.restore()
	if err != nil {
		return err
	}
	return f.state.surrender()
}

func (f *feeder) Read(buffer []byte) (int, error) {
	if script := f.afterTag(); script != nil && !f.wait(script) {
		return 0, io.EOF
	}
	for {
		last := len(f.inputs) - 1
		switch {
		case last < 0:
			return 0, io.EOF
		case last < f.floor:
			if !f.wait(nil) {
				return 0, io.EOF
			}
		case f.inputs[last] == "":
			f.inputs = f.inputs[:last]
		default:
			if f.inputs[last] = f.feedPlain(f.inputs[last]); f.inputs[last] == "" {
				continue
			}
			piece := f.inputs[last][:min(len(buffer), len(f.inputs[last]))]
			if end := strings.IndexByte(piece, '>'); end >= 0 {
				piece = piece[:end+1]
			}
			f.inputs[last] = f.inputs[last][len(piece):]
			f.order.markup = append(f.order.markup, piece...)
			return copy(buffer, piece), nil
		}
	}
}

// afterTag returns the script element that the last tag has ended, if it is to run.
func (f *feeder) afterTag() (script *html.Node) {
	previous := f.current
	if f.current = f.state.innermost(); f.current == previous {
		return nil
	}
	f.order.note(f.current, f.state.token)
	f.state.limitDepth()
	if f.pause == nil || previous == nil || !isHTML(previous, atom.Script) || slices.ContainsFunc(*f.state.open, isTemplate) {
		return nil
	}
	return previous
}

// wait makes the tree whole, and lets scripts have it.
func (f *feeder) wait(script *html.Node) bool {
	f.state.flushText()
	f.order.restore()
	return f.pause(script)
}
