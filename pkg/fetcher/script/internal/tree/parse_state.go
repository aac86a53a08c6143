package tree

import (
	"errors"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/net/html"
)

// mostOpen is below the 512 open elements at which the html package gives up.
const mostOpen = 400

// parserState points at private fields of an html parser, which has no way to show a tree before it is whole.
// So the tests of this package must pass with each new version of that one.
type parserState struct {
	// document, if set, takes the place of the one that the parser has made.
	document *html.Node

	parser unsafe.Pointer
	open   *[]*html.Node
	head   **html.Node
	token  *html.Token
	// context is the element that a fragment is parsed for.
	context   *html.Node
	tokenizer *html.Tokenizer
	// rawTag names the element whose content the tokenizer is reading as text.
	rawTag *string
	// texts has the data of text nodes that are made of several pieces.
	texts *map[*html.Node][]byte
	mode  *insertionMode
}

// insertionMode gives a parser its token, and reports whether that is used up.
type insertionMode func(parser unsafe.Pointer) bool

// capture returns the option that fills s.
func (s *parserState) capture() html.ParseOption {
	option := reflect.MakeFunc(reflect.TypeFor[html.ParseOption](), func(arguments []reflect.Value) []reflect.Value {
		parser := arguments[0].Elem()
		s.open, s.head = field[[]*html.Node](parser, "oe"), field[*html.Node](parser, "head")
		s.token, s.texts = field[html.Token](parser, "tok"), field[map[*html.Node][]byte](parser, "textNodes")
		s.context, s.tokenizer = *field[*html.Node](parser, "context"), *field[*html.Tokenizer](parser, "tokenizer")
		s.rawTag = field[string](reflect.ValueOf(s.tokenizer).Elem(), "rawTag")
		s.parser, s.mode = arguments[0].UnsafePointer(), modeOf(parser)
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

func modeOf(parser reflect.Value) *insertionMode {
	mode := parser.FieldByName("im")
	if !mode.Type().ConvertibleTo(reflect.FuncOf([]reflect.Type{parser.Addr().Type()}, []reflect.Type{reflect.TypeFor[bool]()}, false)) {
		panic("the insertion mode of the html parser has changed")
	}
	return (*insertionMode)(mode.Addr().UnsafePointer())
}

// awaitsHTML reports whether the tokenizer is between two tokens, outside of raw text, SVG and MathML.
func (s *parserState) awaitsHTML() bool {
	isForeign := func(n *html.Node) bool { return n != nil && n.Namespace != "" }
	return len(s.tokenizer.Raw()) == 0 && *s.rawTag == "" && !isForeign(s.context) && !slices.ContainsFunc(*s.open, isForeign)
}

// take has the parser deal with a token as with one of its tokenizer's. It needs awaitsHTML.
func (s *parserState) take(token html.Token) {
	for *s.token = token; !(*s.mode)(s.parser); {
	}
	s.limitDepth()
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
	if strings.HasSuffix(runtime.FuncForPC(reflect.ValueOf(*s.mode).Pointer()).Name(), "ignoreTheRemainingTokens") {
		return errors.New("an HTML template within SVG or MathML")
	}
	return nil
}
