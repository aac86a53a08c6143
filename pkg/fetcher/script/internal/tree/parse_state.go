package tree

import (
	"errors"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// mostOpen is below the 512 open elements at which the html package gives up.
const mostOpen = 400

// parserState points at private fields of an html parser, which has no way to show a tree before it is whole.
// So the tests of this package must pass with each new version of that one.
type parserState struct {
	// document, if set, takes the place of the one that the parser has made.
	document *html.Node

	open  *[]*html.Node
	head  **html.Node
	token *html.Token
	// texts has the data of text nodes that are made of several pieces.
	texts *map[*html.Node][]byte
	mode  reflect.Value
}

// capture returns the option that fills s.
func (s *parserState) capture() html.ParseOption {
	option := reflect.MakeFunc(reflect.TypeFor[html.ParseOption](), func(arguments []reflect.Value) []reflect.Value {
		parser := arguments[0].Elem()
		s.open, s.head = field[[]*html.Node](parser, "oe"), field[*html.Node](parser, "head")
		s.token, s.texts = field[html.Token](parser, "tok"), field[map[*html.Node][]byte](parser, "textNodes")
		s.mode = parser.FieldByName("im")
		if s.document != nil {
			*field[*html.Node](parser, "doc") = s.document
		}
		return nil
	})
	typed, _ := reflect.TypeAssert[html.ParseOption](option)
	return typed
}

func field[T any](parser reflect.Value, name string) *T {
	value := parser.FieldByName(name)
	if !value.Type().AssignableTo(reflect.TypeFor[T]()) {
		panic("the field " + name + " of the html parser has changed")
	}
	return (*T)(value.Addr().UnsafePointer())
}

func (s *parserState) innermost() *html.Node {
	if open := *s.open; len(open) > 0 {
		return open[len(open)-1]
	}
	return nil
}

// limitDepth makes the parser forget that some elements are open. Such depths come of tags that are never closed.
func (s *parserState) limitDepth() {
	if excess := len(*s.open) - mostOpen; excess > 0 {
		*s.open = slices.Delete(*s.open, mostOpen/2, mostOpen/2+excess)
	}
}

func (s *parserState) flushText() {
	for n, text := range *s.texts {
		n.Data = string(text)
	}
	*s.texts = nil
}

// surrender returns an error if the parser has dropped the rest of its input, of which it says nothing itself.
func (s *parserState) surrender() error {
	if strings.HasSuffix(runtime.FuncForPC(s.mode.Pointer()).Name(), "ignoreTheRemainingTokens") {
		return errors.New("an HTML template within SVG or MathML")
	}
	return nil
}
